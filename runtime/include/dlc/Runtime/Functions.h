// The C functions of a compiled model as a table, whatever its name is.

#ifndef DLC_RUNTIME_FUNCTIONS_H
#define DLC_RUNTIME_FUNCTIONS_H

#include "dlc/Runtime/API.h"

#ifndef _WIN32
#include <dlfcn.h>
#endif

#include <string>

#define DLC_FOR_EACH_FUNCTION(DO, model)                                       \
  DO(model, create_context)                                                    \
  DO(model, clone_context)                                                     \
  DO(model, destroy_context)                                                   \
  DO(model, create_pool)                                                       \
  DO(model, destroy_pool)                                                      \
  DO(model, set_allocator)                                                     \
  DO(model, run)                                                               \
  DO(model, run_on_device)                                                     \
  DO(model, infer_shapes)                                                      \
  DO(model, error_message)                                                     \
  DO(model, start_profile)                                                     \
  DO(model, stop_profile)                                                      \
  DO(model, find_function)                                                     \
  DO(model, function_info)                                                     \
  DO(model, function_input_info)                                               \
  DO(model, function_output_info)                                              \
  DO(model, select_function)                                                   \
  DO(model, step)                                                              \
  DO(model, evaluate)                                                          \
  DO(model, find_parameter)                                                    \
  DO(model, parameter_info)                                                    \
  DO(model, read_parameter)                                                    \
  DO(model, write_parameter)                                                   \
  DO(model, save_state)                                                        \
  DO(model, restore_state)

/// A library of the first release lacks these, and has no state.
#define DLC_FOR_EACH_LATER_FUNCTION(DO, model)                                 \
  DO(model, set_hooks)                                                         \
  DO(model, is_state)                                                          \
  DO(model, create_sequence)                                                   \
  DO(model, clone_sequence)                                                    \
  DO(model, destroy_sequence)                                                  \
  DO(model, run_sequence)                                                      \
  DO(model, set_input)                                                         \
  DO(model, append)                                                            \
  DO(model, decode)                                                            \
  DO(model, rewind)                                                            \
  DO(model, sequence_length)                                                   \
  DO(model, logits)                                                            \
  DO(model, sample)                                                            \
  DO(model, context_length)                                                    \
  DO(model, is_end_token)                                                      \
  DO(model, find_file)

#define DLC_FUNCTION_ADDRESS(model, name) model##_##name,

/// Those of a model that is linked in, and whose header is included.
#define DLC_FUNCTIONS(model)                                                   \
  (::dlc::Functions{                                                           \
      DLC_FOR_EACH_FUNCTION(DLC_FUNCTION_ADDRESS, model)                       \
          DLC_FOR_EACH_LATER_FUNCTION(DLC_FUNCTION_ADDRESS, model)})

namespace dlc {

struct Functions {
#ifndef _WIN32
  /// Fills the table from a library that `dlopen` gave. Returns the name of a
  /// function that it lacks, or nothing.
  std::string find(void *library, const std::string &model) {
    std::string missing;
#define DLC_FIND(model, name)                                                  \
  if (!(name = reinterpret_cast<decltype(name)>(                               \
            dlsym(library, (model + "_" #name).c_str()))) &&                   \
      missing.empty())                                                         \
    missing = model + "_" #name;
    DLC_FOR_EACH_LATER_FUNCTION(DLC_FIND, model)
    missing.clear();
    DLC_FOR_EACH_FUNCTION(DLC_FIND, model)
#undef DLC_FIND
    return missing;
  }
#endif

#define DLC_DECLARE(model, name) decltype(&model##_##name) name;
  DLC_FOR_EACH_FUNCTION(DLC_DECLARE, dlc_model)
  DLC_FOR_EACH_LATER_FUNCTION(DLC_DECLARE, dlc_model)
#undef DLC_DECLARE
};

} // namespace dlc

#endif // DLC_RUNTIME_FUNCTIONS_H
