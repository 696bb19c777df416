// The graph dialect's scalar functions, in the arith and math dialects.

#include "ScalarFunctions.h"
#include "Storage.h"
#include "dlc/Support/Locations.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/ADT/APSInt.h"

#include <numbers>

using namespace dlc;
using graph::Fn;
namespace arith = mlir::arith;
namespace math = mlir::math;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace {
class ScalarBuilder {
public:
  ScalarBuilder(mlir::ImplicitLocOpBuilder &builder, ValueRange operands)
      : builder(builder), operands(operands), type(operands.back().getType()) {}

  Value applyToFloats(Fn fn);
  Value applyToIntegers(Fn fn, bool isUnsigned);
  Value convert(Type to, bool fromUnsigned, bool toUnsigned);

private:
  template <typename Op, typename... Args>
  Value make(Args &&...args) {
    return Op::create(builder, std::forward<Args>(args)...);
  }
  /// Applies an operation to the operands as they are.
  template <typename Op>
  Value apply() {
    return Op::create(builder, type, operands);
  }
  template <typename Signed, typename Unsigned>
  Value apply(bool isUnsigned) {
    return isUnsigned ? apply<Unsigned>() : apply<Signed>();
  }
  Value compare(CmpFPredicate predicate) {
    return make<arith::CmpFOp>(predicate, operands[0], operands[1]);
  }
  Value compare(CmpIPredicate predicate) {
    return make<arith::CmpIOp>(predicate, operands[0], operands[1]);
  }
  Value constant(double value) {
    return make<arith::ConstantOp>(
        type.isFloat() ? mlir::TypedAttr(builder.getFloatAttr(type, value))
                       : builder.getIntegerAttr(type, std::lround(value)));
  }

  Value sigmoid(Value x);
  Value gelu(Value x);
  Value divide(Fn fn, bool isUnsigned);
  Value saturate(Type to, bool toUnsigned);

  mlir::ImplicitLocOpBuilder &builder;
  ValueRange operands;
  Type type;
};
} // namespace

Value dlc::buildScalarFunction(mlir::ImplicitLocOpBuilder &builder,
                               graph::ElementwiseOp op, ValueRange operands) {
  auto isUnsigned = [](Value tensor) {
    Type type = graph::getElementType(tensor);
    return type.isUnsignedInteger() || type.isInteger(1);
  };
  ScalarBuilder scalar(builder, operands);
  bool takesUnsigned = isUnsigned(op.getInputs().back());
  Type type = getScalarType(op);
  if (op.getFn() == Fn::Select)
    return arith::SelectOp::create(builder, operands[0], operands[1],
                                   operands[2]);
  if (op.getFn() == Fn::Bitcast)
    return builder.createOrFold<arith::BitcastOp>(type, operands[0]);
  if (op.getFn() == Fn::Cast) {
    if (Type half = graph::getElementType(op.getOperand(0)); isHalf(half))
      return kernel::widenHalf(builder, operands[0], half, type);
    if (Type half = graph::getElementType(op); isHalf(half))
      return kernel::roundToHalf(builder, operands[0], half);
    return scalar.convert(type, takesUnsigned, isUnsigned(op));
  }
  return operands.back().getType().isFloat()
             ? scalar.applyToFloats(op.getFn())
             : scalar.applyToIntegers(op.getFn(), takesUnsigned);
}

Value ScalarBuilder::applyToFloats(Fn fn) {
  // clang-format off
  switch (fn) {
  case Fn::Neg:     return apply<arith::NegFOp>();
  case Fn::Abs:     return apply<math::AbsFOp>();
  case Fn::Floor:   return apply<math::FloorOp>();
  case Fn::Ceil:    return apply<math::CeilOp>();
  case Fn::Round:   return apply<math::RoundEvenOp>();
  case Fn::Sqrt:    return apply<math::SqrtOp>();
  case Fn::Exp:     return apply<math::ExpOp>();
  case Fn::Expm1:   return apply<math::ExpM1Op>();
  case Fn::Log:     return apply<math::LogOp>();
  case Fn::Log1p:   return apply<math::Log1pOp>();
  case Fn::Sin:     return apply<math::SinOp>();
  case Fn::Cos:     return apply<math::CosOp>();
  case Fn::Asin:    return apply<math::AsinOp>();
  case Fn::Acos:    return apply<math::AcosOp>();
  case Fn::Atan:    return apply<math::AtanOp>();
  case Fn::Tanh:    return apply<math::TanhOp>();
  case Fn::Erf:     return apply<math::ErfOp>();
  case Fn::Sigmoid: return sigmoid(operands[0]);
  case Fn::Gelu:    return gelu(operands[0]);
  case Fn::Add:     return apply<arith::AddFOp>();
  case Fn::Sub:     return apply<arith::SubFOp>();
  case Fn::Mul:     return apply<arith::MulFOp>();
  case Fn::Div:     return apply<arith::DivFOp>();
  case Fn::Rem:     return apply<arith::RemFOp>();
  case Fn::Pow:     return apply<math::PowFOp>();
  case Fn::Max:     return apply<arith::MaximumFOp>();
  case Fn::Min:     return apply<arith::MinimumFOp>();
  case Fn::Eq:      return compare(CmpFPredicate::OEQ);
  case Fn::Lt:      return compare(CmpFPredicate::OLT);
  case Fn::Le:      return compare(CmpFPredicate::OLE);
  default:          llvm_unreachable("not a function of floats");
  }
  // clang-format on
}

Value ScalarBuilder::applyToIntegers(Fn fn, bool isUnsigned) {
  switch (fn) {
  case Fn::Neg:
    return make<arith::SubIOp>(constant(0), operands[0]);
  case Fn::Abs:
    return isUnsigned ? operands[0] : apply<math::AbsIOp>();
  case Fn::Add:
    return apply<arith::AddIOp>();
  case Fn::Sub:
    return apply<arith::SubIOp>();
  case Fn::Mul:
    return apply<arith::MulIOp>();
  case Fn::Div:
  case Fn::Rem:
    return divide(fn, isUnsigned);
  case Fn::Max:
    return apply<arith::MaxSIOp, arith::MaxUIOp>(isUnsigned);
  case Fn::Min:
    return apply<arith::MinSIOp, arith::MinUIOp>(isUnsigned);
  case Fn::And:
    return apply<arith::AndIOp>();
  case Fn::Or:
    return apply<arith::OrIOp>();
  case Fn::Xor:
    return apply<arith::XOrIOp>();
  case Fn::Shl:
  case Fn::Shr:
    return make<arith::SelectOp>(
        make<arith::CmpIOp>(CmpIPredicate::ult, operands[1],
                            constant(type.getIntOrFloatBitWidth())),
        fn == Fn::Shl ? apply<arith::ShLIOp>() : apply<arith::ShRUIOp>(),
        constant(0));
  case Fn::Eq:
    return compare(CmpIPredicate::eq);
  case Fn::Lt:
    return compare(isUnsigned ? CmpIPredicate::ult : CmpIPredicate::slt);
  case Fn::Le:
    return compare(isUnsigned ? CmpIPredicate::ule : CmpIPredicate::sle);
  default:
    llvm_unreachable("not a function of integers");
  }
}

/// Where exp overflows, dividing by infinity gives the right answer, 0.
Value ScalarBuilder::sigmoid(Value x) {
  Value one = constant(1);
  Value power = make<math::ExpOp>(make<arith::NegFOp>(x));
  return make<arith::DivFOp>(one, make<arith::AddFOp>(one, power));
}

Value ScalarBuilder::gelu(Value x) {
  Value erf = make<math::ErfOp>(
      make<arith::MulFOp>(x, constant(1 / std::numbers::sqrt2)));
  Value half = constant(0.5);
  return make<arith::MulFOp>(x, make<math::FmaOp>(erf, half, half));
}

/// The processor traps on a divisor of 0, and on the least integer over -1.
/// Both divide by 1 instead; the first fails the call, and the second wraps.
Value ScalarBuilder::divide(Fn fn, bool isUnsigned) {
  Value dividend = operands[0];
  Value divisor = operands[1];
  Value isValid = make<arith::CmpIOp>(CmpIPredicate::ne, divisor, constant(0));
  kernel::CheckOp::create(
      builder, isValid, make<arith::ConstantIntOp>(0, 64), Dim(0),
      describeAt(builder.getLoc(), "an integer divisor must differ from zero"));
  if (!isUnsigned) {
    Value negates =
        make<arith::CmpIOp>(CmpIPredicate::eq, divisor, constant(-1));
    dividend = make<arith::SelectOp>(
        negates, make<arith::SubIOp>(constant(0), dividend), dividend);
    divisor = make<arith::SelectOp>(negates, constant(1), divisor);
  }
  divisor = make<arith::SelectOp>(isValid, divisor, constant(1));

  SmallVector<Value, 2> safe = {dividend, divisor};
  ScalarBuilder scalar(builder, safe);
  return fn == Fn::Div
             ? scalar.apply<arith::DivSIOp, arith::DivUIOp>(isUnsigned)
             : scalar.apply<arith::RemSIOp, arith::RemUIOp>(isUnsigned);
}

Value ScalarBuilder::convert(Type to, bool fromUnsigned, bool toUnsigned) {
  Value x = operands[0];
  if (to.isInteger(1))
    return type.isFloat()
               ? make<arith::CmpFOp>(CmpFPredicate::UNE, x, constant(0))
               : make<arith::CmpIOp>(CmpIPredicate::ne, x, constant(0));
  if (type.isFloat() && to.isInteger())
    return saturate(to, toUnsigned);
  // One blend, where a conversion would widen the mask first.
  if (type.isInteger(1) && to.isFloat()) {
    Value one = make<arith::ConstantOp>(builder.getFloatAttr(to, 1));
    return make<arith::SelectOp>(
        x, one, make<arith::ConstantOp>(builder.getFloatAttr(to, 0)));
  }
  return mlir::convertScalarToDtype(builder, builder.getLoc(), x, to,
                                    fromUnsigned);
}

Value ScalarBuilder::saturate(Type to, bool toUnsigned) {
  Value x = operands[0];
  unsigned width = to.getIntOrFloatBitWidth();
  double end = std::ldexp(1, static_cast<int>(toUnsigned ? width : width - 1));
  if (width <= 16) {
    // The bounds are exact, so this is a max and a min. NaN takes the lower.
    auto bound = [&](CmpFPredicate keeps, double limit) {
      Value other = constant(limit);
      x = make<arith::SelectOp>(make<arith::CmpFOp>(keeps, x, other), x, other);
    };
    if (!toUnsigned)
      x = make<arith::SelectOp>(make<arith::CmpFOp>(CmpFPredicate::ORD, x, x),
                                x, constant(0));
    bound(CmpFPredicate::OGT, toUnsigned ? 0 : -end);
    bound(CmpFPredicate::OLT, end - 1);
    return make<arith::TruncIOp>(
        to, make<arith::FPToSIOp>(builder.getI32Type(), x));
  }
  Value result =
      toUnsigned ? make<arith::FPToUIOp>(to, x) : make<arith::FPToSIOp>(to, x);
  auto replace = [&](CmpFPredicate predicate, Value bound,
                     const llvm::APInt &value) {
    result =
        make<arith::SelectOp>(make<arith::CmpFOp>(predicate, x, bound),
                              make<arith::ConstantIntOp>(to, value), result);
  };
  replace(CmpFPredicate::OGE, constant(end),
          llvm::APSInt::getMaxValue(width, toUnsigned));
  replace(CmpFPredicate::OLE, constant(toUnsigned ? 0 : -end),
          llvm::APSInt::getMinValue(width, toUnsigned));
  replace(CmpFPredicate::UNO, x, llvm::APInt::getZero(width));
  return result;
}
