// Tells the weights that are learnt from initializers that are only constants.

#ifndef DLC_LIB_FRONTEND_ONNX_PARAMETERS_H
#define DLC_LIB_FRONTEND_ONNX_PARAMETERS_H

#include "llvm/ADT/StringSet.h"

namespace onnx {
class GraphProto;
class TensorProto;
} // namespace onnx

namespace dlc::onnx_import {

bool holdsFloats(const onnx::TensorProto &tensor);

/// Whether a safetensors file can hold it.
bool canBeStored(const onnx::TensorProto &tensor);

/// The graph's initializers that are floats with at least one axis, or that a
/// quantised operator takes, unless a shape or a setting depends on them.
llvm::StringSet<> findParameters(const onnx::GraphProto &graph);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_PARAMETERS_H
