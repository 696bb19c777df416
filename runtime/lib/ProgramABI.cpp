// The functions that the compiled program calls.

#include "Context.h"
#include "System.h"
#include "dlc/Runtime/ElementTypes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include <algorithm>
#include <numeric>

using namespace dlc;
using namespace dlc::runtime;

const void *dlc_rt_input(DlcCall *call, int64_t input) {
  return call->inputs[input].data;
}

int64_t dlc_rt_input_dim(DlcCall *call, int64_t input, int64_t axis) {
  return call->inputs[input].shape[axis];
}

int64_t dlc_rt_call_number(DlcCall *call) { return call->runs; }

int64_t dlc_rt_proceeds(DlcCall *call) { return call->proceeds(); }

int64_t dlc_rt_read(DlcCall *call, const int64_t *element, int64_t limit) {
  int64_t value = 0;
  // It may be in the caller's memory, and so not aligned.
  if (call->proceeds())
    __builtin_memcpy(&value, element, sizeof(value));
  return std::clamp(value, -limit, limit);
}

void *dlc_rt_output(DlcCall *call, int64_t output) {
  return call->outputs[output].data;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static const char *getOutputName(size_t index) {
  return getManifest().outputs()->Get(index)->name()->c_str();
}

/// Kernels assume that writing an output changes no input.
static bool checkNoOverlap(DlcCall &call, size_t output, const void *data,
                           size_t bytes) {
  auto begin = reinterpret_cast<uintptr_t>(data);
  for (size_t input = 0; input < call.inputBytes.size(); ++input) {
    auto other = reinterpret_cast<uintptr_t>(call.inputs[input].data);
    if (std::max(begin, other) <
        std::min(begin + bytes, other + call.inputBytes[input]))
      return call.fail(DLC_INVALID_ARGUMENT,
                       "input '%s' overlaps the memory of output '%s'",
                       getManifest().inputs()->Get(input)->name()->c_str(),
                       getOutputName(output));
  }
  return true;
}

static bool reserveOutput(DlcCall &call, size_t index) {
  dlc_output &output = call.outputs[index];
  Buffer &owned = call.ownedOutputs[index];
  // The caller may pass back the struct as the last run left it.
  if (output.data && output.data != owned.data()) {
    if (output.capacity < output.bytes)
      return call.fail(DLC_BUFFER_TOO_SMALL,
                       "output '%s' needs %zu bytes, but its capacity is %zu",
                       getOutputName(index), output.bytes, output.capacity);
    return checkNoOverlap(call, index, output.data, output.bytes);
  }

  if (!checkNoOverlap(call, index, owned.data(), owned.size()))
    return false;
  bool reserved = owned.reserve(output.bytes);
  output.data = owned.data();
  return reserved || call.fail(DLC_OUT_OF_RESOURCES,
                               "out of memory for the %zu bytes of output '%s'",
                               output.bytes, getOutputName(index));
}

void dlc_rt_declare_output(DlcCall *call, int64_t output,
                           const int64_t *shape) {
  dlc_output &result = call->outputs[output];
  std::copy_n(shape, result.rank, result.shape);
  int64_t bytes = countTensorBytes(result.type, shape, result.rank);
  result.bytes = std::max<int64_t>(bytes, 0);
  if (bytes < 0)
    call->fail(DLC_CHECK_FAILED,
               "the size of output '%s' is negative or overflows",
               getOutputName(output));
  if (call->proceeds())
    reserveOutput(*call, output);
}

static void *reserveArena(DlcCall &call, Buffer &arena, int64_t bytes,
                          bool keepsContents) {
  if (call.proceeds() && (bytes < 0 || !arena.reserve(bytes, keepsContents)))
    call.fail(DLC_OUT_OF_RESOURCES,
              "out of memory for %" PRIu64 " bytes of intermediate results",
              static_cast<uint64_t>(bytes));
  return arena.data();
}

void *dlc_rt_reserve(DlcCall *call, int64_t arena, int64_t bytes) {
  return reserveArena(*call, call->arenas[arena], bytes, false);
}

void *dlc_rt_grow(DlcCall *call, int64_t arena, int64_t bytes) {
  return reserveArena(*call, call->arenas[arena], bytes, true);
}

void dlc_rt_reserve_scratch(DlcCall *call, int64_t bytes) {
  if (call->proceeds() && !call->pool.reserveScratch(bytes))
    call->fail(DLC_OUT_OF_RESOURCES,
               "out of memory for %" PRIu64 " bytes of scratch in each thread",
               static_cast<uint64_t>(bytes));
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void dlc_rt_launch(DlcCall *call, DlcKernel kernel, const void *arguments,
                   int64_t tasks, int64_t cycles, int64_t id, int64_t flops,
                   int64_t bytes) {
  if (!call->proceeds())
    return;
  auto launch = [&] {
    if (!call->pool.run(kernel, arguments, tasks, cycles))
      call->fail(DLC_OUT_OF_RESOURCES, "cannot start the context's threads");
  };
  if (!call->profiling) [[likely]]
    return launch();

  int64_t start = readNanoseconds();
  launch();
  dlc_launch_time &total = call->launchTimes[id];
  total.nanoseconds += readNanoseconds() - start;
  total.flops += static_cast<double>(flops);
  total.bytes += static_cast<double>(bytes);
  ++total.calls;
}

void dlc_rt_sort(const int64_t *keys, int64_t *order, int64_t size,
                 int64_t count) {
  auto isLess = [=](int64_t i, int64_t j) {
    return keys[i] < keys[j] || (keys[i] == keys[j] && i < j);
  };
  std::iota(order, order + size, int64_t());
  // A heap turns most keys away at one comparison, but sorts slowly.
  if (count < size / 8)
    std::partial_sort(order, order + count, order + size, isLess);
  else
    std::sort(order, order + size, isLess);
}

void dlc_rt_fail(DlcCall *call, const char *message, int64_t first,
                 int64_t second) {
  call->fail(DLC_CHECK_FAILED, "%s (%" PRId64 " vs %" PRId64 ")", message,
             first, second);
}

bool DlcCall::fail(dlc_status cause, const char *format, ...) {
  dlc_status expected = DLC_OK;
  if (hasFailed() || !status.compare_exchange_strong(expected, cause))
    return false;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  return false;
}
