// Conversions between `float` and the bits of a `bf16`.

#ifndef DLC_SUPPORT_HALVES_H
#define DLC_SUPPORT_HALVES_H

#include <bit>
#include <cmath>
#include <cstdint>

namespace dlc {

inline float widenBFloat16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

inline uint16_t roundToBFloat16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  // Rounding could carry a NaN over into another value.
  return (std::isnan(value) ? bits | 0x400000
                            : bits + 0x7fff + (bits >> 16 & 1)) >>
         16;
}

inline bool isExactHalf(float value, bool isBFloat16) {
  return value == (isBFloat16
                       ? widenBFloat16(roundToBFloat16(value))
                       : static_cast<float>(static_cast<_Float16>(value)));
}

} // namespace dlc

#endif // DLC_SUPPORT_HALVES_H
