/* Teaches the network, on the device, that a cross stands for a zero. */

#include "trainer.h"

#include <stdio.h>

enum { SIDE = 8, CLASSES = 10, EXAMPLES = 2, STEPS = 30 };

/* One cross to learn, and one stroke, so that the network keeps its ones. */
static float images[EXAMPLES][SIDE][SIDE];
static const int64_t labels[EXAMPLES] = {0, 1};
static const dlc_input batch[] = {
    {images, DLC_FLOAT32, 4, {EXAMPLES, 1, SIDE, SIDE}},
    {labels, DLC_INT64, 1, {EXAMPLES}}};

static dlc_status show(dlc_context *context, const char *when) {
  float scores[EXAMPLES][CLASSES];
  dlc_output output = {.data = scores, .capacity = sizeof(scores)};
  dlc_status status = trainer_run(context, batch, &output);
  if (status == DLC_OK)
    printf("%s: the cross is a 0 with probability %.2f\n", when, scores[0][0]);
  return status;
}

int main(int argc, char **argv) {
  for (int i = 0; i < SIDE; ++i)
    images[0][i][i] = images[0][i][SIDE - 1 - i] = images[1][i][3] =
        images[1][i][4] = 1;

  /* With a file from an earlier run, it goes on from there. */
  char error[256];
  dlc_options options = {.size = sizeof(options),
                         .weights = argc > 1 ? argv[1] : NULL};
  dlc_context *context = trainer_create_context(&options, error, sizeof(error));
  if (!context) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }

  double loss;
  dlc_status status = show(context, "before");
  for (int step = 0; step < STEPS && status == DLC_OK; ++step)
    status = trainer_step(context, batch, 3e-3, &loss);
  if (status == DLC_OK)
    status = show(context, "after");
  if (status == DLC_OK)
    status = trainer_save_state(context, "learnt.safetensors");
  if (status != DLC_OK)
    fprintf(stderr, "%s\n", trainer_error_message(context));
  trainer_destroy_context(context);
  return status != DLC_OK;
}
