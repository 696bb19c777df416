// Arithmetic on scalars or vectors, written as formulas.

#include "dlc/Target/Common/Number.h"
#include "dlc/Target/Common/FormulaEmitter.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace dlc;
namespace arith = mlir::arith;
namespace math = mlir::math;

Type Number::withElements(Type elementType) const {
  auto vector = dyn_cast<mlir::VectorType>(getType());
  return vector ? vector.clone(elementType) : elementType;
}

Number Number::lift(double number) const {
  Type type = getElementType();
  mlir::TypedAttr value =
      type.isFloat() ? mlir::TypedAttr(builder->getFloatAttr(type, number))
                     : builder->getIntegerAttr(
                           type, llvm::APIntOps::RoundDoubleToAPInt(
                                     number, type.getIntOrFloatBitWidth()));
  return lift(kernel::broadcastLike(
      *builder, arith::ConstantOp::create(*builder, value), getType()));
}

Number Number::compare(arith::CmpFPredicate ifFloat,
                       arith::CmpIPredicate ifInteger, Value rhs) const {
  if (getElementType().isFloat())
    return lift(arith::CmpFOp::create(*builder, ifFloat, *this, rhs));
  return lift(arith::CmpIOp::create(*builder, ifInteger, *this, rhs));
}

Number Number::to(Type elementType) const {
  Type from = getElementType(), type = withElements(elementType);
  if (from == elementType)
    return *this;
  auto convert = [&]<typename Op>(Op) {
    return lift(Op::create(*builder, type, Value(*this)));
  };
  if (from.isFloat() != elementType.isFloat())
    return from.isFloat() ? convert(arith::FPToSIOp())
                          : convert(arith::SIToFPOp());
  if (from.getIntOrFloatBitWidth() < elementType.getIntOrFloatBitWidth())
    return from.isFloat() ? convert(arith::ExtFOp())
                          : convert(arith::ExtSIOp());
  return from.isFloat() ? convert(arith::TruncFOp())
                        : convert(arith::TruncIOp());
}

Number Number::bitcast() const {
  unsigned width = getElementType().getIntOrFloatBitWidth();
  Type other = getElementType().isFloat() ? builder->getIntegerType(width)
               : width == 32              ? Type(builder->getF32Type())
                                          : builder->getF64Type();
  return lift(arith::BitcastOp::create(*builder, withElements(other), *this));
}

Number Number::abs() const { return apply<math::AbsFOp>(); }

Number Number::sqrt() const { return apply<math::SqrtOp>(); }

Number Number::withSignOf(const Number &sign) const {
  return apply<math::CopySignOp>(sign);
}

Number Number::clamp(double low, double high) const {
  return apply<arith::MaximumFOp>(low).apply<arith::MinimumFOp>(high);
}

Number Number::multiplyAdd(Value factor, Value addend) const {
  return apply<math::FmaOp>(factor, addend);
}

Value Number::any() const {
  if (!isa<mlir::VectorType>(getType()))
    return *this;
  return mlir::vector::ReductionOp::create(
      *builder, mlir::vector::CombiningKind::OR, Value(*this));
}

Number::Numbers Number::ifAny(function_ref<Numbers()> then,
                              const Numbers &otherwise) const {
  auto kept = llvm::to_vector_of<Value>(otherwise);
  auto branch = mlir::scf::IfOp::create(*builder, ValueRange(kept).getTypes(),
                                        any(), /*withElseRegion=*/true);
  mlir::OpBuilder::InsertionGuard guard(*builder);
  builder->setInsertionPointToStart(branch.thenBlock());
  mlir::scf::YieldOp::create(*builder, llvm::to_vector_of<Value>(then()));
  builder->setInsertionPointToStart(branch.elseBlock());
  mlir::scf::YieldOp::create(*builder, kept);
  return llvm::map_to_vector<4>(branch.getResults(),
                                [&](Value result) { return lift(result); });
}
