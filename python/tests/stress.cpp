// Strains a library of stress.dl, which is linked in unless its path is given.
//
//   stress contexts CALLS [LIBRARY]   eight at once, with changing shapes
//   stress reload TIMES LIBRARY
//   stress failures 0                 each allocation and thread in turn
//
// ON_GPU says that it runs on the stand-in for the driver, which is slow.

#include "dlc/Runtime/Functions.h"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#define REQUIRE(condition)                                                     \
  ((condition)                                                                 \
       ? (void)0                                                               \
       : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _Exit(1)))

static dlc::Functions api;

#ifndef ON_GPU
#define ON_GPU false
#endif

static void *open(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  REQUIRE(library && api.find(library, path ? "stress" : "dlc_model").empty());
  return library;
}

/// The kilobytes that are mapped for data, less those that the heap has free.
static long measureMemory() {
  std::ifstream file("/proc/self/status");
  for (std::string word; file >> word;)
    if (long mapped = 0; word == "VmData:" && file >> mapped)
      return mapped - static_cast<long>(mallinfo2().fordblks / 1024);
  abort();
}

namespace {
struct Case {
  explicit Case(unsigned seed) {
    std::mt19937 random(seed);
    // A few are large enough for several threads.
    int64_t rows = 1 + random() % 4, length = 1 + random() % (ON_GPU     ? 2
                                                              : seed % 8 ? 9
                                                                         : 70);
    for (int64_t i = 0; i < rows * length; ++i)
      ids.push_back(random() % 50);
    input = {ids.data(), DLC_INT64, 2, {rows, length}};
    function = seed % 3 ? 0 : api.find_function("unroll");
  }

  dlc_status run(dlc_context *context, std::string &result) const {
    dlc_output output = {};
    REQUIRE(api.select_function(context, function) == DLC_OK);
    dlc_status status = api.run(context, &input, &output);
    if (status == DLC_OK)
      result.assign(static_cast<char *>(output.data), output.bytes);
    return status;
  }

  void check(dlc_context *context) const {
    std::string result;
    REQUIRE(run(context, result) == DLC_OK && result == expected);
  }

  std::vector<int64_t> ids;
  dlc_input input;
  int function;
  std::string expected;
};
} // namespace

static dlc_context *create(int threads, const dlc_executor *pool = nullptr) {
  dlc_options options = {sizeof(options), threads, 0, nullptr, pool};
  char error[256] = "";
  dlc_context *context = api.create_context(&options, error, sizeof(error));
  REQUIRE(context || *error);
  return context;
}

static std::vector<Case> makeCases(unsigned count) {
  std::vector<Case> cases;
  cases.reserve(count);
  dlc_context *context = create(1);
  for (unsigned seed = 0; seed < count; ++seed) {
    Case &each = cases.emplace_back(seed);
    REQUIRE(each.run(context, each.expected) == DLC_OK);
  }
  api.destroy_context(context);
  return cases;
}

static void runContexts(long calls) {
  constexpr int count = 8;
  std::vector<Case> cases = makeCases(ON_GPU ? 6 : 96);
  dlc_executor *pool = api.create_pool(3);
  dlc_context *original = create(2);
  std::vector<long> kilobytes;
  std::barrier meeting(
      count, [&]() noexcept { kilobytes.push_back(measureMemory()); });
  auto work = [&](int number) {
    dlc_context *context = number < 3 ? create(number + 1)
                           : number < 6
                               ? create(0, pool)
                               : api.clone_context(original, nullptr, 0);
    for (const Case &each : cases)
      each.check(context);
    meeting.arrive_and_wait();
    std::mt19937 random(number);
    for (long call = 0; call < calls / count; ++call)
      cases[random() % cases.size()].check(context);
    meeting.arrive_and_wait();
    api.destroy_context(context);
  };
  {
    std::jthread threads[count];
    for (int number = 0; number < count; ++number)
      threads[number] = std::jthread(work, number);
  }
  api.destroy_context(original);
  api.destroy_pool(pool);
  printf("grew by %ld KB\n", kilobytes[1] - kilobytes[0]);
}

static void reload(long times, const char *path) {
  auto countFiles = [] {
    return std::ranges::distance(
        std::filesystem::directory_iterator("/proc/self/fd"));
  };
  long files = countFiles(), kilobytes = 0;
  for (long time = 0; time < times; ++time) {
    void *library = open(path);
    dlc_context *context = create(3);
    for (const Case &each : makeCases(9))
      each.check(context);
    api.destroy_context(context);
    REQUIRE(dlclose(library) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    if (time == 10)
      kilobytes = measureMemory();
  }
  REQUIRE(countFiles() == files);
  printf("grew by %ld KB\n", measureMemory() - kilobytes);
}

//===----------------------------------------------------------------------===//
// Failures
//===----------------------------------------------------------------------===//

/// The request at which this reaches 0 fails.
static std::atomic<long> countdown = -1;
static std::atomic<long> liveBlocks;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the
// linker's names.
extern "C" int __real_pthread_create(pthread_t *, const pthread_attr_t *,
                                     void *(*)(void *), void *);
extern "C" int __wrap_pthread_create(pthread_t *thread,
                                     const pthread_attr_t *attributes,
                                     void *(*start)(void *), void *argument) {
  return countdown-- == 0
             ? EAGAIN
             : __real_pthread_create(thread, attributes, start, argument);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

/// Uses each part of the API, and repeats what is refused. Gives the loss.
static double useEverything(const std::vector<Case> &cases) {
  dlc_context *context = create(4);
  if (!context)
    context = create(4);
  auto insist = [&](const std::function<dlc_status()> &call) {
    dlc_status status = call();
    REQUIRE(status == DLC_OK ||
            (status == DLC_OUT_OF_RESOURCES && *api.error_message(context) &&
             call() == DLC_OK));
  };
  auto runAll = [&] {
    for (const Case &each : cases) {
      std::string result;
      insist([&] { return each.run(context, result); });
      REQUIRE(result == each.expected);
    }
  };
  api.start_profile(context);
  runAll();
  size_t launches = 0;
  api.stop_profile(context, &launches);

  insist([&] { return api.save_state(context, "state.safetensors"); });
  int64_t labels[4] = {};
  dlc_input inputs[] = {cases[0].input,
                        {labels, DLC_INT64, 1, {cases[0].input.shape[0]}}};
  double loss = 0;
  insist([&] { return api.step(context, inputs, 0.01, &loss); });
  insist([&] { return api.evaluate(context, inputs, nullptr, &loss); });
  insist([&] { return api.restore_state(context, "state.safetensors"); });

  if (dlc_context *clone = api.clone_context(context, nullptr, 0))
    api.destroy_context(std::exchange(context, clone));
  runAll();
  api.destroy_context(context);
  if (dlc_executor *pool = api.create_pool(3)) {
    if ((context = create(0, pool)))
      runAll();
    api.destroy_context(context);
    api.destroy_pool(pool);
  }
  return loss;
}

static void failInTurn() {
  dlc_allocator allocator = {
      [](void *, size_t bytes, size_t alignment) -> void * {
        void *memory = nullptr;
        liveBlocks += countdown-- != 0 &&
                      !posix_memalign(
                          &memory, std::max(alignment, sizeof(void *)), bytes);
        return memory;
      },
      [](void *, void *memory) {
        --liveBlocks;
        free(memory);
      }};
  REQUIRE(api.set_allocator(&allocator) == DLC_OK);
  void *driver = ON_GPU ? dlopen("libcuda.so.1", RTLD_NOW) : nullptr;
  auto countDeviceBytes = [&] {
    return reinterpret_cast<size_t (*)()>(
        dlsym(driver, "dlc_standin_count_bytes"))();
  };
  if (driver)
    reinterpret_cast<void (*)(bool (*)())>(dlsym(driver, "dlc_standin_ration"))(
        [] { return countdown-- == 0; });
  std::vector<Case> cases = makeCases(ON_GPU ? 2 : 9);
  double loss = useEverything(cases);
  long requests = 0;
  do {
    countdown = requests++;
    REQUIRE(useEverything(cases) == loss);
    REQUIRE(liveBlocks == 0 && (!driver || countDeviceBytes() == 0));
  } while (countdown < 0);
  printf("survived %ld failures\n", requests - 1);
}

int main(int argc, char **argv) {
  REQUIRE(argc >= 3);
  long count = strtol(argv[2], nullptr, 10);
  if (strcmp(argv[1], "reload") == 0) {
    reload(count, argv[3]);
    return 0;
  }
  open(argv[3]);
  if (strcmp(argv[1], "contexts") == 0)
    runContexts(count);
  else
    failInTurn();
}
