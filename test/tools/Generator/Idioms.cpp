// The steps of a random graph that a pass is to recognise, or just not.

#include "Generator.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using test::Generator;

Value Generator::layerNorm(Value x) {
  SmallVector<int64_t> axes = pickAxes(x);
  auto mean = [&](Value value) {
    SmallVector<int64_t> own = misses() ? pickAxes(x) : axes;
    return lift(builder.mean(value, own));
  };
  auto centre = [&] { return lift(x) - mean(misses() ? lift(x) * 0.5 : x); };
  Expr centred = centre();
  Expr other = random.oneIn(2) ? centred : centre();
  Expr variance = mean(other * other);
  Expr root = (variance + (misses() ? lift(x) * x + 0.1 : variance.lift(0.1)))
                  .apply(misses() ? Fn::Sigmoid : Fn::Sqrt);
  return (misses() ? lift(x) : centred) / root;
}

Value Generator::softmax(Value x) {
  SmallVector<int64_t> axes = pickAxes(x);
  Expr value = lift(squash(x, 1));
  Expr peak = (misses() ? -value : value)
                  .reduce(misses() ? Combiner::Min : Combiner::Max, axes);
  if (isSmooth)
    peak = value.lift(1);
  Expr powers = (value - peak).apply(Fn::Exp);
  Expr total =
      (misses() ? powers + 1 : powers).sum(misses() ? pickAxes(x) : axes);
  return powers / total;
}

Value Generator::gelu(Value x) {
  auto nearly = [&](double value) { return misses() ? value * 1.01 : value; };
  Expr value = lift(x);
  Expr scaled = random.oneIn(2) ? value / nearly(std::numbers::sqrt2)
                                : value * nearly(1 / std::numbers::sqrt2);
  std::array factors = {misses() ? -value : value, value.lift(nearly(0.5)),
                        scaled.apply(Fn::Erf) + nearly(1)};
  std::ranges::rotate(factors, factors.begin() + random.between(0, 2));
  return factors[0] * factors[1] * factors[2];
}

/// A batch norm, or the like, after a product.
Value Generator::scales(Value x) {
  Value result = random.oneIn(2) ? matmul(x) : window(x);
  for (int64_t count = random.between(1, 3); result && count > 0; --count) {
    Shape shape(getRank(result), 1);
    int64_t axis = misses() ? pickAxis(result) : getRank(result) - 1;
    shape[axis] = getShape(result)[axis];
    if (misses())
      values.push_back(result);
    Value vector = addArgument(shape, floatType);
    result =
        lift(result).apply(random.pick({Fn::Add, Fn::Mul, Fn::Sub}), vector);
  }
  return result;
}

/// A sum over all pairs of rows, as of distances.
Value Generator::pairs(Value x) {
  if (getRank(x) != 2)
    return nullptr;
  Dim rows = getShape(x)[0], others = pickSize(), size = getShape(x)[1];
  Expr lhs = lift(x).reshape({rows, 1, size});
  Expr rhs = lift(findOrAdd({others, size}, x)).reshape({1, others, size});
  Expr terms = lhs.apply(random.pick({Fn::Sub, Fn::Mul}), rhs);
  if (random.oneIn(2))
    terms = isSmooth || random.oneIn(2) ? terms * terms : terms.apply(Fn::Abs);
  if (misses())
    terms = terms * findPartner(terms);
  return squash(terms.reduce(pickCombiner(x), misses() ? 1 : 2), 0.01);
}
