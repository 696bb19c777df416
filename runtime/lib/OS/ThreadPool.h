// A fork-join pool for kernels that take a few microseconds or more.
//
// A job's tasks are cut into one contiguous share for each thread. Thread t
// takes chunks from the front of share t, so that consecutive kernels find
// their data in the same core's cache, and then takes chunks from the back of
// the other shares. A chunk is half of what the share has left:
//
//   share 0 (the caller's)        share 1 (its thread woke late)
//   [ 0 0 0 0 | 0 0 | 0 | 0 ]     [ 1 1 1 1 | 1 | 0 | 0 0 ]
//
// The caller waits for tasks and not for threads, so a worker that is asleep,
// or not scheduled, holds nobody up unless it is in the middle of a chunk.
//
// To fork, the caller writes one cache line, however many threads there are.
// Shares need no resetting, because each says which job it last belonged to.

#ifndef DLC_RUNTIME_OS_THREADPOOL_H
#define DLC_RUNTIME_OS_THREADPOOL_H

#include "Core/Buffer.h"
#include "System.h"
#include "dlc/Runtime/API.h"
#include "dlc/Runtime/ProgramABI.h"

#include <atomic>

namespace dlc::runtime {

class ThreadPool {
public:
  static constexpr int maxThreads = 4096;

  /// `size` counts the caller. No thread starts until a kernel needs one.
  /// With an executor, its threads take the shares, and none ever does.
  explicit ThreadPool(int size, const dlc_executor &executor = {})
      : size(size), executor(executor) {}
  ~ThreadPool() { stop(); }

  /// Gives each thread at least `bytes` of scratch memory, from now on.
  [[nodiscard]] bool reserveScratch(uint64_t bytes);
  /// After this, such a `run` cannot fail.
  [[nodiscard]] bool reserveThreads(int64_t tasks, int64_t cycles);

  /// As `dlc_rt_launch`. Fails, having run nothing, if threads cannot start.
  [[nodiscard]] bool run(DlcKernel kernel, const void *arguments, int64_t tasks,
                         int64_t cycles);

  /// Says that no more kernels are about to come, so workers may soon sleep.
  void rest() {
    if (busy.load(std::memory_order_relaxed))
      busy.store(false, std::memory_order_relaxed);
  }

private:
  /// Processors fetch cache lines in pairs.
  static constexpr size_t isolated = 128;

  struct Job {
    DlcKernel kernel;
    const void *arguments;
    int64_t tasks;
    char *scratch;
    size_t scratchStride;
    int32_t threads;
    /// Into how many units a share is divided; chunks are made of whole units.
    int32_t units;
  };

  struct alignas(isolated) Thread : os::Thread {
    ThreadPool *pool;
    /// A packed `Share`.
    alignas(isolated) std::atomic<uint64_t> share;
  };

  bool start();
  void stop();

  void publish(const Job &job);
  bool readJob(uint64_t number, Job &job) const;
  void wakeHelpersOf(int thread, int count);
  int64_t runChunk(const Job &job, uint64_t number, int thread, int owner,
                   int64_t &memo);

  void delegate(const Job &job);
  void work(int thread);
  uint64_t awaitJob(int thread, uint64_t seen, int64_t idleSince);

  // Written by the caller, and watched by the workers.
  static constexpr uint64_t beingWritten = 0, stopping = ~uint64_t{0};
  alignas(isolated) std::atomic<uint64_t> jobNumber = beingWritten;
  Job published = {};

  /// Tasks that workers have ever finished; watched by the caller.
  alignas(isolated) std::atomic<uint64_t> finished = 0;

  // Seldom written.
  alignas(isolated) std::atomic<bool> busy = false;
  Array<Thread> threads;

  // The caller's own.
  alignas(isolated) const int size;
  const dlc_executor executor;
  int startedWorkers = 0;
  int64_t process = 0;
  uint64_t jobs = 0;
  uint64_t delegated = 0;
  Buffer scratch;
  size_t scratchStride = 0;
};

} // namespace dlc::runtime

#endif // DLC_RUNTIME_OS_THREADPOOL_H
