// What the operators that read between pixels share.

#ifndef DLC_LIB_FRONTEND_ONNX_RULES_INTERPOLATION_H
#define DLC_LIB_FRONTEND_ONNX_RULES_INTERPOLATION_H

#include "Rules.h"

namespace dlc::onnx_import {

/// A pixel along one axis, and how much of it goes into a sample.
struct Tap {
  Expr index;
  Expr weight;
};
using Taps = SmallVector<Tap, 4>;

/// Keys' cubic kernel, which is 0 from a distance of 2 on.
inline Expr weighCubic(const Expr &distance, double a) {
  Expr x = distance.apply(graph::Fn::Abs).atMost(2);
  return (x <= 1).select((x * (a + 2) - (a + 3)) * x * x + 1,
                         (((x - 5) * x + 8) * x - 4) * a);
}

inline Expr weighLinear(const Expr &distance) {
  return (1 - distance.apply(graph::Fn::Abs)).atLeast(0);
}

/// The two pixels around a coordinate, or the four if there is a coefficient
/// for the cubic kernel. They may be outside the image.
inline Taps findTaps(const Expr &coordinate, std::optional<double> cubic = {}) {
  // Far outside any image, and far from overflowing.
  constexpr double limit = 1e15;
  Expr before = coordinate.apply(graph::Fn::Floor);
  Expr first = before.clamp(-limit, limit).toIndex();
  Taps taps;
  for (int step : cubic ? llvm::seq(-1, 3) : llvm::seq(0, 2)) {
    Expr distance = coordinate - before - step;
    taps.push_back({first + step, cubic ? weighCubic(distance, *cubic)
                                        : weighLinear(distance)});
  }
  return taps;
}

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_INTERPOLATION_H
