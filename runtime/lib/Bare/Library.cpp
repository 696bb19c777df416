// What LLVM's code calls of a C library. These stay private to the model.

#include <stddef.h>
#include <stdint.h>

#include <bit>
#include <limits>

/// Digit by digit, and so correctly rounded.
template <typename Bits, typename Float>
static Float takeRoot(Float x) {
  using Limits = std::numeric_limits<Float>;
  constexpr int fraction = Limits::digits - 1, bias = Limits::max_exponent - 1;
  constexpr Bits one = Bits{1} << fraction,
                 infinity = Bits{2 * bias + 1} << fraction;
  auto bits = std::bit_cast<Bits>(x);
  if (bits << 1 == 0 || bits == infinity)
    return x;
  if (bits > infinity)
    return Limits::quiet_NaN();

  int exponent = static_cast<int>(bits >> fraction);
  Bits rest = (bits & (one - 1)) | (exponent ? one : 0);
  for (exponent += exponent == 0; rest < one; --exponent)
    rest <<= 1;
  exponent -= bias;
  rest <<= 1 + (exponent & 1);
  // With one more bit, which rounds: no root lies halfway.
  Bits root = 0;
  for (Bits digit = 2 * one; digit; digit >>= 1, rest <<= 1) {
    if (Bits step = 2 * root + digit; step <= rest) {
      rest -= step;
      root += digit;
    }
  }
  return std::bit_cast<Float>(
      (static_cast<Bits>((exponent >> 1) + bias - 1) << fraction) +
      (root + 1) / 2);
}

extern "C" {
[[gnu::used]] float sqrtf(float x) { return takeRoot<uint32_t>(x); }
[[gnu::used]] double sqrt(double x) { return takeRoot<uint64_t>(x); }

[[gnu::used]] void *memset(void *to, int value, size_t bytes) {
  while (bytes--)
    static_cast<char *>(to)[bytes] = static_cast<char>(value);
  return to;
}

[[gnu::used]] void *memmove(void *to, const void *from, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    size_t next = to < from ? i : bytes - 1 - i;
    static_cast<char *>(to)[next] = static_cast<const char *>(from)[next];
  }
  return to;
}

[[gnu::used]] void *memcpy(void *to, const void *from, size_t bytes) {
  return memmove(to, from, bytes);
}
}
