// Linux's memory, threads and clock, through glibc.

#include "OS/System.h"
#include "Core/Buffer.h"
#include "dlc/Runtime/HugePages.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

using namespace dlc;
using namespace dlc::runtime;

int64_t os::readNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

bool os::drawEntropy(int64_t &bits) {
  return getentropy(&bits, sizeof(bits)) == 0;
}

void os::writeToConsole(const char *text) {
  dprintf(STDERR_FILENO, "%s", text);
}

//===----------------------------------------------------------------------===//
// Memory: small blocks come from the heap, and large ones from huge pages.
//===----------------------------------------------------------------------===//

static bool isMapped(size_t bytes) { return bytes >= hugePageBytes / 2; }

size_t os::getUsableSize(size_t bytes) {
  return isMapped(bytes) ? roundUp(bytes, hugePageBytes) : bytes;
}

void *os::allocate(size_t bytes, size_t alignment) {
  if (!isMapped(bytes))
    return aligned_alloc(alignment, bytes);
  bytes = getUsableSize(bytes);
  void *mapping = mmap(nullptr, bytes + hugePageBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  size_t skipped = -reinterpret_cast<uintptr_t>(mapping) % hugePageBytes;
  char *aligned = static_cast<char *>(mapping) + skipped;
  if (skipped)
    munmap(mapping, skipped);
  munmap(aligned + bytes, hugePageBytes - skipped);
  madvise(aligned, bytes, MADV_HUGEPAGE);
  return aligned;
}

void os::release(void *memory, size_t bytes) {
  if (isMapped(bytes))
    munmap(memory, getUsableSize(bytes));
  else
    free(memory);
}

void os::adviseWeights(const void *weights, size_t bytes) {
  madvise(const_cast<void *>(weights), bytes, MADV_HUGEPAGE);
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

bool os::start(Thread &thread) {
  // Signals sent to the process are meant for the application's own threads.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS, SIGPROF})
    sigdelset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  auto enter = [](void *argument) -> void * {
    auto &self = *static_cast<Thread *>(argument);
    self.work(self);
    return nullptr;
  };
  int error = pthread_create(&thread.handle, nullptr, enter, &thread);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return error == 0;
}

void os::join(Thread &thread) { pthread_join(thread.handle, nullptr); }

void os::sleep(Thread &self) {
  syscall(SYS_futex, &self.asleep, FUTEX_WAIT_PRIVATE, 1, nullptr);
}

void os::wake(Thread &thread) {
  syscall(SYS_futex, &thread.asleep, FUTEX_WAKE_PRIVATE, 1, nullptr);
}

void os::yieldCpu() { sched_yield(); }

int64_t os::getProcessId() { return getpid(); }
