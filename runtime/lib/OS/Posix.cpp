// macOS, iOS and Android on 64-bit Arm. Building dlc takes no SDK of theirs, so
// what their C libraries document is declared here.

#include "System.h"
#include "dlc/Runtime/ProgramABI.h"

#include <stdio.h>
#include <string.h>

#include <algorithm>
#include <bit>

using namespace dlc::runtime;

struct Time {
  int64_t seconds, nanoseconds;
};
struct LoadedSymbol {
  const char *file;
  void *base, *name, *address;
};

extern "C" {
void arc4random_buf(void *, size_t);
int clock_gettime(int, Time *);
int close(int);
int dladdr(const void *, LoadedSymbol *);
void free(void *);
int fsync(int);
int getpid();
int64_t lseek(int, int64_t, int);
int mkstemp(char *);
void *mmap(void *, size_t, int, int, int, int64_t);
int munmap(void *, size_t);
int open(const char *, int, ...);
int posix_memalign(void **, size_t, size_t);
int pthread_cond_destroy(void *);
int pthread_cond_init(void *, const void *);
int pthread_cond_signal(void *);
int pthread_cond_wait(void *, void *);
int pthread_create(uintptr_t *, const void *, void *(*)(void *), void *);
int pthread_join(uintptr_t, void **);
int pthread_mutex_destroy(void *);
int pthread_mutex_init(void *, const void *);
int pthread_mutex_lock(void *);
int pthread_mutex_unlock(void *);
int rename(const char *, const char *);
int sched_yield();
char *strerror(int);
int unlink(const char *);
ptrdiff_t write(int, const void *, size_t);
#ifdef __APPLE__
int *locateErrno() __asm__("___error");
int sysctlbyname(const char *, void *, size_t *, void *, size_t);
#else
int *locateErrno() __asm__("__errno");
int sched_getaffinity(int, size_t, uint64_t *);
#endif
}

static constexpr int interrupted = 4, noMemory = 12, seekEnd = 2,
                     protectRead = 1, mapPrivate = 2;

#ifdef __APPLE__
static constexpr int monotonicClock = 6, closeOnExec = 0x1000000;

/// 0 if the system does not know the name.
static int ask(const char *name) {
  int value = 0;
  size_t size = sizeof(value);
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

bool os::lacksCpuFeature(const char *name) {
  return !ask(strcmp(name, "dotprod") == 0 ? "hw.optional.arm.FEAT_DotProd"
              : strcmp(name, "i8mm") == 0  ? "hw.optional.arm.FEAT_I8MM"
                                           : "hw.optional.arm.FEAT_BF16");
}

/// The efficiency cores would hold up the others.
int os::countUsableCores() {
  int fast = ask("hw.perflevel0.physicalcpu");
  return fast ? fast : std::max(ask("hw.physicalcpu"), 1);
}
#else
static constexpr int monotonicClock = 1, closeOnExec = 0x80000;

int os::countUsableCores() {
  uint64_t mask[16] = {};
  sched_getaffinity(0, sizeof(mask), mask);
  return std::max(std::popcount(mask[0]), 1);
}
#endif

int64_t os::readNanoseconds() {
  Time now;
  clock_gettime(monotonicClock, &now);
  return now.seconds * 1'000'000'000 + now.nanoseconds;
}

bool os::drawEntropy(int64_t &bits) {
  arc4random_buf(&bits, sizeof(bits));
  return true;
}

void os::writeToConsole(const char *text) {
  (void)write(2, text, strlen(text));
}

void *os::allocate(size_t bytes, size_t alignment) {
  void *memory;
  return posix_memalign(&memory, std::max(alignment, sizeof(void *)), bytes) ==
                 0
             ? memory
             : nullptr;
}

void os::release(void *memory, size_t) { free(memory); }

size_t os::getUsableSize(size_t bytes) { return bytes; }

void os::adviseWeights(const void *, size_t) {}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

bool os::start(Thread &thread) {
  auto enter = [](void *argument) -> void * {
    auto &self = *static_cast<Thread *>(argument);
    self.work(self);
    return nullptr;
  };
  return pthread_mutex_init(thread.lock, nullptr) == 0 &&
         pthread_cond_init(thread.condition, nullptr) == 0 &&
         pthread_create(&thread.handle, nullptr, enter, &thread) == 0;
}

void os::join(Thread &thread) {
  pthread_join(thread.handle, nullptr);
  pthread_cond_destroy(thread.condition);
  pthread_mutex_destroy(thread.lock);
}

void os::sleep(Thread &self) {
  pthread_mutex_lock(self.lock);
  if (self.asleep.load())
    pthread_cond_wait(self.condition, self.lock);
  pthread_mutex_unlock(self.lock);
}

void os::wake(Thread &thread) {
  pthread_mutex_lock(thread.lock);
  pthread_cond_signal(thread.condition);
  pthread_mutex_unlock(thread.lock);
}

void os::yieldCpu() { sched_yield(); }

int64_t os::getProcessId() { return getpid(); }

//===----------------------------------------------------------------------===//
// Files
//===----------------------------------------------------------------------===//

static os::Cause getLastCause() {
  return *locateErrno() == noMemory ? os::outOfMemory
                                    : strerror(*locateErrno());
}

os::Cause os::map(const char *path, MappedFile &mapped) {
  int file = open(path, closeOnExec);
  if (file < 0)
    return getLastCause();
  Cause cause = nullptr;
  if (int64_t length = lseek(file, 0, seekEnd); length > 0) {
    void *data = mmap(nullptr, length, protectRead, mapPrivate, file, 0);
    if (reinterpret_cast<intptr_t>(data) == -1)
      cause = getLastCause();
    else
      mapped = {static_cast<const char *>(data), static_cast<size_t>(length)};
  }
  close(file);
  return cause;
}

void os::unmap(const MappedFile &file) {
  munmap(const_cast<char *>(file.data), file.size);
}

os::Cause os::write(File file, const char *bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    ptrdiff_t written = ::write(static_cast<int>(file), bytes + done,
                                std::min<size_t>(count - done, 1 << 30));
    if (written < 0 && *locateErrno() != interrupted)
      return getLastCause();
    done += std::max<ptrdiff_t>(written, 0);
  }
  return nullptr;
}

os::Cause os::replaceFile(const char *path, Cause (*fill)(File, void *),
                          void *user) {
  char draft[maxPathBytes];
  if (snprintf(draft, sizeof(draft), "%s.XXXXXX", path) >= int{sizeof(draft)})
    return "File name too long";
  int file = mkstemp(draft);
  if (file < 0)
    return getLastCause();
  Cause cause = fill(file, user);
  if (!cause && fsync(file) != 0)
    cause = getLastCause();
  close(file);
  if (!cause && rename(draft, path) != 0)
    cause = getLastCause();
  if (cause)
    unlink(draft);
  return cause;
}

void os::findOwnFile(char (&path)[maxPathBytes]) {
  LoadedSymbol symbol = {};
  dladdr(dlc_manifest, &symbol);
  snprintf(path, maxPathBytes, "%s", symbol.file ? symbol.file : "");
}
