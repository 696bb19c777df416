/* Says which digit an image is, with no heap, files or C library. */

#include "board.h"
#include "digits.h"

#include <stdint.h>

enum { SIDE = 8, CLASSES = DIGITS_OUTPUT0_BYTES / sizeof(float) };

static const char drawing[SIDE][SIDE + 1] = {"  #####.", "  ...##.", "    .#. ",
                                             "  #####.", "  .###. ", "   ##   ",
                                             "  .#.   ", "  ##    "};

static uint64_t arena[DIGITS_ARENA_BYTES / sizeof(uint64_t)];

int main(void) {
  float pixels[SIDE * SIDE], probabilities[CLASSES];
  for (int i = 0; i < SIDE * SIDE; ++i) {
    char ink = drawing[i / SIDE][i % SIDE];
    pixels[i] = ink == '#' ? 1 : ink == '.' ? 0.4F : 0;
  }

  const void *inputs[] = {pixels};
  void *outputs[] = {probabilities};
  const char *error = digits_run(arena, inputs, outputs);
  if (error) {
    board_print(error);
    return 1;
  }

  int best = 0;
  for (int digit = 1; digit < CLASSES; ++digit)
    if (probabilities[digit] > probabilities[best])
      best = digit;
  char line[] = {(char)('0' + best), '\n', 0};
  board_print("digit ");
  board_print(line);
  return 0;
}
