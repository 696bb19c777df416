// Takes the place of all that reads or writes files, where there are none.

#include "Context.h"

using namespace dlc;

static constexpr char message[] = "the platform has no files";

bool runtime::loadParameters(DlcCall &call, const char *) {
  return call.fail(DLC_INVALID_ARGUMENT, message);
}

dlc_status dlc_model_restore_state(dlc_context *context, const char *) {
  context->fail(DLC_INVALID_ARGUMENT, message);
  return DLC_INVALID_ARGUMENT;
}
