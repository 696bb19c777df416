// The functions by which an application makes contexts and runs them. The
// compiler gives them the model's prefix in place of `dlc_model`.

#include "Context.h"
#include "dlc/Runtime/ElementTypes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

using namespace dlc;
using namespace dlc::runtime;

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

static bool checkDimension(DlcCall &call, const manifest::Tensor &tensor,
                           int axis, int64_t size) {
  const char *name = tensor.name()->c_str();
  const manifest::Dimension &dimension = *tensor.shape()->Get(axis);
  if (size < 0)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "input '%s' has negative size %" PRId64 " on axis %d",
                     name, size, axis);
  if (dimension.size() >= 0)
    return size == dimension.size() ||
           call.fail(DLC_INVALID_ARGUMENT,
                     "input '%s' has size %" PRId64
                     " on axis %d, but the model needs %" PRId64,
                     name, size, axis, dimension.size());

  Binding &binding = call.bindings[dimension.symbol()];
  if (!binding.input)
    binding = {size, &tensor};
  return size == binding.size ||
         call.fail(DLC_INVALID_ARGUMENT,
                   "input '%s' has size %" PRId64 " on axis %d, but dimension "
                   "'%s' is %" PRId64
                   " in input '%s'; if they may differ, compile with --shape, "
                   "where '?' is a size of its own",
                   name, size, axis,
                   getManifest().symbols()->Get(dimension.symbol())->c_str(),
                   binding.size, binding.input->name()->c_str());
}

static bool checkInput(DlcCall &call, size_t index) {
  const manifest::Tensor &tensor = *call.inputTensors->Get(index);
  const dlc_input &input = call.inputs[index];
  const char *name = tensor.name()->c_str();
  if (input.type != tensor.type())
    return call.fail(DLC_INVALID_ARGUMENT,
                     "input '%s' has type %s, but the model needs %s", name,
                     getElementTypeInfo(input.type).name,
                     getElementTypeInfo(tensor.type()).name);
  int rank = static_cast<int>(tensor.shape()->size());
  if (input.rank != rank)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "input '%s' has rank %d, but the model needs %d", name,
                     input.rank, rank);
  for (int axis = 0; axis < rank; ++axis)
    if (!checkDimension(call, tensor, axis, input.shape[axis]))
      return false;

  int64_t bytes = countTensorBytes(input.type, input.shape, rank);
  if (bytes < 0)
    return call.fail(DLC_INVALID_ARGUMENT, "the size of input '%s' overflows",
                     name);
  if (bytes > 0 && !input.data && !call.shapesOnly)
    return call.fail(DLC_INVALID_ARGUMENT, "input '%s' has null data", name);
  // The states of several sequences lie apart, with anything in between.
  bool isState = call.sequence && dlc_model_is_state(static_cast<int>(index));
  call.inputBytes[index] = isState ? 0 : bytes;
  return true;
}

static bool checkArguments(DlcCall &call) {
  if (!call.inputs && call.inputTensors->size())
    return call.fail(DLC_INVALID_ARGUMENT, "the array of inputs is null");
  if (!call.outputs && call.outputTensors->size())
    return call.fail(DLC_INVALID_ARGUMENT, "the array of outputs is null");
  for (Binding &binding : call.bindings)
    binding.input = nullptr;
  for (size_t index = 0; index < call.inputTensors->size(); ++index)
    if (!checkInput(call, index))
      return false;
  return true;
}

/// The program declares a shape that depends on data only once it knows it.
static void forgetOutputShapes(DlcCall &call) {
  dlc_output *output = call.outputs;
  for (const manifest::Tensor *tensor : *call.outputTensors) {
    output->bytes = 0;
    output->type = tensor->type();
    output->rank = 0;
    for (const manifest::Dimension *dimension : *tensor->shape())
      output->shape[output->rank++] = dimension->size();
    ++output;
  }
}

dlc_status runtime::callFunction(DlcCall &call, int function,
                                 const dlc_input *inputs, dlc_output *outputs,
                                 Mode mode, void *stream) {
  call.function = function;
  call.inputTensors = getManifest().functions()->Get(function)->inputs();
  call.outputTensors = getManifest().functions()->Get(function)->outputs();
  call.inputs = inputs;
  call.outputs = outputs;
  call.shapesOnly = mode == Mode::Shapes;
  call.isOnDevice = mode == Mode::Device;
  call.stream = stream;
  call.restart();
  if (call.isOnDevice && getManifest().gpu() == 0) {
    call.fail(DLC_INVALID_ARGUMENT,
              "the model was compiled for the processor, and cannot take data "
              "on a GPU");
  } else if (checkArguments(call)) {
    forgetOutputShapes(call);
    target::run(call, dlc_program);
    call.runs += !call.shapesOnly;
  }
  return call.status.load(std::memory_order_relaxed);
}

static dlc_status callSelected(DlcCall *call, const dlc_input *inputs,
                               dlc_output *outputs, Mode mode,
                               void *stream = nullptr) {
  return call ? callFunction(*call, call->selected, inputs, outputs, mode,
                             stream)
              : DLC_INVALID_ARGUMENT;
}

dlc_status dlc_model_run(dlc_context *context, const dlc_input *inputs,
                         dlc_output *outputs) {
  return callSelected(context, inputs, outputs, Mode::Host);
}

dlc_status dlc_model_run_on_device(dlc_context *context,
                                   const dlc_input *inputs, dlc_output *outputs,
                                   void *stream) {
  return callSelected(context, inputs, outputs, Mode::Device, stream);
}

dlc_status dlc_model_infer_shapes(dlc_context *context, const dlc_input *inputs,
                                  dlc_output *outputs) {
  return callSelected(context, inputs, outputs, Mode::Shapes);
}

dlc_status dlc_model_select_function(dlc_context *context, int function) {
  if (!context)
    return DLC_INVALID_ARGUMENT;
  context->restart();
  if (static_cast<unsigned>(function) < getManifest().functions()->size())
    context->selected = function;
  else
    context->fail(DLC_INVALID_ARGUMENT, "there is no function %d", function);
  return context->status;
}

void dlc_model_set_hooks(dlc_context *context, const dlc_hooks *hooks) {
  if (context)
    context->hooks = hooks ? *hooks : dlc_hooks{};
}

const char *dlc_model_error_message(const dlc_context *context) {
  return context ? context->message : "the context is null";
}

void dlc_model_start_profile(dlc_context *context) {
  if (!context)
    return;
  dlc_launch_time *time = context->launchTimes.begin();
  for (const manifest::Launch *launch : *getManifest().launches())
    *time++ = {launch->kernel()->c_str(), 0, 0, 0, 0};
  context->profiling = true;
}

const dlc_launch_time *dlc_model_stop_profile(dlc_context *context,
                                              size_t *count) {
  bool started = context && context->profiling;
  if (count)
    *count = started ? context->launchTimes.size() : 0;
  if (!started)
    return nullptr;
  context->profiling = false;
  return context->launchTimes.begin();
}

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

/// Null, with the cause in `error`, unless the context is whole.
static dlc_context *keepIfWhole(dlc_context *context, char *error,
                                size_t errorSize) {
  if (context && !context->hasFailed())
    return context;
  if (error)
    snprintf(error, errorSize, "%s",
             context ? context->message : "out of memory for a context");
  dlc_model_destroy_context(context);
  return nullptr;
}

static bool seedContext(DlcCall &call, const uint64_t *seed,
                        const DlcCall *original) {
  if (original && original->random.get())
    return call.random.hold(&original->random);
  if (!seed)
    return true;
  if (!call.random.hold(nullptr))
    return false;
  call.random->nextKey = *seed * seedSpacing;
  return true;
}

static dlc_context *createContext(const dlc_options &options,
                                  const dlc_context *original, char *error,
                                  size_t errorSize) {
  const manifest::Manifest &manifest = getManifest();
  PortCounts ports;
  dlc_context *context = target::createContext(options, original);
  if (context && !(seedContext(*context, options.seed, original) &&
                   context->bindings.allocate(manifest.symbols()->size()) &&
                   context->frame.allocate(dlc_frame_words) &&
                   context->inputBytes.allocate(ports.inputs) &&
                   context->spareInputs.allocate(ports.inputs) &&
                   context->spareOutputs.allocate(ports.outputs) &&
                   context->ownedOutputs.allocate(ports.outputs) &&
                   context->launchTimes.allocate(manifest.launches()->size())))
    context->fail(DLC_OUT_OF_RESOURCES, "out of memory for a context");
  if (context && !original && !context->hasFailed())
    initializeVariables(*context);
  return keepIfWhole(context, error, errorSize);
}

dlc_context *dlc_model_create_context(const dlc_options *given, char *error,
                                      size_t error_size) {
  dlc_options options = {};
  if (given && given->size < offsetof(dlc_options, seed)) {
    snprintf(error, error ? error_size : 0,
             "options.size must be sizeof(dlc_options)");
    return nullptr;
  }
  // The caller's header may be older or newer than this library.
  if (given)
    memcpy(&options, given, std::min<size_t>(given->size, sizeof(options)));
  if (getManifest().parameters()->size() == 0 && !options.weights)
    return createContext(options, nullptr, error, error_size);

  // A context of its own loads the weights, so that its memory is freed after.
  dlc_context *loader = createContext(options, nullptr, error, error_size);
  if (!loader)
    return nullptr;
  if (getManifest().parameters()->size() == 0 &&
      getManifest().variables()->size() > 0)
    dlc_model_restore_state(loader, options.weights);
  else
    loadParameters(*loader, options.weights);
  loader = keepIfWhole(loader, error, error_size);
  dlc_context *context =
      loader ? dlc_model_clone_context(loader, error, error_size) : nullptr;
  dlc_model_destroy_context(loader);
  return context;
}

dlc_context *dlc_model_clone_context(const dlc_context *original, char *error,
                                     size_t error_size) {
  if (original)
    return createContext({}, original, error, error_size);
  snprintf(error, error ? error_size : 0, "the context is null");
  return nullptr;
}

void dlc_model_destroy_context(dlc_context *context) {
  if (context)
    target::destroyContext(context);
}
