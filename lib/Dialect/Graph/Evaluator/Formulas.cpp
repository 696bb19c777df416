// The arithmetic of single elements that depend on sizes. A boolean is a Dim
// that is 0 or 1, so that a comparison which cannot be decided yet still has a
// formula.

#include "Formulas.h"

#include <cmath>

using namespace dlc;
using namespace dlc::graph;

/// More bits after the point than this leave too few of a float's for a size.
static constexpr int64_t maxDenominator = 256;

/// Whether arithmetic on `dim` is safe from wrapping.
static bool isModerate(const Dim &dim) {
  return llvm::isInt<32>(dim.getConstantTerm()) &&
         llvm::all_of(dim.getTerms(), [](const Term &term) {
           return llvm::isInt<32>(term.coefficient);
         });
}

static Dim isLess(const Dim &x, const Dim &y) {
  if (std::optional<bool> holds = decide(Relation::Le, y, x))
    return *holds ? 0 : 1;
  return min(max(y - x, 0), 1);
}

static Dim isEqual(const Dim &x, const Dim &y) {
  return 1 - isLess(x, y) - isLess(y, x);
}

/// Rounds towards zero.
static std::optional<Dim> divide(const Dim &x, const Dim &y) {
  if (y == 0)
    return std::nullopt;
  if (provablyLessEqual(0, y))
    return floorDiv(max(x, 0), y) - floorDiv(max(-x, 0), y);
  if (provablyLessEqual(y, 0))
    return divide(-x, -y);
  return std::nullopt;
}

static std::optional<Dim> applyToWhole(Fn fn, const Dim &x, const Dim &y,
                                       bool isBoolean) {
  switch (fn) {
  case Fn::Cast:
    return isBoolean ? 1 - isEqual(x, 0) : x;
  case Fn::Floor:
  case Fn::Ceil:
  case Fn::Round:
    return x;
  case Fn::Neg:
    return -x;
  case Fn::Abs:
    return max(x, -x);
  case Fn::Add:
    return x + y;
  case Fn::Sub:
    return x - y;
  case Fn::Mul:
    return x * y;
  case Fn::Div:
    return divide(x, y);
  case Fn::Rem:
    if (std::optional<Dim> quotient = divide(x, y))
      return x - y * *quotient;
    return std::nullopt;
  case Fn::Max:
    return max(x, y);
  case Fn::Min:
    return min(x, y);
  case Fn::And:
    return isBoolean ? std::optional(x * y) : std::nullopt;
  case Fn::Or:
    return isBoolean ? std::optional(x + y - x * y) : std::nullopt;
  case Fn::Xor:
    return isBoolean ? std::optional(x + y - x * y * 2) : std::nullopt;
  case Fn::Eq:
    return isEqual(x, y);
  case Fn::Lt:
    return isLess(x, y);
  case Fn::Le:
    return 1 - isLess(y, x);
  default:
    return std::nullopt;
  }
}

/// A float that is a fraction may have been rounded, so little can follow but
/// making it whole again.
static std::optional<Formula> applyToFractions(Fn fn, const Formula &x,
                                               const Formula &y, Type type) {
  if (fn == Fn::Floor)
    return Formula{floorDiv(x.numerator, x.denominator)};
  if (fn == Fn::Ceil)
    return Formula{ceilDiv(x.numerator, x.denominator)};
  if (fn == Fn::Cast && type.isFloat())
    return x;
  if (fn == Fn::Cast && !type.isInteger(1))
    if (std::optional<Dim> whole = divide(x.numerator, x.denominator))
      return Formula{*whole};

  int64_t denominator = x.denominator * y.denominator;
  if ((fn == Fn::Add || fn == Fn::Sub) &&
      std::min(x.denominator, y.denominator) == 1)
    return Formula{x.numerator * y.denominator +
                       y.numerator * x.denominator * (fn == Fn::Add ? 1 : -1),
                   denominator};
  if (fn == Fn::Mul && maxDenominator % denominator == 0)
    return Formula{x.numerator * y.numerator, denominator};
  if (fn == Fn::Div && denominator == 1 && y.numerator.asConstant() > 0)
    return Formula{x.numerator, y.numerator.getConstantTerm()};
  return std::nullopt;
}

std::optional<Formula> graph::applyFormula(Fn fn, ArrayRef<Formula> operands,
                                           Type type) {
  const Formula &x = operands.take_back(2).front();
  const Formula &y = operands.back();
  const Dim &condition = operands.front().numerator;
  if (fn == Fn::Select && condition.isConstant())
    return condition == 1 ? x : y;
  if (fn == Fn::Cast && type.isSignlessInteger(64) && x.denominator == 1)
    return x;

  bool mayWrap = type.isUnsignedInteger() ||
                 (getByteWidth(type) < 4 && !type.isInteger(1));
  if (mayWrap || !isModerate(x.numerator) || !isModerate(y.numerator))
    return std::nullopt;
  if (x.denominator != 1 || y.denominator != 1 ||
      (fn == Fn::Div && type.isFloat()))
    return applyToFractions(fn, x, y, type);
  if (fn == Fn::Select)
    return Formula{y.numerator + condition * (x.numerator - y.numerator)};
  if (auto dim = applyToWhole(fn, x.numerator, y.numerator, type.isInteger(1)))
    return Formula{*dim};
  return std::nullopt;
}

std::optional<Formula> graph::toFormula(double value) {
  for (int64_t denominator = 1; denominator <= maxDenominator;
       denominator *= 2) {
    double numerator = value * static_cast<double>(denominator);
    if (std::abs(numerator) < 0x1p62 && numerator == std::floor(numerator))
      return Formula{static_cast<int64_t>(numerator), denominator};
  }
  return std::nullopt;
}
