// The functions that an application calls. The compiler gives them the model's
// prefix in place of `dlc_model`.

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
  const manifest::Tensor &tensor = *getManifest().inputs()->Get(index);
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
  call.inputBytes[index] = bytes;
  return true;
}

static bool checkArguments(DlcCall &call) {
  if (!call.inputs && call.inputBytes.size())
    return call.fail(DLC_INVALID_ARGUMENT, "the array of inputs is null");
  if (!call.outputs && call.ownedOutputs.size())
    return call.fail(DLC_INVALID_ARGUMENT, "the array of outputs is null");
  for (Binding &binding : call.bindings)
    binding.input = nullptr;
  for (size_t index = 0; index < call.inputBytes.size(); ++index)
    if (!checkInput(call, index))
      return false;
  return true;
}

/// The program declares a shape that depends on data only once it knows it.
static void forgetOutputShapes(DlcCall &call) {
  dlc_output *output = call.outputs;
  for (const manifest::Tensor *tensor : *getManifest().outputs()) {
    output->bytes = 0;
    output->type = tensor->type();
    output->rank = 0;
    for (const manifest::Dimension *dimension : *tensor->shape())
      output->shape[output->rank++] = dimension->size();
    ++output;
  }
}

enum class Mode : uint8_t { Shapes, Host, Device };

static dlc_status callProgram(DlcCall *call, const dlc_input *inputs,
                              dlc_output *outputs, Mode mode,
                              void *stream = nullptr) {
  if (!call)
    return DLC_INVALID_ARGUMENT;
  call->inputs = inputs;
  call->outputs = outputs;
  call->shapesOnly = mode == Mode::Shapes;
  call->isOnDevice = mode == Mode::Device;
  call->stream = stream;
  call->status.store(DLC_OK, std::memory_order_relaxed);
  call->message[0] = 0;
  if (call->isOnDevice && getManifest().gpu() == 0) {
    call->fail(DLC_INVALID_ARGUMENT,
               "the model was compiled for the processor, and cannot take data "
               "on a GPU");
  } else if (checkArguments(*call)) {
    forgetOutputShapes(*call);
    target::run(*call, dlc_program);
    call->runs += !call->shapesOnly;
  }
  return call->status.load(std::memory_order_relaxed);
}

dlc_status dlc_model_run(dlc_context *context, const dlc_input *inputs,
                         dlc_output *outputs) {
  return callProgram(context, inputs, outputs, Mode::Host);
}

dlc_status dlc_model_run_on_device(dlc_context *context,
                                   const dlc_input *inputs, dlc_output *outputs,
                                   void *stream) {
  return callProgram(context, inputs, outputs, Mode::Device, stream);
}

dlc_status dlc_model_infer_shapes(dlc_context *context, const dlc_input *inputs,
                                  dlc_output *outputs) {
  return callProgram(context, inputs, outputs, Mode::Shapes);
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

static dlc_context *createContext(const dlc_options &options,
                                  const dlc_context *original,
                                  const manifest::Tensors &inputs, char *error,
                                  size_t errorSize) {
  const manifest::Manifest &manifest = getManifest();
  dlc_context *context = target::createContext(options, original);
  if (context) {
    context->inputTensors = &inputs;
    if (!context->bindings.allocate(manifest.symbols()->size()) ||
        !context->inputBytes.allocate(inputs.size()) ||
        !context->ownedOutputs.allocate(manifest.outputs()->size()) ||
        !context->launchTimes.allocate(manifest.launches()->size()))
      context->fail(DLC_OUT_OF_RESOURCES, "out of memory for a context");
  }
  return keepIfWhole(context, error, errorSize);
}

dlc_context *dlc_model_create_context(const dlc_options *given, char *error,
                                      size_t error_size) {
  dlc_options options = {};
  if (given && given->size < sizeof(dlc_options)) {
    snprintf(error, error ? error_size : 0,
             "options.size must be sizeof(dlc_options)");
    return nullptr;
  }
  if (given)
    options = *given;
  const manifest::Manifest &manifest = getManifest();
  if (manifest.parameters()->size() == 0 && !options.weights)
    return createContext(options, nullptr, *manifest.inputs(), error,
                         error_size);

  // A context of its own loads the weights, so that its memory is freed after.
  dlc_context *loader = createContext(options, nullptr, *manifest.parameters(),
                                      error, error_size);
  if (!loader)
    return nullptr;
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
    return createContext({}, original, *getManifest().inputs(), error,
                         error_size);
  snprintf(error, error ? error_size : 0, "the context is null");
  return nullptr;
}

void dlc_model_destroy_context(dlc_context *context) {
  if (context)
    target::destroyContext(context);
}

//===----------------------------------------------------------------------===//
// The signature
//===----------------------------------------------------------------------===//

static int findTensor(const manifest::Tensors &tensors, const char *name) {
  for (unsigned index = 0; name && index < tensors.size(); ++index)
    if (strcmp(tensors[index]->name()->c_str(), name) == 0)
      return static_cast<int>(index);
  return -1;
}

static dlc_status describeTensor(const manifest::Tensors &tensors, int index,
                                 dlc_tensor_info *info) {
  if (!info || static_cast<unsigned>(index) >= tensors.size())
    return DLC_INVALID_ARGUMENT;
  const manifest::Tensor &tensor = *tensors[index];
  *info = {tensor.name()->c_str(), tensor.type()};
  for (const manifest::Dimension *dimension : *tensor.shape()) {
    if (dimension->size() < 0)
      info->dim_names[info->rank] =
          getManifest().symbols()->Get(dimension->symbol())->c_str();
    info->shape[info->rank++] = dimension->size();
  }
  return DLC_OK;
}

int dlc_model_input_count() {
  return static_cast<int>(getManifest().inputs()->size());
}

int dlc_model_output_count() {
  return static_cast<int>(getManifest().outputs()->size());
}

int dlc_model_find_input(const char *name) {
  return findTensor(*getManifest().inputs(), name);
}

int dlc_model_find_output(const char *name) {
  return findTensor(*getManifest().outputs(), name);
}

dlc_status dlc_model_input_info(int index, dlc_tensor_info *info) {
  return describeTensor(*getManifest().inputs(), index, info);
}

dlc_status dlc_model_output_info(int index, dlc_tensor_info *info) {
  return describeTensor(*getManifest().outputs(), index, info);
}

const char *dlc_model_output_label(int index, int64_t number) {
  const manifest::Tensors &outputs = *getManifest().outputs();
  if (static_cast<unsigned>(index) >= outputs.size())
    return nullptr;
  const auto *labels = outputs[index]->labels();
  return labels && static_cast<uint64_t>(number) < labels->size()
             ? labels->Get(number)->c_str()
             : nullptr;
}
