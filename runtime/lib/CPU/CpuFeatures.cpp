// Asks an x86 processor which instructions it has.

#include "OS/System.h"

#include <cpuid.h>
#include <string.h>

namespace {

enum Register : uint8_t { EAX, EBX, ECX, EDX };

/// The bits of XCR0 by which the kernel says that it saves a set of registers.
enum State : uint32_t {
  Legacy = 0,
  YMM = 0x6,
  ZMM = 0xe6,
  Tiles = 0x60000,
  APX = 0x80000
};

struct Feature {
  char name[20];
  uint32_t leaf;
  uint8_t subleaf;
  Register reg;
  uint8_t bit;
  State state;
};

constexpr uint32_t extended = 0x80000001;

constexpr Feature features[] = {
    {"sse3", 1, 0, ECX, 0, Legacy},
    {"pclmul", 1, 0, ECX, 1, Legacy},
    {"ssse3", 1, 0, ECX, 9, Legacy},
    {"fma", 1, 0, ECX, 12, YMM},
    {"cx16", 1, 0, ECX, 13, Legacy},
    {"sse4.1", 1, 0, ECX, 19, Legacy},
    {"sse4.2", 1, 0, ECX, 20, Legacy},
    {"movbe", 1, 0, ECX, 22, Legacy},
    {"popcnt", 1, 0, ECX, 23, Legacy},
    {"avx", 1, 0, ECX, 28, YMM},
    {"f16c", 1, 0, ECX, 29, YMM},
    {"bmi", 7, 0, EBX, 3, Legacy},
    {"avx2", 7, 0, EBX, 5, YMM},
    {"bmi2", 7, 0, EBX, 8, Legacy},
    {"avx512f", 7, 0, EBX, 16, ZMM},
    {"avx512dq", 7, 0, EBX, 17, ZMM},
    {"adx", 7, 0, EBX, 19, Legacy},
    {"avx512ifma", 7, 0, EBX, 21, ZMM},
    {"avx512cd", 7, 0, EBX, 28, ZMM},
    {"avx512bw", 7, 0, EBX, 30, ZMM},
    {"avx512vl", 7, 0, EBX, 31, ZMM},
    {"avx512vbmi", 7, 0, ECX, 1, ZMM},
    {"avx512vbmi2", 7, 0, ECX, 6, ZMM},
    {"gfni", 7, 0, ECX, 8, Legacy},
    {"vpclmulqdq", 7, 0, ECX, 10, YMM},
    {"avx512vnni", 7, 0, ECX, 11, ZMM},
    {"avx512bitalg", 7, 0, ECX, 12, ZMM},
    {"avx512vpopcntdq", 7, 0, ECX, 14, ZMM},
    {"avx512vp2intersect", 7, 0, EDX, 8, ZMM},
    {"amx-bf16", 7, 0, EDX, 22, Tiles},
    {"avx512fp16", 7, 0, EDX, 23, ZMM},
    {"amx-tile", 7, 0, EDX, 24, Tiles},
    {"amx-int8", 7, 0, EDX, 25, Tiles},
    {"avxvnni", 7, 1, EAX, 4, YMM},
    {"avx512bf16", 7, 1, EAX, 5, ZMM},
    {"avxifma", 7, 1, EAX, 23, YMM},
    {"avxvnniint8", 7, 1, EDX, 4, YMM},
    {"avxneconvert", 7, 1, EDX, 5, YMM},
    {"avxvnniint16", 7, 1, EDX, 10, YMM},
    {"avx10.1", 7, 1, EDX, 19, ZMM},
    {"egpr", 7, 1, EDX, 21, APX},
    // The low byte is AVX10's version, and this bit is set from 2 on.
    {"avx10.2", 0x24, 0, EBX, 1, ZMM},
    {"sahf", extended, 0, ECX, 0, Legacy},
    {"lzcnt", extended, 0, ECX, 5, Legacy},
    {"sse4a", extended, 0, ECX, 6, Legacy},
    {"xop", extended, 0, ECX, 11, YMM},
    {"fma4", extended, 0, ECX, 16, YMM},
    {"tbm", extended, 0, ECX, 21, Legacy},
};

/// Remembers answers, because a hypervisor makes each one slow.
class Cpuid {
public:
  bool test(uint32_t leaf, uint32_t subleaf, Register reg, int bit) {
    if (leaf != lastLeaf || subleaf != lastSubleaf) {
      if (!__get_cpuid_count(leaf, subleaf, &values[EAX], &values[EBX],
                             &values[ECX], &values[EDX]))
        memset(values, 0, sizeof(values));
      lastLeaf = leaf;
      lastSubleaf = subleaf;
    }
    return values[reg] >> bit & 1;
  }

private:
  uint32_t lastLeaf = 0, lastSubleaf = 0;
  unsigned values[4] = {};
};

} // namespace

/// A bit for each entry of `features` that can be used.
static uint64_t detectFeatures() {
  Cpuid cpuid;
  uint32_t saved = 0;
  constexpr int osxsave = 27;
  if (cpuid.test(1, 0, ECX, osxsave))
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");

  static_assert(sizeof(features) / sizeof(Feature) < 64);
  uint64_t usable = 0;
  for (const Feature &feature : features)
    if (cpuid.test(feature.leaf, feature.subleaf, feature.reg, feature.bit) &&
        (saved & feature.state) == feature.state)
      usable |= uint64_t{1} << (&feature - features);
  return usable;
}

bool dlc::runtime::lacksCpuFeature(const char *name) {
  // Threads that race to fill this in all write the same value.
  static uint64_t cache;
  uint64_t usable = __atomic_load_n(&cache, __ATOMIC_RELAXED);
  if (!usable) {
    usable = detectFeatures();
    __atomic_store_n(&cache, usable, __ATOMIC_RELAXED);
  }
  for (const Feature &feature : features)
    if (strcmp(feature.name, name) == 0)
      return !(usable >> (&feature - features) & 1);
  return false;
}
