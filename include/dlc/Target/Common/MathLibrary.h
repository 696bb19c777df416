// The scalar functions of all targets, as inline code for scalars or vectors of
// `f32` and `f64`. Each is good to a few units in the last place, with NaN,
// infinities and denormals right, and calls nothing.
//
// SLEEF and the C libraries have no code that suits both a kernel's vectors and
// a GPU, and MLIR's approximations hold only for small `f32` arguments.

#ifndef DLC_TARGET_COMMON_MATHLIBRARY_H
#define DLC_TARGET_COMMON_MATHLIBRARY_H

#include "dlc/Target/Common/Number.h"
#include "mlir/IR/PatternMatch.h"

namespace dlc {

/// A target overrides what it has instructions for.
class MathLibrary {
public:
  explicit MathLibrary(bool hasFMA) : hasFMA(hasFMA) {}
  virtual ~MathLibrary() = default;

  /// Patterns that replace the functions. They refer to this library.
  void populatePatterns(mlir::RewritePatternSet &patterns) const;

protected:
  virtual Number exp(const Number &x) const;
  /// `x * 2^exponent`, for a whole exponent within twice the normal range.
  virtual Number scale(Number x, const Number &exponent) const;
  /// For a divisor of moderate size. It may be off by two in the last place.
  virtual Number divideRoughly(const Number &x, const Number &y) const {
    return x / y;
  }

  /// What rounding has taken from `product`, which is `x * y`.
  Number getProductError(const Number &x, const Number &y,
                         const Number &product) const;

private:
  /// A number of twice the precision.
  struct Pair {
    Number head, tail;
  };
  static Pair add(const Pair &x, const Pair &y);
  Pair multiply(const Pair &x, const Pair &y) const;

  // Exponentials.cpp
  Number expm1(const Number &x) const;
  Number tanh(const Number &x) const;
  Number log(const Number &x) const;
  Number log1p(const Number &x) const;
  Number pow(const Number &x, const Number &y) const;
  Number erf(const Number &x) const;
  Number raiseSingle(const Number &x, const Number &y) const;
  Number raiseDouble(const Number &x, const Number &y) const;

  // Angles.cpp
  Number sin(const Number &x) const;
  Number cos(const Number &x) const;
  Number asin(const Number &x) const;
  Number acos(const Number &x) const;
  Number atan(const Number &x) const;
  Number fmod(const Number &x, const Number &y) const;
  static Number getTurnedSine(const Number &x, int quarters);
  static Number::Numbers reduceLargeAngle(const Number &x);

  bool hasFMA;
};

} // namespace dlc

#endif // DLC_TARGET_COMMON_MATHLIBRARY_H
