// One step of a dot, for the emitters of all targets.

#include "dlc/Target/Common/DotStep.h"

using namespace dlc;
namespace arith = mlir::arith;

Value kernel::extendOperand(mlir::ImplicitLocOpBuilder &builder, Value loaded,
                            Value buffer, Type accumulator) {
  Type stored = getElementType(buffer);
  if (getScalarType(stored) == accumulator)
    return loaded;
  if (isHalf(stored))
    return widenHalf(builder, loaded, stored, accumulator);
  auto vector = dyn_cast<mlir::VectorType>(loaded.getType());
  Type wide = vector ? vector.clone(accumulator) : accumulator;
  if (stored.isUnsignedInteger() || stored.isInteger(1))
    return arith::ExtUIOp::create(builder, wide, loaded);
  return arith::ExtSIOp::create(builder, wide, loaded);
}

Value kernel::emitMultiplyAdd(mlir::ImplicitLocOpBuilder &builder, Value lhs,
                              Value rhs, Value accumulator) {
  if (mlir::getElementTypeOrSelf(accumulator).isFloat())
    return mlir::math::FmaOp::create(builder, lhs, rhs, accumulator);
  return arith::AddIOp::create(builder, accumulator,
                               arith::MulIOp::create(builder, lhs, rhs));
}
