/* Reads an 8x8 image of a digit, and says which it is. */

#include "digits.h"

#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 8, CLASSES = 10, INK = 16 };

/* Reads a plain PGM file whose pixels run from 0 to INK, and draws it. */
static int read_image(const char *path, float *pixels) {
  FILE *file = fopen(path, "r");
  if (!file)
    return 0;
  int header = 0;
  int ok = fscanf(file, "P2 8 8 16%n", &header) == 0 && header > 0;
  for (int i = 0; ok && i < SIDE * SIDE; ++i) {
    char digits[3] = "";
    ok = fscanf(file, " %2[0-9]", digits) == 1;
    long ink = strtol(digits, NULL, 10);
    char shade = " .+#@"[(ink < INK ? ink : INK) / 4];
    printf("%c%c%s", shade, shade, i % SIDE == SIDE - 1 ? "\n" : "");
    pixels[i] = (float)ink / INK;
  }
  fclose(file);
  return ok;
}

int main(int argc, char **argv) {
  float pixels[SIDE * SIDE], probabilities[CLASSES];
  if (argc != 2 || !read_image(argv[1], pixels)) {
    fprintf(stderr, "usage: classify IMAGE, an image like sample.pgm\n");
    return 1;
  }

  char error[256];
  dlc_context *context = digits_create_context(NULL, error, sizeof(error));
  if (!context) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }

  dlc_input input = {pixels, DLC_FLOAT32, 4, {1, 1, SIDE, SIDE}};
  dlc_output output = {.data = probabilities,
                       .capacity = sizeof(probabilities)};
  dlc_status status = digits_run(context, &input, &output);
  if (status == DLC_OK) {
    int best = 0;
    for (int digit = 1; digit < CLASSES; ++digit)
      if (probabilities[digit] > probabilities[best])
        best = digit;
    printf("digit %d, with probability %.3f\n", best, probabilities[best]);
  } else {
    fprintf(stderr, "%s\n", digits_error_message(context));
  }
  digits_destroy_context(context);
  return status != DLC_OK;
}
