// What the runtime asks of the processor and the operating system.

#ifndef DLC_RUNTIME_OS_SYSTEM_H
#define DLC_RUNTIME_OS_SYSTEM_H

#include <stdint.h>
#include <time.h>

namespace dlc::runtime {

/// Whether the processor or the kernel lacks the feature that LLVM calls
/// `name`. Features that generated code has no use for are never lacking.
bool lacksCpuFeature(const char *name);

/// How many threads the affinity mask and the cgroup's quota let run at once.
int countUsableCpus();

/// The whole processors in the tightest CPU quota on this process, at least 1,
/// or INT_MAX if it has none. `root` is the folder that holds proc and sys.
int readCgroupCpuLimit(const char *root);

inline int64_t readNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

/// One step of a spin wait.
inline void relaxCpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

} // namespace dlc::runtime

#endif // DLC_RUNTIME_OS_SYSTEM_H
