/* Says what a photograph shows, as the likeliest of ImageNet's classes. */

#include "resnet18.h"

#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

#include <math.h>
#include <stdio.h>

enum { SIDE = 224, CLASSES = 1000, SHOWN = 3 };

/* Averages the central square down to SIDE, and scales it as in training. */
static void prepare(const unsigned char *image, int width, int height,
                    float *pixels) {
  static const float mean[] = {0.485f, 0.456f, 0.406f},
                     spread[] = {0.229f, 0.224f, 0.225f};
  size_t side = width < height ? width : height;
  image += 3 * ((height - side) / 2 * width + (width - side) / 2);
  for (int channel = 0; channel < 3; ++channel)
    for (size_t y = 0; y < SIDE; ++y)
      for (size_t x = 0; x < SIDE; ++x) {
        float sum = 0, count = 0;
        for (size_t row = y * side / SIDE; row * SIDE < (y + 1) * side; ++row)
          for (size_t column = x * side / SIDE; column * SIDE < (x + 1) * side;
               ++column, ++count)
            sum += image[3 * (row * width + column) + channel];
        *pixels++ = (sum / count / 255 - mean[channel]) / spread[channel];
      }
}

static void print_likeliest(float *logits) {
  double total = 0;
  for (int i = 0; i < CLASSES; ++i)
    total += exp((double)logits[i]);
  for (int place = 0; place < SHOWN; ++place) {
    int best = 0;
    for (int i = 1; i < CLASSES; ++i)
      best = logits[i] > logits[best] ? i : best;
    printf("class %d, with probability %.3f\n", best,
           exp((double)logits[best]) / total);
    logits[best] = -INFINITY;
  }
}

int main(int argc, char **argv) {
  int width, height;
  unsigned char *image =
      argc == 2 ? stbi_load(argv[1], &width, &height, NULL, 3) : NULL;
  if (!image) {
    fprintf(stderr, "usage: classify IMAGE, a JPEG or PNG file\n");
    return 1;
  }
  static float pixels[3 * SIDE * SIDE], logits[CLASSES];
  prepare(image, width, height, pixels);
  stbi_image_free(image);

  char error[256];
  dlc_context *context = resnet18_create_context(NULL, error, sizeof(error));
  if (!context) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  dlc_input input = {pixels, DLC_FLOAT32, 4, {1, 3, SIDE, SIDE}};
  dlc_output output = {.data = logits, .capacity = sizeof(logits)};
  dlc_status status = resnet18_run(context, &input, &output);
  if (status == DLC_OK)
    print_likeliest(logits);
  else
    fprintf(stderr, "%s\n", resnet18_error_message(context));
  resnet18_destroy_context(context);
  return status != DLC_OK;
}
