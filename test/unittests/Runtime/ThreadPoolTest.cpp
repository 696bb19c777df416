// Tests of the runtime's thread pool.

#include "OS/ThreadPool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <thread>

using dlc::runtime::ThreadPool;
using namespace std::chrono_literals;

static constexpr int64_t manyCycles = 100'000'000;

template <typename Body>
static void launch(ThreadPool &pool, int64_t tasks, int64_t cycles,
                   const Body &body) {
  DlcKernel kernel = [](const void *body, int64_t begin, int64_t end,
                        void *scratch, int64_t *) {
    (*static_cast<const Body *>(body))(begin, end, scratch);
  };
  ASSERT_TRUE(pool.run(kernel, &body, tasks, cycles));
}

/// Returns only if `threads` threads take part. Gives each one's scratch.
static std::set<void *> meet(ThreadPool &pool, int threads) {
  std::mutex mutex;
  std::set<void *> scratches;
  std::atomic<int> arrived = 0;
  launch(pool, threads, manyCycles, [&](int64_t, int64_t, void *scratch) {
    ++arrived;
    while (arrived < threads)
      std::this_thread::yield();
    std::scoped_lock lock(mutex);
    scratches.insert(scratch);
  });
  pool.rest();
  return scratches;
}

TEST(ThreadPool, RunsEveryTaskOnce) {
  std::mt19937 random(0);
  for (int size : {1, 2, 3, 8, 64}) {
    ThreadPool pool(size);
    for (int round = 0; round < 3000; ++round) {
      std::vector<int> runs(random() % (2U << random() % 13));
      launch(pool, std::ssize(runs), int64_t{1} << random() % 30,
             [&](int64_t begin, int64_t end, void *) {
               EXPECT_LT(begin, end);
               for (int64_t task = begin; task < end; ++task)
                 ++runs[task];
             });
      ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs));
      if (round % 100 == 0) {
        pool.rest();
        std::this_thread::sleep_for(random() % 400 * 1us);
      }
    }
  }
}

TEST(ThreadPool, KeepsEachThreadsMemoForOneLaunch) {
  ThreadPool pool(4);
  for (int round = 0; round < 100; ++round) {
    struct Calls {
      std::mutex mutex;
      std::map<void *, int64_t> byScratch;
    } calls;
    DlcKernel kernel = [](const void *arguments, int64_t, int64_t,
                          void *scratch, int64_t *memo) {
      Calls &calls = **static_cast<Calls *const *>(arguments);
      std::scoped_lock lock(calls.mutex);
      EXPECT_EQ((*memo)++, calls.byScratch[scratch]++);
    };
    Calls *arguments = &calls;
    ASSERT_TRUE(pool.reserveScratch(64));
    ASSERT_TRUE(
        pool.run(kernel, static_cast<void *>(&arguments), 1000, manyCycles));
  }
}

TEST(ThreadPool, DividesHugeCountsInFewCalls) {
  ThreadPool pool(4);
  std::atomic<int64_t> tasks = 0, calls = 0;
  launch(pool, INT64_MAX, INT64_MAX, [&](int64_t begin, int64_t end, void *) {
    tasks += end - begin;
    ++calls;
  });
  EXPECT_EQ(tasks, INT64_MAX);
  EXPECT_LE(calls, 40);
}

TEST(ThreadPool, RunsSmallKernelsInOneCall) {
  ThreadPool pool(4);
  int calls = 0;
  launch(pool, 1000, 5000, [&](int64_t, int64_t, void *) { ++calls; });
  EXPECT_EQ(calls, 1);
}

TEST(ThreadPool, OthersFinishTheShareOfASlowThread) {
  ThreadPool pool(2);
  std::atomic<int64_t> left = 100;
  launch(pool, left, manyCycles, [&](int64_t begin, int64_t end, void *) {
    left -= end - begin;
    while (begin == 0 && left > 0)
      std::this_thread::yield();
  });
  EXPECT_EQ(left, 0);
}

TEST(ThreadPool, IdleWorkersSleepAndAllWakeAgain) {
  ThreadPool pool(64);
  ASSERT_TRUE(pool.reserveScratch(100));
  meet(pool, 64);
  std::this_thread::sleep_for(200ms);
  std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);

  std::set<void *> scratches = meet(pool, 64);
  EXPECT_EQ(scratches.size(), 64U);
  for (void *scratch : scratches)
    EXPECT_EQ(reinterpret_cast<uintptr_t>(scratch) % 64, 0U);
}

TEST(ThreadPool, ASmallerRequestTakesNoScratchAway) {
  ThreadPool pool(2);
  ASSERT_TRUE(pool.reserveScratch(10000) && pool.reserveScratch(100));
  std::set<void *> scratches = meet(pool, 2);
  EXPECT_GE(static_cast<char *>(*scratches.rbegin()) -
                static_cast<char *>(*scratches.begin()),
            10000);
}

TEST(ThreadPool, WorksInAForkedChild) {
  std::optional<ThreadPool> used(2), unused(2);
  meet(*used, 2);
  meet(*unused, 2);
  auto child = [&] {
    meet(*used, 2);
    used.reset();
    unused.reset();
    std::_Exit(0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}
