/* Runs the library `model` where Python cannot load it. On standard input and
   output, each tensor is a dlc_output and then its bytes. With an argument, it
   also prints to standard error the milliseconds of that many further runs. */

#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

enum { MOST = 64 };

#ifndef THREADS
#define THREADS 2
#endif

static double read_milliseconds(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return 1e3 * (double)now.tv_sec + 1e-3 * (double)now.tv_usec;
}

int main(int argc, char **argv) {
#ifdef _WIN32
  _setmode(0, _O_BINARY);
  _setmode(1, _O_BINARY);
#endif
  char error[256];
  dlc_options options = {.size = sizeof(options), .threads = THREADS};
  dlc_context *context = model_create_context(&options, error, sizeof(error));
  if (!context)
    return fputs(error, stderr), 1;

  static dlc_output given[MOST], outputs[MOST];
  static dlc_input inputs[MOST];
  for (int i = 0; i < model_input_count(); ++i) {
    if (fread(&given[i], sizeof(dlc_output), 1, stdin) != 1)
      return 2;
    given[i].data = malloc(given[i].bytes + 1);
    if (fread(given[i].data, 1, given[i].bytes, stdin) != given[i].bytes)
      return 2;
    inputs[i] = (dlc_input){given[i].data, given[i].type, given[i].rank};
    for (int axis = 0; axis < given[i].rank; ++axis)
      inputs[i].shape[axis] = given[i].shape[axis];
  }
  if (model_run(context, inputs, outputs) != DLC_OK)
    return fputs(model_error_message(context), stderr), 1;
  for (long runs = argc > 1 ? strtol(argv[1], NULL, 10) : 0; runs > 0; --runs) {
    double start = read_milliseconds();
    model_run(context, inputs, outputs);
    fprintf(stderr, "%f ", read_milliseconds() - start);
  }
  for (int i = 0; i < model_output_count(); ++i) {
    fwrite(&outputs[i], sizeof(dlc_output), 1, stdout);
    fwrite(outputs[i].data, 1, outputs[i].bytes, stdout);
  }
  model_destroy_context(context);
  return 0;
}
