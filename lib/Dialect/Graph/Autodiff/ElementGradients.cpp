// The derivative of each scalar function.

#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;

/// For a slope that may be infinite where nothing uses the result.
static Expr unlessZero(const Expr &g, const Expr &share) {
  return g.equals(0).select(g, share);
}

static Expr getUnaryShare(Fn fn, const Expr &g, const Expr &x, const Expr &y) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  switch (fn) {
  case Fn::Cast:
    return g.to(getGradientType(x));
  case Fn::Neg:
    return -g;
  case Fn::Abs:
    return (x < 0).select(-g, (x > 0).select(g, 0));
  case Fn::Sqrt:
    return unlessZero(g, g * 0.5 / y);
  case Fn::Exp:
    return unlessZero(g, g * y);
  case Fn::Expm1:
    return unlessZero(g, g * (y + 1));
  case Fn::Log:
    return unlessZero(g, g / x);
  case Fn::Log1p:
    return unlessZero(g, g / (x + 1));
  case Fn::Sin:
    return g * x.apply(Fn::Cos);
  case Fn::Cos:
    return -g * x.apply(Fn::Sin);
  case Fn::Asin:
    return unlessZero(g, g / (1 - x * x).apply(Fn::Sqrt));
  case Fn::Acos:
    return -getUnaryShare(Fn::Asin, g, x, y);
  case Fn::Atan:
    return g / (1 + x * x);
  case Fn::Tanh:
    return g * (1 - y * y);
  case Fn::Erf:
    return g * (-x * x).apply(Fn::Exp) * (2 * inv_sqrtpi);
  case Fn::Sigmoid:
    return g * y * (1 - y);
  case Fn::Gelu:
    return g * ((x * (1 / sqrt2)).apply(Fn::Erf) * 0.5 + 0.5 +
                x * (x * x * -0.5).apply(Fn::Exp) * (inv_sqrtpi / sqrt2));
  default:
    llvm_unreachable("the function passes no gradient");
  }
}

/// The share of `x`, which is the left operand or else the right one.
static Expr getBinaryShare(Fn fn, bool isLeft, const Expr &g, const Expr &x,
                           const Expr &other, const Expr &y) {
  switch (fn) {
  case Fn::Add:
    return g;
  case Fn::Sub:
    return isLeft ? g : -g;
  case Fn::Mul:
    return g * other;
  case Fn::Div:
    if (isLeft && matchSplat(other).value_or(0) != 0)
      return g / other;
    return unlessZero(g, isLeft ? g / other : -g * y / x);
  case Fn::Rem:
    return isLeft ? g : unlessZero(g, g * (y - other) / x);
  case Fn::Pow:
    return other.equals(0).select(
        g.lift(0),
        unlessZero(g, isLeft ? g * other * x.apply(Fn::Pow, other - 1)
                             : g * y * other.apply(Fn::Log)));
  case Fn::Max:
  case Fn::Min:
    return x.equals(other).select(g * 0.5, x.equals(y).select(g, 0));
  default:
    llvm_unreachable("the function passes no gradient");
  }
}

/// Whether it is a root of a sum of powers, which constants may have scaled.
bool Backward::isNorm(ElementwiseOp op) const {
  if (op.getFn() != Fn::Sqrt &&
      (op.getFn() != Fn::Pow || needs(op.getOperand(1))))
    return false;
  auto isFixed = [&](Value factor) { return !needs(factor); };
  bool isSummed = false;
  for (Value value = op.getOperand(0);;) {
    Operation *source = value.getDefiningOp();
    auto reduce = dyn_cast_if_present<ReduceOp>(source);
    auto pool = dyn_cast_if_present<PoolOp>(source);
    bool isSum = (reduce && reduce.getCombiner() == Combiner::Sum) ||
                 (pool && pool.getCombiner() == Combiner::Sum);
    isSummed |= isSum;
    if (isSum || isView(source) || isa_and_present<PadOp>(source) ||
        (matchFn(value, Fn::Div) && isFixed(source->getOperand(1))))
      value = source->getOperand(0);
    else if (Value scaled = matchOther(value, Fn::Mul, isFixed))
      value = scaled;
    else
      return isSummed && (matchFn(value, Fn::Pow) ||
                          (matchFn(value, Fn::Mul) &&
                           llvm::all_equal(source->getOperands())));
  }
}

void Backward::propagate(ElementwiseOp op, const Expr &given) {
  Fn fn = op.getFn();
  Expr y(b, op);
  // A norm has no slope at 0. PyTorch takes the subgradient 0.
  Expr g = isNorm(op) ? y.equals(0).select(given.lift(0), given) : given;
  for (auto [position, operand] : llvm::enumerate(op.getInputs())) {
    add(operand, [&] {
      Expr x(b, operand);
      if (getArity(fn) == 1)
        return getUnaryShare(fn, g, x, y);
      if (fn == Fn::Select) {
        Expr condition(b, op.getOperand(0));
        return position == 1 ? condition.select(g, 0)
                             : condition.select(g.lift(0), g);
      }
      // A bound is tested against the result, which the next layer keeps
      // anyway.
      Expr other(b, op.getOperand(1 - position));
      if ((fn == Fn::Max || fn == Fn::Min) && !needs(other))
        return y.equals(other).select(g.lift(0), g);
      return getBinaryShare(fn, position == 0, g, x, other, y);
    });
  }
}
