// Tells from a graph's structure alone what its initializers are for.

#ifndef DLC_LIB_FRONTEND_ONNX_WEIGHTUSES_H
#define DLC_LIB_FRONTEND_ONNX_WEIGHTUSES_H

#include "llvm/ADT/StringMap.h"

namespace onnx {
class ModelProto;
} // namespace onnx

namespace dlc::onnx_import {

/// Of a tensor's several uses, the one that comes last here counts.
enum class Use : uint8_t {
  /// No gradient reaches it.
  None,
  /// It may be learnt, like a gate, or fixed, like a mask.
  Unclear,
  /// A weight or bias of a product, a norm, a recurrent layer or a table.
  Weight,
  /// A batch norm's running mean or variance.
  Statistic,
  /// Such as the scales of `Resize`, or a norm's epsilon.
  Setting,
};

llvm::StringMap<Use> findUses(const onnx::ModelProto &model);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_WEIGHTUSES_H
