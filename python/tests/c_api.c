/* Uses two models, `pair` and `digits`, in one program. Prints the first check
   that fails. */

#include "digits.h"
#include "pair.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                       \
  ((condition)                                                                 \
       ? (void)0                                                               \
       : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static void check_signature(void) {
  CHECK(pair_input_count() == 2 && digits_input_count() == 1);
  CHECK(pair_output_count() == 2 && pair_find_output("product") == 1);
  CHECK(pair_find_input("b") == 1 && digits_find_input("b") == -1);
  CHECK(pair_find_input(NULL) == -1);

  dlc_tensor_info info;
  CHECK(pair_output_info(2, &info) == DLC_INVALID_ARGUMENT);
  CHECK(pair_input_info(-1, &info) == DLC_INVALID_ARGUMENT);
  CHECK(pair_input_info(1, &info) == DLC_OK);
  CHECK(strcmp(info.name, "b") == 0 && info.type == DLC_FLOAT32);
  CHECK(info.rank == 2 && info.shape[0] == -1 && info.shape[1] == 3);
  CHECK(strcmp(info.dim_names[0], "n") == 0 && !info.dim_names[1]);
}

static void check_options(void) {
  char error[8];
  dlc_options options = {.threads = 1};
  CHECK(!pair_create_context(&options, NULL, sizeof(error)));
  CHECK(!pair_create_context(&options, error, sizeof(error)));
  CHECK(strcmp(error, "options") == 0);
  CHECK(pair_run(NULL, NULL, NULL) == DLC_INVALID_ARGUMENT);
  pair_destroy_context(NULL);
}

static void check_running(void) {
  dlc_options options = {.size = sizeof(options), .threads = 2};
  dlc_context *context = pair_create_context(&options, NULL, 0);
  CHECK(context);
  CHECK(pair_run(context, NULL, NULL) == DLC_INVALID_ARGUMENT);

  dlc_input inputs[] = {{NULL, DLC_FLOAT32, 2, {2, 3}},
                        {NULL, DLC_FLOAT32, 2, {2, 3}}};
  float sum[7] = {[6] = -1};
  dlc_output outputs[2] = {{.data = sum, .capacity = 23}};
  CHECK(pair_infer_shapes(context, inputs, outputs) == DLC_OK);
  CHECK(outputs[1].bytes == 24 && outputs[1].shape[0] == 2 && !outputs[1].data);
  CHECK(pair_run(context, inputs, outputs) == DLC_INVALID_ARGUMENT);

  const float values[] = {1, 2, 3, 4, 5, 6};
  inputs[0].data = inputs[1].data = values;
  CHECK(pair_run(context, inputs, outputs) == DLC_BUFFER_TOO_SMALL);
  CHECK(strstr(pair_error_message(context), "'sum'") && sum[0] == 0);

  outputs[0].capacity = outputs[0].bytes;
  CHECK(pair_run(context, inputs, outputs) == DLC_OK);
  CHECK(*pair_error_message(context) == 0);
  const float *product = outputs[1].data;
  CHECK(sum[5] == 12 && sum[6] == -1 && product[5] == 36);

  /* No machine has this much memory, so the inputs are never read. */
  outputs[0].data = NULL;
  inputs[0].data = inputs[1].data = (const void *)0xf000000000000000;
  inputs[0].shape[0] = inputs[1].shape[0] = INT64_C(1) << 56;
  CHECK(pair_run(context, inputs, outputs) == DLC_CHECK_FAILED);
  inputs[0].shape[0] = inputs[1].shape[0] = INT64_C(1) << 44;
  CHECK(pair_run(context, inputs, outputs) == DLC_OUT_OF_RESOURCES);
  inputs[0].shape[0] = inputs[1].shape[0] = 0;
  CHECK(pair_run(context, inputs, outputs) == DLC_OK);
  pair_destroy_context(context);
}

static void *give_first(void *user, int index, const dlc_output *output) {
  return index == 0 && output->bytes == 3 * sizeof(float) ? user : NULL;
}

static void check_hooks(void) {
  float a[3] = {1, 2, 3}, own[3] = {0};
  dlc_input inputs[2] = {{a, DLC_FLOAT32, 2, {1, 3}},
                         {a, DLC_FLOAT32, 2, {1, 3}}};
  dlc_output outputs[2];
  memset(outputs, 0, sizeof(outputs));
  dlc_context *context = pair_create_context(NULL, NULL, 0);
  dlc_hooks hooks = {give_first, NULL, own};
  pair_set_hooks(context, &hooks);
  CHECK(pair_run(context, inputs, outputs) == DLC_OK);
  CHECK(outputs[0].data == own && own[2] == 6);
  CHECK(((float *)outputs[1].data)[2] == 9);
  pair_destroy_context(context);
}

static void check_metadata(void) {
  size_t size = 0;
  const char *name = pair_find_metadata("onnx.graph_name", &size);
  CHECK(name && strlen(name) == size);
  CHECK(strcmp(pair_metadata_key(0), "onnx.graph_name") == 0);
  CHECK(!pair_metadata_key(1) && !pair_metadata_key(-1));
  CHECK(!pair_find_metadata("declared", &size) && size == 0);
  CHECK(!pair_input_label(0, 0));
}

int main(void) {
  check_signature();
  check_options();
  check_running();
  check_hooks();
  check_metadata();
  return 0;
}
