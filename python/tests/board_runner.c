/* Runs the library `model` on a bare board, and prints each output in
   hexadecimal. tensors.h has the inputs, and room for the outputs. */

#include "board.h"
#include "model.h"
#include "tensors.h"

enum { GUARD_WORDS = 16, WORDS = MODEL_ARENA_BYTES / sizeof(long long) };

static unsigned long long arena[WORDS + GUARD_WORDS];

int main(void) {
  for (int i = 0; i < WORDS + GUARD_WORDS; ++i)
    arena[i] = ~0ULL;
  const char *error = model_run(arena, inputs, outputs);
  for (int i = WORDS; i < WORDS + GUARD_WORDS; ++i)
    if (~arena[i])
      error = "the model wrote past its arena";
  if (error)
    return board_print(error), 1;
  for (int i = 0; i < MODEL_OUTPUT_COUNT; ++i) {
    for (int j = 0; j < output_bytes[i]; ++j) {
      int byte = ((const unsigned char *)outputs[i])[j];
      char text[] = {"0123456789abcdef"[byte / 16],
                     "0123456789abcdef"[byte % 16], 0};
      board_print(text);
    }
    board_print("\n");
  }
  return 0;
}
