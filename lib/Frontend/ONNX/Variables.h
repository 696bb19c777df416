// Decides which initializers training changes.

#ifndef DLC_LIB_FRONTEND_ONNX_VARIABLES_H
#define DLC_LIB_FRONTEND_ONNX_VARIABLES_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "llvm/ADT/StringSet.h"

namespace onnx {
class ModelProto;
} // namespace onnx

namespace dlc::onnx_import {

/// PyTorch's exporter writes parameters that happen to be equal as one, and an
/// Identity for each of the others. This makes them initializers again.
void untieParameters(onnx::ModelProto &model);

class VariableFinder {
public:
  enum class Role : uint8_t { Constant, Frozen, Trained, Statistic };

  /// Refuses a pattern that matches no initializer.
  VariableFinder(const onnx::ModelProto &model, const ImportOptions &options);

  Role getRole(StringRef name, graph::ConstantOp value) const;

private:
  bool seemsConstant(StringRef name, graph::ConstantOp value) const;

  llvm::StringSet<> parameters, frozen, unfrozen;
  /// For each initializer, its operators and the positions among their inputs.
  llvm::StringMap<SmallVector<std::pair<std::string, int>, 1>> uses;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_VARIABLES_H
