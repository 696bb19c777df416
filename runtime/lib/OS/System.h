// All that the runtime asks of an operating system. Beyond this it needs only
// the functions of string.h, and snprintf.

#ifndef DLC_RUNTIME_OS_SYSTEM_H
#define DLC_RUNTIME_OS_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

#include <atomic>

namespace dlc::runtime::os {

/// Whether the processor or the kernel lacks the feature that LLVM calls
/// `name`. Features that generated code has no use for are never lacking.
bool lacksCpuFeature(const char *name);

/// How many physical cores this process may keep busy.
int countUsableCores();

int64_t readNanoseconds();
[[nodiscard]] bool drawEntropy(int64_t &bits);
void writeToConsole(const char *text);

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// Null on failure. `bytes` is a multiple of `alignment`, which is at most 128.
void *allocate(size_t bytes, size_t alignment);
void release(void *memory, size_t bytes);
/// What a request for `bytes` takes anyway.
size_t getUsableSize(size_t bytes);
/// Says that kernels are about to read all of these.
void adviseWeights(const void *weights, size_t bytes);

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

struct Thread {
  /// The thread sets this before it sleeps, and its waker clears it.
  std::atomic<uint32_t> asleep;
  void (*work)(Thread &self);
  /// For the system's own objects.
  uintptr_t handle;
  alignas(16) char lock[64], condition[64];
};

[[nodiscard]] bool start(Thread &thread);
void join(Thread &thread);
/// Returns once `asleep` is clear, or earlier.
void sleep(Thread &self);
void wake(Thread &thread);
void yieldCpu();
/// Not 0, and another after a fork.
int64_t getProcessId();

/// One step of a spin wait.
inline void relaxCpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __builtin_arm_isb(/*full system=*/15);
#endif
}

//===----------------------------------------------------------------------===//
// Files. Paths are in UTF-8, or on Unix any bytes.
//===----------------------------------------------------------------------===//

inline constexpr size_t maxPathBytes = 4096;

/// Null, or why something failed.
using Cause = const char *;
inline constexpr char outOfMemory[] = "Cannot allocate memory";

struct MappedFile {
  const char *data = nullptr;
  size_t size = 0;
};
/// An empty file is not mapped.
[[nodiscard]] Cause map(const char *path, MappedFile &file);
void unmap(const MappedFile &file);

/// Writes a file that `fill` has written whole, or leaves `path` as it is.
using File = intptr_t;
[[nodiscard]] Cause replaceFile(const char *path, Cause (*fill)(File, void *),
                                void *user);
[[nodiscard]] Cause write(File file, const char *bytes, size_t count);

/// The library or program that holds this code; empty if it is not known.
void findOwnFile(char (&path)[maxPathBytes]);

} // namespace dlc::runtime::os

#endif // DLC_RUNTIME_OS_SYSTEM_H
