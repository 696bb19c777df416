/* The C interface of a model that dlc compiled for no operating system. */

#ifdef __cplusplus
extern "C" {
#endif

/* Runs the model, and gives NULL, or a message if an input cannot be computed.

   `arena` is the model's only memory beside a little stack. It is aligned to 8
   bytes, and holds nothing between calls. Both arrays have an entry for each of
   the model's tensors, in its order. Those are dense, row-major and aligned for
   their elements, and no output may overlap an input. */
const char *dlc_model_run(void *arena, const void *const *inputs,
                          void *const *outputs);

#ifdef __cplusplus
}
#endif
