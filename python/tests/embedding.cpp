// Uses the library at argv[1], which multiplies two matrices, through Model.h,
// with an allocator and threads of its own.

#include <dlc/Model.h>

#include <atomic>
#include <iostream>
#include <thread>

#define EXPECT(condition)                                                      \
  if (!(condition))                                                            \
  throw std::logic_error(#condition)

static std::atomic<int> liveBlocks, loops;

static void *allocate(void *, size_t bytes, size_t alignment) {
  ++liveBlocks;
  return aligned_alloc(alignment, bytes);
}

static void release(void *, void *memory) {
  --liveBlocks;
  free(memory);
}

static void parallelFor(void *, int32_t count, void (*work)(void *, int32_t),
                        void *job) {
  ++loops;
  std::vector<std::jthread> threads;
  while (count-- > 0)
    threads.emplace_back(work, job, count);
}

static size_t countThreads() {
  return std::ranges::distance(
      std::filesystem::directory_iterator("/proc/self/task"));
}

static void multiply(dlc::Context &context) {
  std::vector<float> a(300 * 256, 2), b(256 * 256, 3);
  const dlc::Output &c = context.run({{a, {300, 256}}, {b, {256, 256}}})[0];
  EXPECT(c.sizes()[0] == 300 &&
         std::ranges::count(c.as<float>(), 1536) == 300 * 256);
}

static bool throws(auto action, std::string_view message) try {
  action();
  return false;
} catch (const dlc::Error &error) {
  return std::string_view(error.what()).find(message) != std::string_view::npos;
}

int main(int, char **argv) {
  dlc::Model model = dlc::Model::load(argv[1]);
  EXPECT(model.inputs().size() == 2 &&
         model.outputs()[0].name == std::string("c"));
  EXPECT(throws([] { dlc::Model::load("/lib/x86_64-linux-gnu/libm.so.6"); },
                "not a library"));
  dlc_allocator allocator = {allocate, release, nullptr};
  EXPECT(model.functions.set_allocator(&allocator) == DLC_OK);
  {
    dlc::Context alone(model, {.threads = 1});
    multiply(alone);
    EXPECT(liveBlocks > 0 && countThreads() == 1);
    EXPECT(model.functions.set_allocator(nullptr) == DLC_INVALID_ARGUMENT);
    std::vector<int64_t> whole(256 * 256);
    EXPECT(
        throws([&] { alone.run({{whole, {256, 256}}, {whole, {256, 256}}}); },
               "has type int64"));
    EXPECT(throws([&] { alone.run({{whole, {3}}}); }, "does not fit"));
    EXPECT(throws([&] { alone.run({}); }, "number of inputs"));

    std::shared_ptr pool = model.makePool(3);
    dlc::Context first(model, {.executor = pool.get()}), second = first.clone();
    multiply(first);
    multiply(second);
    EXPECT(countThreads() == 3);

    dlc_executor own = {parallelFor, nullptr, 5};
    dlc::Context delegating(model, {.executor = &own});
    multiply(delegating);
    EXPECT(loops > 0);
  }
  EXPECT(liveBlocks == 0);
  std::cout << "all is well\n";
}
