// What the rules for quantised operators share.

#ifndef DLC_LIB_FRONTEND_ONNX_RULES_QUANTIZATION_H
#define DLC_LIB_FRONTEND_ONNX_RULES_QUANTIZATION_H

#include "Rules.h"

namespace dlc::onnx_import {

/// A parameter for the whole tensor, or for each index along `axis`, or for
/// each `block` of them.
Value alignParameter(graph::GraphBuilder &b, Value parameter,
                     ArrayRef<Dim> shape, int64_t axis, int64_t block = 0);

/// As `i32`, unless the codes are floats. Here and below, a null zero point is
/// 0.
Expr subtractZero(graph::GraphBuilder &b, Value codes, Value zero);

/// The exact product, as `i32`.
Expr multiplyCodes(graph::GraphBuilder &b, Value lhs, Value lhsZero, Value rhs,
                   Value rhsZero);

/// Quantises `x` to bytes, multiplies it by integer `codes`, and scales back.
Value multiplyByCodes(graph::GraphBuilder &b, Value x, Value codes,
                      Value scale);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_QUANTIZATION_H
