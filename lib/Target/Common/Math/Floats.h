// What the functions of the math library share.

#ifndef DLC_LIB_TARGET_COMMON_MATH_FLOATS_H
#define DLC_LIB_TARGET_COMMON_MATH_FLOATS_H

#include "dlc/Target/Common/Number.h"

namespace dlc {

inline int getFractionBits(const Number &x) { return x.isSingle() ? 23 : 52; }

/// Adding it rounds a much smaller number, and leaves that in the low bits.
inline double getRounder(const Number &x) {
  return std::ldexp(1.5, getFractionBits(x));
}

/// The coefficients start with the constant term. Those that are written out
/// are minimax or Chebyshev fits over the range that they serve.
inline Number evaluatePolynomial(const Number &x,
                                 ArrayRef<double> coefficients) {
  Number sum = x.lift(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = sum.fma(x, coefficient);
  return sum;
}

/// The sum of `x^i / (first + step * i)!` for `i` below `count`.
inline Number sumTaylorSeries(const Number &x, int first, int step, int count) {
  SmallVector<double> coefficients;
  double factorial = 1;
  for (int n = 0; std::ssize(coefficients) < count; factorial *= ++n)
    if (n >= first && (n - first) % step == 0)
      coefficients.push_back(1 / factorial);
  return evaluatePolynomial(x, coefficients);
}

/// The first 26 bits of a double. A product of two such parts is exact.
inline Number getHighPart(const Number &x) {
  return (x.bitcast() & -(1 << 27)).bitcast();
}

} // namespace dlc

#endif // DLC_LIB_TARGET_COMMON_MATH_FLOATS_H
