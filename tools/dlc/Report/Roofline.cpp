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

/// Runs `code`, which does `products` of them and uses register `\i`, for each
/// chain.
#define DLC_REPEAT(code, products)                                             \
  [](int) {                                                                    \
    for (int step = 0; step < steps; ++step)                                   \
      asm volatile(".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" code "\n.endr" ::      \
                       : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",       \
                         "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11");    \
    return 2.0 * steps * chains * (products);                                  \
  }

using Work = double (*)(int thread);

static Work findInt8Work(int vectorBits) {
  if (vectorBits == 512 && __builtin_cpu_supports("avx512vnni"))
    return DLC_REPEAT("vpdpbusd %%zmm15, %%zmm15, %%zmm\\i", 64);
  if (vectorBits == 256 && __builtin_cpu_supports("avxvnni"))
    return DLC_REPEAT("%{vex%} vpdpbusd %%ymm15, %%ymm15, %%ymm\\i", 32);
  return nullptr;
}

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
  double flops = measureRate(threads, [&](int) { return compute(); });
  Work int8 = findInt8Work(vectorBits), bf16 = nullptr;
  if (vectorBits == 512 && __builtin_cpu_supports("avx512bf16"))
    bf16 = DLC_REPEAT("vdpbf16ps %%zmm15, %%zmm15, %%zmm\\i", 32);
  // `pmaddwd` does two products for each that an FMA does.
  return {flops, measureRate(threads, read),
          int8 ? measureRate(threads, int8) : 2 * flops,
          bf16 ? measureRate(threads, bf16) : flops};
}
