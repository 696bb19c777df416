// ThreadPool.h explains the scheme.

#include "ThreadPool.h"

#include <algorithm>
#include <bit>

using namespace dlc::runtime;
using enum std::memory_order;

/// The least work that repays the help of one more thread.
static constexpr int64_t cyclesPerThread = 6000;
/// The least work that repays an atomic operation and a call of the kernel.
static constexpr int64_t cyclesPerUnit = 2500;

/// How long a worker with nothing to do spins, during a call and after it.
static constexpr int64_t busySpinNanoseconds = 5'000'000;
static constexpr int64_t idleSpinNanoseconds = 200'000;
/// A spinning thread regularly offers its core, in case there are too few.
static constexpr unsigned spinsPerYield = 512;

/// Waking a thread is a system call, so sleepers wake each other in a tree.
static constexpr int wakeFanOut = 4;

namespace {
/// How many units of a share are taken, from each end, in job `job`.
struct Share {
  static constexpr int64_t maxUnits = (1 << 10) - 1;
  static constexpr uint64_t maxJob = (uint64_t{1} << 44) - 1;

  uint64_t front : 10;
  uint64_t back : 10;
  uint64_t job : 44;
};
} // namespace

/// Where part `index` starts when `total` is cut into `parts` even parts.
static int64_t partStart(int64_t total, int64_t parts, int64_t index) {
  return total / parts * index + total % parts * index / parts;
}

/// A stolen chunk's data moves to another cache, and back in the next kernel,
/// which then is uneven too. So an owner that is nearly through may finish.
static void waitBeforeStealing(int64_t start, const auto &isOver) {
  constexpr int64_t maxNanoseconds = 10'000;
  int64_t now = os::readNanoseconds();
  int64_t end = now + std::min((now - start) / 2, maxNanoseconds);
  while (!isOver() && os::readNanoseconds() < end)
    os::relaxCpu();
}

//===----------------------------------------------------------------------===//
// The caller
//===----------------------------------------------------------------------===//

static int64_t countThreads(int64_t size, int64_t tasks, int64_t cycles) {
  return std::min({size, tasks, cycles / cyclesPerThread});
}

bool ThreadPool::reserveThreads(int64_t tasks, int64_t cycles) {
  if (countThreads(size, tasks, cycles) <= 1 || busy.load(relaxed))
    return true;
  bool isWornOut = jobs > Share::maxJob / 2;
  // A forked child has none of its parent's threads, and starts its own.
  if (executor.parallel_for) {
    if (isWornOut || threads.size() == 0) {
      if (!threads.allocate(size))
        return false;
      jobs = 0;
    }
  } else if ((isWornOut || process != os::getProcessId()) && !start()) {
    return false;
  }
  busy.store(true, relaxed);
  return true;
}

bool ThreadPool::run(DlcKernel kernel, const void *arguments, int64_t tasks,
                     int64_t cycles) {
  if (!reserveThreads(tasks, cycles))
    return false;
  int64_t count = countThreads(size, tasks, cycles);
  int64_t memo = 0;
  if (count <= 1) {
    if (tasks > 0)
      kernel(arguments, 0, tasks, scratch.data(), &memo);
    return true;
  }

  int64_t units = std::min({(tasks + count - 1) / count,
                            cycles / count / cyclesPerUnit, Share::maxUnits});
  Job job = {kernel,
             arguments,
             tasks,
             scratch.data(),
             scratchStride,
             static_cast<int32_t>(count),
             static_cast<int32_t>(units)};
  if (executor.parallel_for) {
    delegate(job);
    return true;
  }

  publish(job);
  wakeHelpersOf(0, job.threads);

  delegated += tasks;
  auto isDone = [&] { return finished.load(acquire) == delegated; };
  int64_t start = os::readNanoseconds();
  for (int owner = 0; owner < job.threads && (owner == 0 || !isDone());
       ++owner) {
    while (int64_t ran = runChunk(job, jobs, 0, owner, memo))
      delegated -= ran;
    if (owner == 0)
      waitBeforeStealing(start, isDone);
  }
  for (unsigned spins = 1; !isDone(); ++spins) {
    os::relaxCpu();
    if (spins % spinsPerYield == 0)
      os::yieldCpu();
  }
  return true;
}

void ThreadPool::delegate(const Job &job) {
  ++jobs;
  published = job;
  auto work = [](void *pool, int32_t thread) {
    auto &self = *static_cast<ThreadPool *>(pool);
    const Job &job = self.published;
    int64_t memo = 0;
    for (int step = 0; step < job.threads; ++step)
      while (self.runChunk(job, self.jobs, thread,
                           (thread + step) % job.threads, memo))
        continue;
  };
  executor.parallel_for(executor.user, job.threads, work, this);
}

bool ThreadPool::reserveScratch(uint64_t bytes) {
  if (bytes > static_cast<uint64_t>(PTRDIFF_MAX / 2 / size))
    return false;
  size_t stride =
      std::max(scratchStride, roundUp(bytes + Buffer::spareBytes, isolated));
  bool isReserved = scratch.reserve(stride * size);
  scratchStride = isReserved ? stride : 0;
  return isReserved;
}

/// Copies a job field by field, since a late worker may read while the caller
/// writes. `jobNumber` tells that worker to discard its copy, as in a seqlock.
template <typename Job>
static void copyRacily(const Job &from, Job &to) {
  auto copy = [&](auto field) {
    __atomic_store_n(&(to.*field),
                     __atomic_load_n(&(from.*field), __ATOMIC_ACQUIRE),
                     __ATOMIC_RELEASE);
  };
  copy(&Job::kernel);
  copy(&Job::arguments);
  copy(&Job::tasks);
  copy(&Job::scratch);
  copy(&Job::scratchStride);
  copy(&Job::threads);
  copy(&Job::units);
}

void ThreadPool::publish(const Job &job) {
  jobNumber.store(beingWritten, relaxed);
  copyRacily(job, published);
  jobNumber.store(++jobs);
}

bool ThreadPool::readJob(uint64_t number, Job &job) const {
  copyRacily(published, job);
  return jobNumber.load(relaxed) == number;
}

//===----------------------------------------------------------------------===//
// Every thread
//===----------------------------------------------------------------------===//

/// Runs one chunk of `owner`'s share and returns how many tasks that was: none
/// if the share is used up, as it always is once the job is over.
int64_t ThreadPool::runChunk(const Job &job, uint64_t number, int thread,
                             int owner, int64_t &memo) {
  int64_t start = partStart(job.tasks, job.threads, owner);
  int64_t tasks = partStart(job.tasks, job.threads, owner + 1) - start;
  int64_t units = std::min<int64_t>(job.units, tasks);

  std::atomic<uint64_t> &packed = threads[owner].share;
  uint64_t before = packed.load(relaxed);
  Share share;
  int64_t first, taken;
  do {
    share = std::bit_cast<Share>(before);
    if (share.job < number)
      share = {0, 0, number};
    int64_t left = units - share.front - share.back;
    if (share.job > number || left == 0)
      return 0;
    taken = (left + 1) / 2;
    if (thread == owner) {
      first = share.front;
      share.front += taken;
    } else {
      share.back += taken;
      first = units - share.back;
    }
  } while (!packed.compare_exchange_weak(before, std::bit_cast<uint64_t>(share),
                                         relaxed));

  int64_t begin = start + partStart(tasks, units, first);
  int64_t end = start + partStart(tasks, units, first + taken);
  job.kernel(job.arguments, begin, end,
             job.scratch + job.scratchStride * thread, &memo);
  return end - begin;
}

/// Wakes the children of `thread` in the tree of the first `count` threads.
void ThreadPool::wakeHelpersOf(int thread, int count) {
  int first = thread * wakeFanOut + 1;
  for (int child = first; child < std::min(first + wakeFanOut, count);
       ++child) {
    std::atomic<uint32_t> &asleep = threads[child].asleep;
    if (asleep.load() && asleep.exchange(0))
      os::wake(threads[child]);
  }
}

//===----------------------------------------------------------------------===//
// Workers
//===----------------------------------------------------------------------===//

void ThreadPool::work(int thread) {
  int64_t idleSince = os::readNanoseconds();
  uint64_t number = beingWritten;
  while ((number = awaitJob(thread, number, idleSince)) != stopping) {
    Job job;
    if (!readJob(number, job) || thread >= job.threads)
      continue;
    wakeHelpersOf(thread, job.threads);
    int64_t memo = 0, start = os::readNanoseconds();
    for (int step = 0; step < job.threads; ++step) {
      int64_t total = 0;
      int owner = (thread + step) % job.threads;
      while (int64_t ran = runChunk(job, number, thread, owner, memo))
        total += ran;
      if (total)
        finished.fetch_add(total, release);
      auto isOver = [&] { return jobNumber.load(relaxed) != number; };
      if (step == 0)
        waitBeforeStealing(start, isOver);
      if (isOver())
        break;
    }
    idleSince = os::readNanoseconds();
  }
}

/// Spins, and then sleeps, until there is a job other than `seen`.
uint64_t ThreadPool::awaitJob(int thread, uint64_t seen, int64_t idleSince) {
  auto isNew = [&](uint64_t number) {
    return number != seen && number != beingWritten;
  };
  for (unsigned spins = 1;; ++spins) {
    if (uint64_t number = jobNumber.load(acquire); isNew(number))
      return number;
    os::relaxCpu();
    if (spins % spinsPerYield != 0)
      continue;
    if (os::readNanoseconds() - idleSince <
        (busy.load(relaxed) ? busySpinNanoseconds : idleSpinNanoseconds)) {
      os::yieldCpu();
      continue;
    }
    std::atomic<uint32_t> &asleep = threads[thread].asleep;
    asleep.store(1);
    if (!isNew(jobNumber.load()))
      os::sleep(threads[thread]);
    asleep.store(0, relaxed);
  }
}

//===----------------------------------------------------------------------===//
// Starting and stopping
//===----------------------------------------------------------------------===//

bool ThreadPool::start() {
  stop();
  if (!threads.allocate(size))
    return false;
  process = os::getProcessId();
  jobNumber = beingWritten;
  finished = delegated = jobs = 0;

  for (; startedWorkers < size - 1; ++startedWorkers) {
    Thread &worker = threads[startedWorkers + 1];
    worker.pool = this;
    worker.work = [](os::Thread &started) {
      auto &self = static_cast<Thread &>(started);
      self.pool->work(static_cast<int>(&self - self.pool->threads.begin()));
    };
    if (!os::start(worker))
      break;
  }
  if (startedWorkers == size - 1)
    return true;
  stop();
  return false;
}

void ThreadPool::stop() {
  if (startedWorkers && process == os::getProcessId()) {
    jobNumber.store(stopping);
    for (int thread = 0; thread < startedWorkers; ++thread)
      wakeHelpersOf(thread, startedWorkers + 1);
    for (int thread = 1; thread <= startedWorkers; ++thread)
      os::join(threads[thread]);
  }
  startedWorkers = 0;
  process = 0;
}
