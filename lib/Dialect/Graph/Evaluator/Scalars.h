// The arithmetic of single elements.

#ifndef DLC_LIB_DIALECT_GRAPH_EVALUATOR_SCALARS_H
#define DLC_LIB_DIALECT_GRAPH_EVALUATOR_SCALARS_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"

#include <cmath>
#include <concepts>
#include <limits>
#include <numbers>

namespace dlc::graph {

/// The type in which to compute on a `T`. Unsigned arithmetic wraps, and its
/// low bits are those of the signed result.
template <typename T>
using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <typename T>
Wide<T> widen(T x) {
  return static_cast<Wide<T>>(+x);
}

template <typename To, typename From>
To convertScalar(From x) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::floating_point<From> && std::integral<To> &&
                !std::same_as<To, bool>) {
    if (std::isnan(x))
      return 0;
    if (x <= static_cast<From>(Limits::min()))
      return Limits::min();
    if (x >= static_cast<From>(Limits::max()))
      return Limits::max();
  }
  return static_cast<To>(+x);
}

/// Any function that keeps the type. One with one operand ignores `y`.
inline double applyScalar(Fn fn, double x, double y) {
  switch (fn) {
  case Fn::Neg:
    return -x;
  case Fn::Abs:
    return std::abs(x);
  case Fn::Floor:
    return std::floor(x);
  case Fn::Ceil:
    return std::ceil(x);
  case Fn::Round:
    return std::nearbyint(x);
  case Fn::Sqrt:
    return std::sqrt(x);
  case Fn::Exp:
    return std::exp(x);
  case Fn::Expm1:
    return std::expm1(x);
  case Fn::Log:
    return std::log(x);
  case Fn::Log1p:
    return std::log1p(x);
  case Fn::Sin:
    return std::sin(x);
  case Fn::Cos:
    return std::cos(x);
  case Fn::Asin:
    return std::asin(x);
  case Fn::Acos:
    return std::acos(x);
  case Fn::Atan:
    return std::atan(x);
  case Fn::Tanh:
    return std::tanh(x);
  case Fn::Erf:
    return std::erf(x);
  case Fn::Sigmoid:
    return 1 / (1 + std::exp(-x));
  case Fn::Gelu:
    return x / 2 * std::erfc(-x / std::numbers::sqrt2);
  case Fn::Add:
    return x + y;
  case Fn::Sub:
    return x - y;
  case Fn::Mul:
    return x * y;
  case Fn::Div:
    return x / y;
  case Fn::Rem:
    return std::fmod(x, y);
  case Fn::Pow:
    return std::pow(x, y);
  case Fn::Max:
    return x > y || std::isnan(x) ? x : y;
  case Fn::Min:
    return x < y || std::isnan(x) ? x : y;
  default:
    llvm_unreachable("not a function from floats to floats");
  }
}

/// The same for integers. A divisor is not zero.
template <std::integral T>
T applyScalar(Fn fn, T x, T y) {
  // Dividing the least integer by -1 would trap.
  bool negates = std::is_signed_v<T> && y == static_cast<T>(-1);
  switch (fn) {
  case Fn::Neg:
    return static_cast<T>(-widen(x));
  case Fn::Abs:
    return x > T() ? x : static_cast<T>(-widen(x));
  case Fn::Add:
    return static_cast<T>(widen(x) + widen(y));
  case Fn::Sub:
    return static_cast<T>(widen(x) - widen(y));
  case Fn::Mul:
    return static_cast<T>(widen(x) * widen(y));
  case Fn::Div:
    return negates ? static_cast<T>(-widen(x)) : static_cast<T>(x / y);
  case Fn::Rem:
    return negates ? T() : static_cast<T>(x % y);
  case Fn::Max:
    return std::max(x, y);
  case Fn::Min:
    return std::min(x, y);
  case Fn::And:
    return static_cast<T>(x & y);
  case Fn::Or:
    return static_cast<T>(x | y);
  case Fn::Xor:
    return static_cast<T>(x ^ y);
  case Fn::Shl:
  case Fn::Shr: {
    constexpr uint64_t width = 8 * sizeof(T);
    uint64_t bits = widen(x) & llvm::maskTrailingOnes<uint64_t>(width);
    if (widen(y) >= width)
      return T();
    return static_cast<T>(fn == Fn::Shl ? bits << y : bits >> y);
  }
  default:
    llvm_unreachable("not a function from integers to integers");
  }
}

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_EVALUATOR_SCALARS_H
