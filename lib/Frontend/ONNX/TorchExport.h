// What PyTorch's two exporters say of a model's parameters, and do to them.

#ifndef DLC_LIB_FRONTEND_ONNX_TORCHEXPORT_H
#define DLC_LIB_FRONTEND_ONNX_TORCHEXPORT_H

#include "dlc/Support/LLVM.h"
#include "llvm/ADT/StringSet.h"

namespace onnx {
class ModelProto;
class NodeProto;
} // namespace onnx

namespace dlc::onnx_import {

/// The TorchScript exporter writes parameters that happen to be equal as one,
/// and an Identity for each of the others. This makes them initializers again,
/// and returns the name of the one that each was copied from.
llvm::StringMap<std::string> untieParameters(onnx::ModelProto &model);

/// The PyTorch operator that the default exporter says a node came from, such
/// as "clamp". Operators that are one in ONNX can differ in their gradients.
StringRef getTorchOperator(const onnx::NodeProto &node);

/// The list of parameters and buffers that the default exporter leaves in the
/// graph's metadata.
struct TorchSignature {
  enum class Kind : uint8_t { Constant, Parameter, Buffer, ChangedBuffer };

  static std::optional<TorchSignature> read(const onnx::ModelProto &model);

  llvm::StringMap<Kind> kinds;
  /// The parameters and running statistics that the exporter's optimizer has
  /// merged with equal ones or folded away.
  std::vector<std::string> lost;
  /// The initializers that now do the work of those too.
  llvm::StringSet<> standIns;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_TORCHEXPORT_H
