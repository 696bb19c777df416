// The steps of a random graph that work element by element.

#include "Generator.h"

using namespace dlc;
using namespace dlc::graph;
using test::Generator;

Value Generator::unary(Value x) {
  Expr value = lift(x);
  Expr positive = value * value + 0.5;
  if (!isSmooth && isExact(x) && random.oneIn(2))
    return value.apply(random.pick({Fn::Floor, Fn::Ceil, Fn::Round}));
  if (!isSmooth && random.oneIn(5))
    return random.oneIn(2) ? value.apply(Fn::Abs) : value.atLeast(0);
  switch (random.between(0, 5)) {
  case 0:
    return positive.apply(random.pick({Fn::Sqrt, Fn::Log, Fn::Log1p}));
  case 1:
    return (value.apply(Fn::Sin) * 0.9)
        .apply(random.pick({Fn::Exp, Fn::Expm1, Fn::Asin, Fn::Acos}));
  default:
    return value.apply(random.pick({Fn::Neg, Fn::Tanh, Fn::Sigmoid, Fn::Gelu,
                                    Fn::Erf, Fn::Atan, Fn::Sin, Fn::Cos}));
  }
}

Value Generator::binary(Value x) {
  Expr lhs = lift(x);

  if (!isSmooth && isExact(x) && random.oneIn(8))
    return lhs % 0.75;
  Expr rhs = random.oneIn(8) ? lhs.lift(random.pick({0.0, 1.0, -1.0, 0.5}))
                             : lift(findPartner(x));
  if (random.oneIn(2))
    std::swap(lhs, rhs);
  if (random.oneIn(8))
    return lhs / (rhs * rhs + 1);
  if (!isSmooth && random.oneIn(4))
    return lhs.apply(random.pick({Fn::Max, Fn::Min}), rhs);
  return lhs.apply(random.pick({Fn::Add, Fn::Sub, Fn::Mul}), rhs);
}

Value Generator::power(Value x) {
  Expr base = lift(x).apply(Fn::Sigmoid) + 0.5;
  return random.oneIn(3)
             ? base.apply(Fn::Pow, squash(findPartner(x), 1))
             : base.apply(Fn::Pow,
                          random.pick({-1.0, 0.5, 1.0, 1.5, 2.0, 3.0}));
}

Value Generator::integral(Value x) {
  Fn fn = random.pick({Fn::Neg, Fn::Abs, Fn::Add, Fn::Sub, Fn::Mul, Fn::Div,
                       Fn::Rem, Fn::Max, Fn::Min, Fn::And, Fn::Or, Fn::Xor,
                       Fn::Shl, Fn::Shr});
  if (!accepts(fn, getElementType(x)))
    return nullptr;
  if (getArity(fn) == 1)
    return builder.apply(fn, x);
  Expr y = random.oneIn(4) ? lift(x).lift(random.pick({-1, 0, 1, 2, 7}))
                           : lift(findPartner(x));
  if (fn == Fn::Div || fn == Fn::Rem)
    y = y.equals(0).select(y.lift(1), y);
  return lift(x).apply(fn, y);
}

Value Generator::select(Value x) {
  Value lhs = isExact(x) ? x : addArgument(getShape(x), getElementType(x));
  Value rhs = findPartner(lhs);
  Fn fn = random.pick({Fn::Eq, Fn::Lt, Fn::Le});
  if (!isExact(rhs) || !accepts(fn, getElementType(x)))
    return nullptr;
  Expr condition = lift(lhs).apply(fn, rhs);
  return random.oneIn(4) ? condition : condition.select(x, findPartner(x));
}

Value Generator::convert(Value x) {
  if (!isFloat(x) && random.oneIn(2))
    return lift(x).to(floatType).clamp(-2, 2);
  if (!isExact(x))
    return nullptr;
  unsigned width = random.pick({1, 8, 16, 32, 64});
  Type type = width > 1 && random.oneIn(2)
                  ? builder.getIntegerType(width, /*isSigned=*/false)
                  : builder.getIntegerType(width);
  if (width > 1 && width == getElementType(x).getIntOrFloatBitWidth() &&
      random.oneIn(2))
    return builder.bitcast(x, type);
  // A power of two leaves it exact.
  if (isFloat(x))
    x = lift(x) * random.pick({1, 8, 128, 1 << 30});
  return builder.convert(x, type);
}

/// Moves the elements while they are of a type that is only stored.
Value Generator::narrow(Value x) {
  if (!isFloat(x) || !isExact(x))
    return nullptr;
  Type type = random.pick<Type>({builder.getF16Type(), builder.getBF16Type(),
                                 builder.getType<mlir::Float8E4M3FNType>(),
                                 builder.getType<mlir::Float8E5M2Type>()});
  constexpr std::array moves = {&Generator::transpose, &Generator::reshape,
                                &Generator::slice, &Generator::gather};
  Value moved = (this->*random.pick(moves))(builder.convert(x, type));
  return moved ? builder.convert(moved, floatType) : nullptr;
}

Value Generator::addPositions(Value x) {
  Dim size = getShape(x).back();
  return lift(x) + lift(builder.iota(size)).to(floatType) / (size + 1);
}
