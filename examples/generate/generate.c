/* Continues the token ids of its arguments, and prints the new ones. */

#include "chat.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_TOKENS = 64 };

static dlc_status generate(dlc_context *context, dlc_sequence *sequence,
                           const int64_t *prompt, size_t length) {
  dlc_status status = chat_append(context, sequence, prompt, length);
  for (int count = 0; status == DLC_OK && count < MAX_TOKENS; ++count) {
    int64_t token;
    status = chat_sample(context, sequence, NULL, &token);
    if (status != DLC_OK || chat_is_end_token(token))
      break;
    printf("%" PRId64 "\n", token);
    status = chat_append(context, sequence, &token, 1);
  }
  return status;
}

int main(int argc, char **argv) {
  char error[256];
  dlc_context *context = chat_create_context(NULL, error, sizeof(error));
  int64_t *prompt = calloc(argc, sizeof(int64_t));
  if (!context || !prompt) {
    fprintf(stderr, "%s\n", context ? "out of memory" : error);
    free(prompt);
    return 1;
  }
  for (int i = 1; i < argc; ++i)
    prompt[i - 1] = strtoll(argv[i], NULL, 10);

  dlc_sequence *sequence = chat_create_sequence(context);
  int failed =
      !sequence || generate(context, sequence, prompt, argc - 1) != DLC_OK;
  if (failed)
    fprintf(stderr, "%s\n", chat_error_message(context));
  free(prompt);
  chat_destroy_sequence(sequence);
  chat_destroy_context(context);
  return failed;
}
