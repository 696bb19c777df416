// Asks an x86 processor which instructions it has.

#include "OS/System.h"

#include <cpuid.h>
#include <string.h>

namespace {

enum Register : uint8_t { EAX, EBX, ECX, EDX };

/// The bits of XCR0 by which the kernel says that it saves a set of registers.
enum SavedState : uint32_t { Legacy = 0, YMM = 0x6, ZMM = 0xe6 };

struct Feature {
  char name[20];
  uint32_t leaf;
  uint8_t subleaf;
  Register reg;
  uint8_t bit;
  SavedState state;
};

/// All that the compiler may ask for.
constexpr Feature features[] = {
    {"sse3", 1, 0, ECX, 0, Legacy},     {"ssse3", 1, 0, ECX, 9, Legacy},
    {"fma", 1, 0, ECX, 12, YMM},        {"sse4.1", 1, 0, ECX, 19, Legacy},
    {"sse4.2", 1, 0, ECX, 20, Legacy},  {"avx", 1, 0, ECX, 28, YMM},
    {"f16c", 1, 0, ECX, 29, YMM},       {"bmi", 7, 0, EBX, 3, Legacy},
    {"avx2", 7, 0, EBX, 5, YMM},        {"bmi2", 7, 0, EBX, 8, Legacy},
    {"avx512f", 7, 0, EBX, 16, ZMM},    {"avx512dq", 7, 0, EBX, 17, ZMM},
    {"avx512bw", 7, 0, EBX, 30, ZMM},   {"avx512vl", 7, 0, EBX, 31, ZMM},
    {"avx512vnni", 7, 0, ECX, 11, ZMM}, {"avxvnni", 7, 1, EAX, 4, YMM},
    {"avx512bf16", 7, 1, EAX, 5, ZMM},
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

bool dlc::runtime::os::lacksCpuFeature(const char *name) {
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
  return true;
}
