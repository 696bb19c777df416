/* Trains a classifier of four features through the C API alone. */

#include "m.h"

#include <stdio.h>
#include <string.h>

#define CHECK(condition)                                                       \
  if (!(condition)) {                                                          \
    fprintf(stderr, "line %d: %s\n", __LINE__, m_error_message(context));      \
    return 1;                                                                  \
  }

int main(void) {
  dlc_context *context = m_create_context(NULL, NULL, 0);
  float x[3][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}};
  int64_t labels[3] = {0, 1, 2};
  dlc_input batch[2] = {{x, DLC_FLOAT32, 2, {3, 4}},
                        {labels, DLC_INT64, 1, {3}}};

  double first, loss, again;
  CHECK(m_evaluate(context, batch, NULL, &first) == DLC_OK);
  CHECK(m_step(context, batch, 0.05, &loss) == DLC_OK && loss == first);
  for (int step = 0; step < 50; ++step)
    CHECK(m_step(context, batch, 0.05, NULL) == DLC_OK);
  dlc_output scores = {0}, plain = {0};
  CHECK(m_evaluate(context, batch, &scores, &loss) == DLC_OK &&
        loss < first / 100);
  float kept[9];
  CHECK(scores.bytes == sizeof(kept));
  memcpy(kept, scores.data, sizeof(kept));
  CHECK(m_run(context, batch, &plain) == DLC_OK &&
        ((float *)plain.data)[4] == kept[4]);
  CHECK(m_save_state(context, "state") == DLC_OK);

  dlc_tensor_info info;
  int index = m_find_parameter("w2");
  float zeros[3][16] = {{0}}, read[3][16] = {{1}};
  CHECK(m_parameter_info(index, &info) == DLC_OK && info.shape[1] == 16);
  CHECK(m_write_parameter(context, index, zeros, 4) == DLC_INVALID_ARGUMENT);
  CHECK(m_write_parameter(context, index, zeros, sizeof(zeros)) == DLC_OK);
  CHECK(m_read_parameter(context, index, read, sizeof(read)) == DLC_OK &&
        read[0][0] == 0);
  CHECK(m_evaluate(context, batch, NULL, &again) == DLC_OK && again > 1);
  CHECK(m_restore_state(context, "state") == DLC_OK);
  CHECK(m_evaluate(context, batch, NULL, &again) == DLC_OK && again == loss);

  int64_t steps = 0;
  CHECK(m_read_parameter(context, m_find_parameter("dlc.step"), &steps, 8) ==
            DLC_OK &&
        steps == 51);
  dlc_function_info function;
  CHECK(m_function_info(m_find_function("step"), &function) == DLC_OK &&
        function.input_count == 3);
  CHECK(m_select_function(context, m_find_function("none")) ==
        DLC_INVALID_ARGUMENT);
  m_destroy_context(context);
  puts("ok");
  return 0;
}
