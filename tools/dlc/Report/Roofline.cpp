// Measures the two limits on a kernel's speed on this machine.

#include "Roofline.h"

#include <barrier>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

using dlc::tool::Roofline;

/// Enough independent sums to fill two pipelines, in few enough registers.
static constexpr int chains = 12;
static constexpr int steps = 1 << 20;

/// Gives the number of operations that it did.
template <int Bits>
[[gnu::always_inline]] static inline double multiplyAndAdd() {
  using Vector [[gnu::vector_size(Bits / 8)]] = float;
  Vector factor = {};
  Vector sums[chains] = {};
  // The empty statements hide the values, so that nothing can be left out.
  asm volatile("" : "+m"(factor), "+m"(sums));
  for (int step = 0; step < steps; ++step)
#pragma GCC unroll chains
    for (Vector &sum : sums)
      sum = sum * factor + factor;
  asm volatile("" : "+m"(sums));
  return 2.0 * steps * chains * Bits / 32;
}

[[gnu::target("avx512f")]] static double run512() {
  return multiplyAndAdd<512>();
}
[[gnu::target("avx,fma")]] static double run256() {
  return multiplyAndAdd<256>();
}
static double run128() { return multiplyAndAdd<128>(); }

/// The best of several rates at which threads do `work` together. They last for
/// all rounds, since a new thread may stay on its parent's core for one.
static double measureRate(int threads, const std::function<double(int)> &work) {
  constexpr int rounds = 20;
  std::barrier meeting(threads);
  std::vector<std::jthread> helpers;
  for (int thread = 1; thread < threads; ++thread) {
    helpers.emplace_back([&, thread] {
      for (int round = 0; round < rounds; ++round) {
        meeting.arrive_and_wait();
        work(thread);
        meeting.arrive_and_wait();
      }
    });
  }
  double best = 0;
  for (int round = 0; round < rounds; ++round) {
    auto start = std::chrono::steady_clock::now();
    meeting.arrive_and_wait();
    double amount = work(0);
    meeting.arrive_and_wait();
    std::chrono::duration<double> seconds =
        std::chrono::steady_clock::now() - start;
    best = std::max(best, amount * threads / seconds.count());
  }
  return best;
}

Roofline Roofline::measure(int threads, int vectorBits) {
  auto *compute = vectorBits == 512   ? run512
                  : vectorBits == 256 ? run256
                                      : run128;
  // More than the caches hold. One word of a line is enough to fetch it.
  std::vector<uint64_t> memory((size_t{512} << 20) / sizeof(uint64_t), 1);
  size_t share = memory.size() / threads;
  auto read = [&](int thread) {
    const volatile uint64_t *words = &memory[thread * share];
    for (size_t word = 0; word < share; word += 8)
      (void)words[word];
    return static_cast<double>(share * sizeof(uint64_t));
  };
  return {measureRate(threads, [&](int) { return compute(); }),
          measureRate(threads, read)};
}
