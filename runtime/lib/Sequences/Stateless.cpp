// What a model without state links in place of the rest of this folder.

#include "Core/Context.h"

using namespace dlc::runtime;

bool dlc::runtime::placeState(DlcCall &, size_t) { return false; }

static dlc_status refuse(dlc_context *context) {
  if (context) {
    context->restart();
    failForNoState(*context);
  }
  return DLC_INVALID_ARGUMENT;
}

dlc_sequence *dlc_model_create_sequence(dlc_context *context) {
  refuse(context);
  return nullptr;
}
dlc_sequence *dlc_model_clone_sequence(dlc_context *context,
                                       const dlc_sequence *) {
  return dlc_model_create_sequence(context);
}
void dlc_model_destroy_sequence(dlc_sequence *) {}

dlc_status dlc_model_run_sequence(dlc_context *context, dlc_sequence *,
                                  const dlc_input *, dlc_output *) {
  return refuse(context);
}
dlc_status dlc_model_set_input(dlc_context *context, dlc_sequence *, int,
                               const dlc_input *) {
  return refuse(context);
}
dlc_status dlc_model_append(dlc_context *context, dlc_sequence *,
                            const int64_t *, size_t) {
  return refuse(context);
}
dlc_status dlc_model_decode(dlc_context *context, dlc_sequence *const *,
                            const int64_t *, size_t) {
  return refuse(context);
}
dlc_status dlc_model_rewind(dlc_context *context, dlc_sequence *, int64_t) {
  return refuse(context);
}
dlc_status dlc_model_sample(dlc_context *context, const dlc_sequence *,
                            const dlc_sampling *, int64_t *) {
  return refuse(context);
}

int64_t dlc_model_sequence_length(const dlc_sequence *) { return 0; }
const float *dlc_model_logits(const dlc_sequence *, size_t *count) {
  if (count)
    *count = 0;
  return nullptr;
}
