// The functions that the compiled program calls on any target.

#include "Context.h"
#include "OS/System.h"
#include "dlc/Runtime/ElementTypes.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <algorithm>

using namespace dlc;
using namespace dlc::runtime;

int64_t dlc_rt_function(DlcCall *call) { return call->function; }

int64_t dlc_rt_variant(DlcCall *call) { return call->variant; }

int64_t *dlc_rt_frame(DlcCall *call) { return call->frame.begin(); }

int64_t dlc_rt_input_dim(DlcCall *call, int64_t input, int64_t axis) {
  return call->inputs[input].shape[axis];
}

int64_t dlc_rt_state_layout(DlcCall *call, int64_t field) {
  const DlcStateLayout &layout = call->layout;
  return field == 0   ? layout.capacity
         : field == 1 ? reinterpret_cast<intptr_t>(layout.rows)
                      : layout.skippedLogits;
}

int64_t dlc_rt_call_number(DlcCall *call) { return call->runs; }

int64_t dlc_rt_random_key(DlcCall *call) {
  if (!call->proceeds())
    return 0;
  if (RandomSeries *series = call->random.get())
    return static_cast<int64_t>(series->nextKey++);
  // For each call, or else the children of a fork would all draw the same.
  int64_t key = 0;
  if (!os::drawEntropy(key))
    call->fail(DLC_OUT_OF_RESOURCES, "the system gives no random numbers");
  return key;
}

int64_t dlc_rt_proceeds(DlcCall *call) {
  call->noteWork(0);
  return call->proceeds();
}

void DlcCall::askToStop() {
  cyclesSinceAsked = 0;
  // Half a step of training would leave the parameters neither old nor new.
  if (proceeds() && getManifest().variables()->size() == 0 &&
      hooks.should_stop(hooks.user))
    fail(DLC_CHECK_FAILED, "the run was stopped");
}

void DlcCall::addToProfile(int64_t id, int64_t nanoseconds, int64_t flops,
                           int64_t bytes) {
  dlc_launch_time &total = launchTimes[id];
  total.nanoseconds += nanoseconds;
  total.flops += static_cast<double>(flops);
  total.bytes += static_cast<double>(bytes);
  ++total.calls;
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

static const char *getOutputName(const DlcCall *call, size_t index) {
  return call->outputTensors->Get(index)->name()->c_str();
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
               getOutputName(call, output));
  if (call->proceeds() && !(call->sequence && placeState(*call, output)))
    target::reserveOutput(*call, output);
}

bool DlcCall::askForOutput(size_t output) {
  dlc_output &wanted = outputs[output];
  void *memory =
      hooks.allocate_output
          ? hooks.allocate_output(hooks.user, static_cast<int>(output), &wanted)
          : nullptr;
  if (memory) {
    wanted.data = memory;
    wanted.capacity = wanted.bytes;
  }
  return memory;
}

bool DlcCall::checkCapacity(size_t output) {
  const dlc_output &given = outputs[output];
  if (given.capacity < given.bytes)
    return fail(DLC_BUFFER_TOO_SMALL,
                "output '%s' needs %zu bytes, but its capacity is %zu",
                getOutputName(this, output), given.bytes, given.capacity);
  return checkNoOverlap(output, given.data, given.bytes);
}

/// Kernels assume that writing an output changes no input.
bool DlcCall::checkNoOverlap(size_t output, const void *data, size_t bytes) {
  auto begin = reinterpret_cast<uintptr_t>(data);
  for (size_t input = 0; input < inputTensors->size(); ++input) {
    auto other = reinterpret_cast<uintptr_t>(inputs[input].data);
    if (std::max(begin, other) <
        std::min(begin + bytes, other + inputBytes[input]))
      return fail(DLC_INVALID_ARGUMENT,
                  "input '%s' overlaps the memory of output '%s'",
                  inputTensors->Get(input)->name()->c_str(),
                  getOutputName(this, output));
  }
  return true;
}

bool DlcCall::failToReserveOutput(size_t output) {
  return fail(DLC_OUT_OF_RESOURCES,
              "out of memory for the %zu bytes of output '%s'",
              outputs[output].bytes, getOutputName(this, output));
}

//===----------------------------------------------------------------------===//
// Failures
//===----------------------------------------------------------------------===//

void dlc_rt_fail(DlcCall *call, const char *message, int64_t first,
                 int64_t second) {
  if (int length = static_cast<int>(strlen(message));
      length && message[length - 1] == '.')
    call->fail(DLC_CHECK_FAILED, "%.*s", length - 1, message);
  else
    call->fail(DLC_CHECK_FAILED, "%s (%" PRId64 " vs %" PRId64 ")", message,
               first, second);
}

void dlc_rt_fail_check(DlcCall *call, int64_t message, int64_t first,
                       int64_t second) {
  dlc_rt_fail(call, dlc_messages + message - 1, first, second);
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
