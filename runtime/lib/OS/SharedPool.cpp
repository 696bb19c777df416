// A thread pool as an executor, through which any model can use it.

#include "System.h"
#include "ThreadPool.h"

using namespace dlc::runtime;

namespace {

struct SharedPool : dlc_executor {
  explicit SharedPool(int32_t size)
      : dlc_executor{run, this, size}, pool(size) {}

  static void run(void *user, int32_t count, void (*work)(void *, int32_t),
                  void *job);

  ThreadPool pool;
  std::atomic<bool> isTaken = false;
};

struct Work {
  void (*function)(void *, int32_t);
  void *job;
};

} // namespace

static void runTasks(const void *arguments, int64_t begin, int64_t end, void *,
                     int64_t *) {
  const auto &work = *static_cast<const Work *>(arguments);
  for (int64_t index = begin; index < end; ++index)
    work.function(work.job, static_cast<int32_t>(index));
}

/// A caller that finds the threads busy, or unable to start, works alone.
void SharedPool::run(void *user, int32_t count,
                     void (*function)(void *, int32_t), void *job) {
  auto &self = *static_cast<SharedPool *>(user);
  Work work = {function, job};
  bool isDone = false;
  if (!self.isTaken.exchange(true, std::memory_order_acquire)) {
    isDone = self.pool.run(runTasks, &work, count, /*cycles=*/INT64_MAX);
    self.pool.rest();
    self.isTaken.store(false, std::memory_order_release);
  }
  if (!isDone)
    runTasks(&work, 0, count, nullptr, nullptr);
}

dlc_executor *dlc_model_create_pool(int32_t threads) {
  if (threads < 0 || threads > ThreadPool::maxThreads)
    return nullptr;
  return create<SharedPool>(threads ? threads : os::countUsableCores());
}

void dlc_model_destroy_pool(dlc_executor *pool) {
  if (pool)
    destroy(static_cast<SharedPool *>(pool));
}
