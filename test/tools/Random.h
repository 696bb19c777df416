// Seeded random choices that are the same with every standard library.

#ifndef DLC_TEST_TOOLS_RANDOM_H
#define DLC_TEST_TOOLS_RANDOM_H

#include "dlc/Support/LLVM.h"

#include <random>

namespace dlc::test {

class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }
  double real(double low, double high) {
    return low + (high - low) * std::ldexp(engine() >> 11, -53);
  }
  bool oneIn(int64_t count) { return between(1, count) == 1; }

  template <typename Range>
  auto pick(const Range &choices) {
    return *std::next(choices.begin(), between(0, std::ssize(choices) - 1));
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return pick(ArrayRef(choices));
  }

private:
  std::mt19937_64 engine;
};

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_RANDOM_H
