// Arithmetic on numbers, sizes, tensors and elements.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_OPERATORS_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_OPERATORS_H

#include "Emitter.h"

namespace dlc::lang {

/// Tensors of one element type.
struct Operands {
  SmallVector<Value> values;
  bool isElement = false;
  bool isWeak = true;
};

/// Weak operands and booleans take the type of the others, which must agree.
Operands unify(Emitter &b, ArrayRef<Object> objects, bool needsFloats = false);

/// With broadcasting. What is known when compiling is computed then.
Object applyFunction(Emitter &b, Fn fn, ArrayRef<Object> objects);
Object applyUnary(Emitter &b, StringRef operation, const Object &operand);
Object applyBinary(Emitter &b, StringRef operation, const Object &lhs,
                   const Object &rhs);

/// Computes on fp16 and bf16 in `f32`, and rounds the result.
Value computeWide(Emitter &b, ValueRange operands,
                  function_ref<Value(ArrayRef<Value>)> compute);

/// The quotient, rounded down.
Expr divideDown(const Expr &lhs, const Expr &rhs);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_OPERATORS_H
