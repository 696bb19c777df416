// Works out the types of a model's inputs.

#ifndef DLC_LIB_FRONTEND_ONNX_SIGNATURE_H
#define DLC_LIB_FRONTEND_ONNX_SIGNATURE_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "onnx/onnx_pb.h"

namespace dlc::onnx_import {

struct Input {
  std::string name;
  Type elementType;
  Shape shape;
  /// What the options say of it, if anything.
  Shape given;
  /// What it is in ONNX, as Manifest.fbs spells that. A sequence or an optional
  /// has all its elements here, and its tensors' shapes in the next input.
  StringRef form;
};

/// The name of the tensor with the shapes of a sequence or an optional.
inline std::string getShapesName(StringRef name) {
  return (name + ".shapes").str();
}

/// The type of the tensors in a sequence or an optional, or of a tensor.
const onnx::TypeProto::Tensor &getInnerType(const onnx::TypeProto &type);

/// The inputs that have no initializer and then the overridden initializers,
/// with the sizes that the options fix.
std::vector<Input> importInputs(const onnx::GraphProto &graph,
                                const ImportOptions &options,
                                MLIRContext *context);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_SIGNATURE_H
