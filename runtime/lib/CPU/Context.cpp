// Runs a program on the processor.

#include "Core/Context.h"
#include "OS/System.h"
#include "OS/ThreadPool.h"
#include "dlc/Runtime/HugePages.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <algorithm>

using namespace dlc;
using namespace dlc::runtime;

namespace {
struct Context : dlc_context {
  Context(int threads, const dlc_executor &executor)
      : threads(threads), executor(executor), pool(threads, executor) {}

  int threads;
  dlc_executor executor;
  ThreadPool pool;
  Array<Buffer> arenas;
  Shared<Buffer> state;
};
} // namespace

static Context &getContext(DlcCall *call) {
  return *static_cast<Context *>(call);
}

/// Chooses the first code that the processor can run.
static bool checkProcessor(DlcCall &call) {
  for (const manifest::Processor *faster : *getManifest().faster()) {
    if (std::none_of(faster->features()->begin(), faster->features()->end(),
                     [](const auto *name) {
                       return os::lacksCpuFeature(name->c_str());
                     }))
      return true;
    ++call.variant;
  }
  char lacking[640];
  size_t length = 0;
  for (const flatbuffers::String *feature : *getManifest().features())
    if (length < sizeof(lacking) && os::lacksCpuFeature(feature->c_str()))
      length += snprintf(lacking + length, sizeof(lacking) - length, "%s%s",
                         length ? ", " : "", feature->c_str());
  return length == 0 ||
         call.fail(DLC_INVALID_ARGUMENT,
                   "the model was compiled for %s, and this processor lacks %s",
                   getManifest().cpu()->c_str(), lacking);
}

/// A load whose lanes are all masked does not bring its page in, and is very
/// slow for as long as nothing does. Among large weights, the neighbours see to
/// it.
static void touchWeights(size_t bytes) {
  constexpr size_t pageBytes = 4096;
  for (size_t offset = 0; offset < bytes; offset += pageBytes)
    (void)static_cast<const volatile uint8_t *>(dlc_weights)[offset];
}

dlc_context *target::createContext(const dlc_options &options,
                                   const dlc_context *original) {
  const auto *first = static_cast<const Context *>(original);
  dlc_executor executor = first              ? first->executor
                          : options.executor ? *options.executor
                                             : dlc_executor{};
  int threads = first              ? first->threads
                : options.executor ? executor.threads
                : options.threads  ? options.threads
                                   : os::countUsableCores();
  bool isInRange = threads > 0 && threads <= ThreadPool::maxThreads;
  auto *context = create<Context>(isInRange ? threads : 1, executor);
  if (!context || !checkProcessor(*context))
    return context;
  if (!isInRange)
    context->fail(DLC_INVALID_ARGUMENT, "threads must be from 0 to %d, not %d",
                  ThreadPool::maxThreads, threads);
  if (options.executor && !executor.parallel_for)
    context->fail(DLC_INVALID_ARGUMENT, "the executor has no parallel_for");
  if (options.device != 0)
    context->fail(DLC_INVALID_ARGUMENT,
                  "the model was compiled for the processor, and has no use "
                  "for device %d",
                  options.device);

  const manifest::Manifest &manifest = getManifest();
  if (manifest.weight_bytes() >= leastWeightsForHugePages)
    os::adviseWeights(dlc_weights, manifest.weight_bytes());
  else
    touchWeights(manifest.weight_bytes());
  if (!context->arenas.allocate(dlc_arena_count) ||
      !context->state.hold(first ? &first->state : nullptr) ||
      !context->state->reserve(manifest.state_bytes()))
    context->fail(DLC_OUT_OF_RESOURCES, "out of memory for a context");
  return context;
}

void target::destroyContext(dlc_context *context) {
  destroy(&getContext(context));
}

void target::run(DlcCall &call, void (*program)(DlcCall *)) {
  program(&call);
  getContext(&call).pool.rest();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

const void *dlc_rt_weights(DlcCall *) { return dlc_weights; }

void *dlc_rt_state(DlcCall *call) { return getContext(call).state->data(); }

bool target::readState(DlcCall &call, size_t offset, void *data, size_t bytes) {
  return memcpy(data, getContext(&call).state->data() + offset, bytes);
}

bool target::writeState(DlcCall &call, size_t offset, const void *data,
                        size_t bytes) {
  char *place = getContext(&call).state->data() + offset;
  return data ? memcpy(place, data, bytes) : memset(place, 0, bytes);
}

const void *dlc_rt_input(DlcCall *call, int64_t input) {
  return call->inputs[input].data;
}

void target::reserveOutput(DlcCall &call, size_t index) {
  call.reserveOutput(index, call.ownedOutputs[index]);
}

void *dlc_rt_output(DlcCall *call, int64_t output) {
  return call->outputs[output].data;
}

int64_t dlc_rt_read(DlcCall *call, const int64_t *element) {
  int64_t value = 0;
  // It may be in the caller's memory, and so not aligned.
  if (call->proceeds())
    __builtin_memcpy(&value, element, sizeof(value));
  return value;
}

static void *reserveArena(DlcCall *call, int64_t number, int64_t bytes,
                          bool keepsContents) {
  Buffer &arena = getContext(call).arenas[number];
  if (call->proceeds() && (bytes < 0 || !arena.reserve(bytes, keepsContents)))
    call->fail(DLC_OUT_OF_RESOURCES,
               "out of memory for %" PRIu64 " bytes of intermediate results",
               static_cast<uint64_t>(bytes));
  return arena.data();
}

void *dlc_rt_reserve(DlcCall *call, int64_t arena, int64_t bytes) {
  return reserveArena(call, arena, bytes, false);
}

void *dlc_rt_grow(DlcCall *call, int64_t arena, int64_t bytes) {
  return reserveArena(call, arena, bytes, true);
}

static constexpr char noThreads[] = "cannot start the context's threads";

void dlc_rt_reserve_launch(DlcCall *call, int64_t bytes, int64_t tasks,
                           int64_t cycles) {
  ThreadPool &pool = getContext(call).pool;
  if (call->proceeds() && bytes != 0 && !pool.reserveScratch(bytes))
    call->fail(DLC_OUT_OF_RESOURCES,
               "out of memory for %" PRIu64 " bytes of scratch in each thread",
               static_cast<uint64_t>(bytes));
  if (call->proceeds() && !pool.reserveThreads(tasks, cycles))
    call->fail(DLC_OUT_OF_RESOURCES, noThreads);
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void dlc_rt_launch(DlcCall *call, const void *kernel, const void *arguments,
                   int64_t tasks, int64_t cycles, int64_t id, int64_t flops,
                   int64_t bytes) {
  call->noteWork(cycles);
  if (!call->proceeds())
    return;
  auto launch = [&] {
    auto function = reinterpret_cast<DlcKernel>(const_cast<void *>(kernel));
    if (!getContext(call).pool.run(function, arguments, tasks, cycles))
      call->fail(DLC_OUT_OF_RESOURCES, noThreads);
  };
  if (!call->profiling) [[likely]]
    return launch();
  int64_t start = os::readNanoseconds();
  launch();
  call->addToProfile(id, os::readNanoseconds() - start, flops, bytes);
}
