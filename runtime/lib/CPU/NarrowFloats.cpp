// Converts to and from 16-bit floats, with integer arithmetic.

#include "NarrowFloats.h"

#include <stdint.h>

#include <algorithm>
#include <bit>

/// Rounds to nearest, ties to even.
template <int MantissaBits>
static uint16_t narrow(double value) {
  constexpr int bias = (1 << (14 - MantissaBits)) - 1;
  constexpr uint64_t one = 1, infinity = (2 * bias + 1) << MantissaBits;
  auto bits = std::bit_cast<uint64_t>(value);
  uint64_t sign = bits >> 63 << 15;
  if (__builtin_isnan(value))
    return sign | infinity | one << (MantissaBits - 1);

  int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  uint64_t significand = (bits & ((one << 52) - 1)) | one << 52;
  // A subnormal result keeps fewer bits.
  int dropped = std::min(52 - MantissaBits + std::max(1 - exponent, 0), 63);
  uint64_t odd = significand >> dropped & 1;
  significand = (significand + (one << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading bit, and any carry from rounding, add to the exponent.
  uint64_t base = std::max(exponent - 1, 0);
  return sign | std::min((base << MantissaBits) + significand, infinity);
}

_Float16 __truncdfhf2(double value) {
  return std::bit_cast<_Float16>(narrow<10>(value));
}

__bf16 __truncdfbf2(double value) {
  return std::bit_cast<__bf16>(narrow<7>(value));
}

_Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }

__bf16 __truncsfbf2(float value) { return __truncdfbf2(value); }

float __extendhfsf2(_Float16 value) {
  uint32_t bits = std::bit_cast<uint16_t>(value);
  uint32_t magnitude = bits & 0x7fff;
  uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  float result = magnitude < 0x400
                     ? static_cast<float>(magnitude) * 0x1p-24F
                     : std::bit_cast<float>((magnitude << 13) + (rebias << 23));
  return bits >> 15 ? -result : result;
}
