// An ONNX model, or its first part, as a layer of another model.

#ifndef DLC_FRONTEND_ONNX_LAYER_H
#define DLC_FRONTEND_ONNX_LAYER_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Frontend/Options.h"
#include "llvm/ADT/MapVector.h"

namespace onnx {
class ModelProto;
} // namespace onnx

namespace dlc {

/// A failure is that of the builder that is passed.
class ONNXLayer {
public:
  struct Input {
    std::string name;
    graph::TensorType type;
  };
  struct Weight {
    std::string name;
    Value initial;
    /// Batch norm moves it, and no optimiser.
    bool isStatistic;
    bool isFrozen;
    /// The file does not say whether it is learnt.
    bool isUnclear;
  };

  ONNXLayer(graph::GraphBuilder &b, StringRef path);

  StringRef getPath() const { return path; }
  /// Those that its nodes give.
  SmallVector<StringRef> getTensorNames() const;

  /// Drops all that `outputs`, or else the model's own, do not need, and builds
  /// the weights as constants. The rest of the class is for after this.
  void prepare(graph::GraphBuilder &b, ArrayRef<StringRef> outputs,
               const ImportOptions &options);

  ArrayRef<Input> getInputs() const { return inputs; }
  ArrayRef<Weight> getWeights() const { return weights; }
  /// Why none of them must be trained, or nothing.
  StringRef getDamage() const { return damage; }

  /// With `assigned` it builds the training form, and notes there the next
  /// value of each statistic that is a `graph.variable`.
  SmallVector<Value> call(graph::GraphBuilder &b, ValueRange inputValues,
                          ValueRange weightValues,
                          llvm::MapVector<Value, Value> *assigned) const;

private:
  std::string path, damage;
  std::shared_ptr<onnx::ModelProto> model;
  std::vector<Input> inputs;
  std::vector<Weight> weights;
};

} // namespace dlc

#endif // DLC_FRONTEND_ONNX_LAYER_H
