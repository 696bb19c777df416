/* The C interface of a model compiled by dlc. Every model has the same
   functions under a prefix of its own, and all models share the types. */

#ifndef DLC_TYPES_V1
#define DLC_TYPES_V1

#include <stddef.h>
#include <stdint.h>

#define DLC_MAX_RANK 16

typedef enum dlc_status {
  DLC_OK = 0,
  DLC_INVALID_ARGUMENT = 1,
  DLC_BUFFER_TOO_SMALL = 2,
  /* The system or the GPU refused memory, a thread or a file. */
  DLC_OUT_OF_RESOURCES = 3,
  /* The model cannot compute this input: an index is out of range, say. */
  DLC_CHECK_FAILED = 4,
  /* The GPU or its driver reported an error. */
  DLC_DEVICE_FAILED = 5
} dlc_status;

/* Element types, numbered as in ONNX. A bool is one byte that holds 0 or 1,
   and an element of 2, 4 or 6 bits is the low bits of a byte. */
typedef int32_t dlc_type;
enum {
  DLC_FLOAT32 = 1,
  DLC_UINT8 = 2,
  DLC_INT8 = 3,
  DLC_UINT16 = 4,
  DLC_INT16 = 5,
  DLC_INT32 = 6,
  DLC_INT64 = 7,
  DLC_BOOL = 9,
  DLC_FLOAT16 = 10,
  DLC_FLOAT64 = 11,
  DLC_UINT32 = 12,
  DLC_UINT64 = 13,
  DLC_BFLOAT16 = 16,
  DLC_FLOAT8_E4M3FN = 17,
  DLC_FLOAT8_E4M3FNUZ = 18,
  DLC_FLOAT8_E5M2 = 19,
  DLC_FLOAT8_E5M2FNUZ = 20,
  DLC_UINT4 = 21,
  DLC_INT4 = 22,
  DLC_FLOAT4_E2M1FN = 23,
  DLC_FLOAT8_E8M0FNU = 24,
  DLC_UINT2 = 25,
  DLC_INT2 = 26,
  DLC_FLOAT6_E2M3FN = 27,
  DLC_FLOAT6_E3M2FN = 28
};

/* What the model says of an input or output. */
typedef struct dlc_tensor_info {
  const char *name;
  dlc_type type;
  int32_t rank;
  /* -1 where the size is dynamic. */
  int64_t shape[DLC_MAX_RANK];
  /* NULL where the size is fixed. */
  const char *dim_names[DLC_MAX_RANK];
} dlc_tensor_info;

typedef struct dlc_function_info {
  const char *name;
  int input_count;
  int output_count;
} dlc_function_info;

/* Tensors are dense and row-major. */
typedef struct dlc_input {
  const void *data;
  dlc_type type;
  int32_t rank;
  int64_t shape[DLC_MAX_RANK];
} dlc_input;

typedef struct dlc_output {
  /* Your buffer and its size in bytes. Leave them zero, and `data` is set to
     memory of the context's, which is valid until its next run. */
  void *data;
  size_t capacity;
  /* The rest is set by the model. */
  size_t bytes;
  dlc_type type;
  int32_t rank;
  int64_t shape[DLC_MAX_RANK];
} dlc_output;

/* The application's own memory. `alignment` is a power of two, up to 128. */
typedef struct dlc_allocator {
  void *(*allocate)(void *user, size_t bytes, size_t alignment);
  void (*release)(void *user, void *memory);
  void *user;
} dlc_allocator;

/* Threads that are not a context's own. */
typedef struct dlc_executor {
  /* Calls `work` once for each index below `count`, on any threads and in any
     order, and returns when all those calls have. */
  void (*parallel_for)(void *user, int32_t count,
                       void (*work)(void *job, int32_t index), void *job);
  void *user;
  /* The largest `count`. */
  int32_t threads;
} dlc_executor;

/* Zero is the default of every option. */
typedef struct dlc_options {
  /* sizeof(dlc_options), so that options can be added. */
  uint32_t size;
  /* With the caller's; by default, as many as the process may keep busy. */
  int32_t threads;
  /* The number of the GPU, for a model compiled for one. */
  int32_t device;
  /* For a model compiled with external weights, their safetensors file; by
     default, the one that was written with it, beside the library. */
  const char *weights;
  /* Takes the place of `threads`. It is copied, but what it calls must last. */
  const dlc_executor *executor;
  /* Makes random numbers repeatable; by default the system seeds them. It is
     copied. */
  const uint64_t *seed;
} dlc_options;

/* The time spent in one of the model's kernel launches. */
typedef struct dlc_launch_time {
  const char *kernel;
  int64_t calls;
  int64_t nanoseconds;
  /* Operations on floats, and an estimate of the memory that they touched. */
  double flops;
  double bytes;
} dlc_launch_time;

/* Threads and memory for one run at a time. Contexts are independent. */
typedef struct dlc_context dlc_context;

#endif /* DLC_TYPES_V1 */

#ifndef DLC_SEQUENCE_TYPES_V1
#define DLC_SEQUENCE_TYPES_V1

/* The state of one text or stream, such as its KV cache. */
typedef struct dlc_sequence dlc_sequence;

/* How to choose a token. All zeros takes the likeliest. */
typedef struct dlc_sampling {
  float temperature;
  /* Only so many of the likeliest count; 0 for all. */
  int32_t top_k;
  /* Of those, only the fewest that have this much probability; 0 for all. */
  float top_p;
  /* The draw follows from this and the sequence's length. */
  uint64_t seed;
} dlc_sampling;

#endif /* DLC_SEQUENCE_TYPES_V1 */

#ifndef DLC_HOOK_TYPES_V1
#define DLC_HOOK_TYPES_V1

/* What a run calls, on the thread that started it. Either may be NULL. */
typedef struct dlc_hooks {
  /* For an output with no buffer, once its shape is known. Gives
     `output->bytes` of your memory, or NULL for the context's. */
  void *(*allocate_output)(void *user, int index, const dlc_output *output);
  /* Every few milliseconds, between kernels. Unless it gives 0, the run fails
     with DLC_CHECK_FAILED. A library that trains never calls it. */
  int (*should_stop)(void *user);
  void *user;
} dlc_hooks;

#endif /* DLC_HOOK_TYPES_V1 */

#ifdef __cplusplus
extern "C" {
#endif

/* `options` may be NULL. On failure, returns NULL and writes the cause to
   `error`, unless that is NULL too. */
dlc_context *dlc_model_create_context(const dlc_options *options, char *error,
                                      size_t error_size);
/* Another context with the same options, which shares the weights. Either may
   be destroyed first, and `original` may be running. */
dlc_context *dlc_model_clone_context(const dlc_context *original, char *error,
                                     size_t error_size);
void dlc_model_destroy_context(dlc_context *context);

/* Threads that the contexts of any models can share; 0 means as for a context.
   NULL on failure. Destroy it with the same model's function, after them. */
dlc_executor *dlc_model_create_pool(int32_t threads);
void dlc_model_destroy_pool(dlc_executor *pool);

/* For all that this library allocates on the host; NULL restores the default.
   It fails while any context or pool of the library exists. */
dlc_status dlc_model_set_allocator(const dlc_allocator *allocator);

int dlc_model_input_count(void);
int dlc_model_output_count(void);

/* The index of the tensor with this name, or -1. */
int dlc_model_find_input(const char *name);
int dlc_model_find_output(const char *name);

dlc_status dlc_model_input_info(int index, dlc_tensor_info *info);
dlc_status dlc_model_output_info(int index, dlc_tensor_info *info);

/* The name of a classifier's class `number`, or NULL. It labels that column of
   an output of scores, and that value in an output of integers. */
const char *dlc_model_output_label(int index, int64_t number);
/* An input of strings takes numbers. This gives the string that one stands for,
   or NULL past the last. Give any other string a later number of its own. */
const char *dlc_model_input_label(int index, int64_t number);

/* The metadata of the model's file: each key in turn and then NULL, and the
   value of a key or NULL. `size` may be NULL. */
const char *dlc_model_metadata_key(int index);
const char *dlc_model_find_metadata(const char *key, size_t *size);

/* Both arrays have an entry for each of the model's tensors, in its order. */
dlc_status dlc_model_run(dlc_context *context, const dlc_input *inputs,
                         dlc_output *outputs);

/* The same with all data in the GPU's memory, and the work queued on `stream`,
   a CUstream or cudaStream_t. It waits for the work only if a shape or a check
   depends on data. */
dlc_status dlc_model_run_on_device(dlc_context *context,
                                   const dlc_input *inputs, dlc_output *outputs,
                                   void *stream);

/* Sets the outputs' types, shapes and bytes, and touches no tensor's data.
   Where a shape depends on data, its dynamic sizes are -1 and its bytes 0. */
dlc_status dlc_model_infer_shapes(dlc_context *context, const dlc_input *inputs,
                                  dlc_output *outputs);

/* For the context's later runs. They are copied, and NULL removes them. */
void dlc_model_set_hooks(dlc_context *context, const dlc_hooks *hooks);

/* Why the context's last call failed; empty if it did not. */
const char *dlc_model_error_message(const dlc_context *context);

/* Times every launch of the runs between these two calls. The result has
   `*count` entries, and is valid until the next start. */
void dlc_model_start_profile(dlc_context *context);
const dlc_launch_time *dlc_model_stop_profile(dlc_context *context,
                                              size_t *count);

/* A library may have several functions. The first is the model, which is what
   the calls above describe, and what a new context runs. */

/* The index of the function with this name, or -1. */
int dlc_model_find_function(const char *name);
dlc_status dlc_model_function_info(int function, dlc_function_info *info);
dlc_status dlc_model_function_input_info(int function, int index,
                                         dlc_tensor_info *info);
dlc_status dlc_model_function_output_info(int function, int index,
                                          dlc_tensor_info *info);
/* Chooses what `run`, `run_on_device` and `infer_shapes` call from now on. */
dlc_status dlc_model_select_function(dlc_context *context, int function);

/* A model has state if some outputs are inputs of its next call. A sequence
   holds that state. It belongs to no context, and a call that fails leaves it
   as it was. */

/* Whether an input is part of the state. */
int dlc_model_is_state(int input);

/* These give NULL on failure. A new sequence's state is empty, or zeros. */
dlc_sequence *dlc_model_create_sequence(dlc_context *context);
dlc_sequence *dlc_model_clone_sequence(dlc_context *context,
                                       const dlc_sequence *original);
void dlc_model_destroy_sequence(dlc_sequence *sequence);

/* As `run`, but the entries of the state are neither read nor written. */
dlc_status dlc_model_run_sequence(dlc_context *context, dlc_sequence *sequence,
                                  const dlc_input *inputs, dlc_output *outputs);

/* These are for a decoder, which takes `input_ids` and gives logits. */

/* Keeps a copy of another input, such as an encoder's result. */
dlc_status dlc_model_set_input(dlc_context *context, dlc_sequence *sequence,
                               int index, const dlc_input *input);
dlc_status dlc_model_append(dlc_context *context, dlc_sequence *sequence,
                            const int64_t *tokens, size_t count);
/* Appends one token to each of `count` sequences. */
dlc_status dlc_model_decode(dlc_context *context,
                            dlc_sequence *const *sequences,
                            const int64_t *tokens, size_t count);
/* Keeps the first `length` tokens. There are no logits until the next token. */
dlc_status dlc_model_rewind(dlc_context *context, dlc_sequence *sequence,
                            int64_t length);
int64_t dlc_model_sequence_length(const dlc_sequence *sequence);
/* Those after the last token, or NULL. They last until the sequence changes. */
const float *dlc_model_logits(const dlc_sequence *sequence, size_t *count);
/* `sampling` may be NULL. The token is not appended. */
dlc_status dlc_model_sample(dlc_context *context, const dlc_sequence *sequence,
                            const dlc_sampling *sampling, int64_t *token);

/* What the files beside the model said: the most tokens of a sequence, or 0;
   whether a token ends the text; and a file such as "tokenizer.json", or NULL.
   `size` may be NULL. */
int64_t dlc_model_context_length(void);
int dlc_model_is_end_token(int64_t token);
const char *dlc_model_find_file(const char *name, size_t *size);

/* The rest is for a library that trains. Clones share its parameters, so none
   may run while another changes them. */

/* `inputs` are the model's, and then the target if the loss has one. After an
   error, such as a loss that is not finite, no parameter has changed. */
dlc_status dlc_model_step(dlc_context *context, const dlc_input *inputs,
                          double learning_rate, double *loss);
/* The loss, and unless that is NULL the model's `outputs`, without training. */
dlc_status dlc_model_evaluate(dlc_context *context, const dlc_input *inputs,
                              dlc_output *outputs, double *loss);

/* Those whose names start with "dlc." are the trainer's own state. */
int dlc_model_parameter_count(void);
int dlc_model_find_parameter(const char *name);
dlc_status dlc_model_parameter_info(int index, dlc_tensor_info *info);
/* `bytes` must be the parameter's size. */
dlc_status dlc_model_read_parameter(dlc_context *context, int index, void *data,
                                    size_t bytes);
dlc_status dlc_model_write_parameter(dlc_context *context, int index,
                                     const void *data, size_t bytes);

/* All parameters, as a safetensors file. An earlier file is replaced only by a
   whole one, and a file that does not fit changes nothing. */
dlc_status dlc_model_save_state(dlc_context *context, const char *path);
dlc_status dlc_model_restore_state(dlc_context *context, const char *path);

#ifdef __cplusplus
}
#endif
