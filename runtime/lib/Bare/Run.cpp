// The whole runtime of a board with no operating system. All sizes are static,
// so the compiler has laid out the arena: the frame, the scratch, and then each
// of the program's own arenas, whose number it has replaced by its offset.

#include "dlc/Runtime/BareAPI.h"
#include "dlc/Runtime/ProgramABI.h"

struct DlcCall {
  int64_t *arena;
  const void *const *inputs;
  void *const *outputs;
  const char *failure;
};

const char *dlc_model_run(void *arena, const void *const *inputs,
                          void *const *outputs) {
  DlcCall call = {static_cast<int64_t *>(arena), inputs, outputs, nullptr};
  dlc_program(&call);
  return call.failure;
}

int64_t dlc_rt_function(DlcCall *) { return 0; }
int64_t *dlc_rt_frame(DlcCall *call) { return call->arena; }
const void *dlc_rt_weights(DlcCall *) { return dlc_weights; }
void *dlc_rt_state(DlcCall *) { return nullptr; }
const void *dlc_rt_input(DlcCall *call, int64_t input) {
  return call->inputs[input];
}
void *dlc_rt_output(DlcCall *call, int64_t output) {
  return call->outputs[output];
}
int64_t dlc_rt_call_number(DlcCall *) { return 0; }
int64_t dlc_rt_proceeds(DlcCall *call) { return !call->failure; }
void dlc_rt_declare_output(DlcCall *, int64_t, const int64_t *) {}
void dlc_rt_reserve_launch(DlcCall *, int64_t, int64_t, int64_t) {}

int64_t dlc_rt_state_layout(DlcCall *, int64_t field) {
  static constexpr int64_t noRowOffset = 0;
  return field == 1
             ? static_cast<int64_t>(reinterpret_cast<uintptr_t>(&noRowOffset))
             : 0;
}

int64_t dlc_rt_read(DlcCall *call, const int64_t *element) {
  return call->failure ? 0 : *element;
}

void *dlc_rt_reserve(DlcCall *call, int64_t arena, int64_t) {
  return reinterpret_cast<char *>(call->arena) + arena;
}

void dlc_rt_launch(DlcCall *call, const void *kernel, const void *arguments,
                   int64_t tasks, int64_t, int64_t, int64_t, int64_t) {
  int64_t memo = 0;
  if (!call->failure && tasks > 0)
    reinterpret_cast<DlcKernel>(const_cast<void *>(kernel))(
        arguments, 0, tasks, call->arena + dlc_frame_words, &memo);
}

void dlc_rt_fail(DlcCall *call, const char *message, int64_t, int64_t) {
  if (!call->failure)
    call->failure = message;
}

void dlc_rt_fail_check(DlcCall *call, int64_t message, int64_t first,
                       int64_t second) {
  dlc_rt_fail(call, dlc_messages + message - 1, first, second);
}
