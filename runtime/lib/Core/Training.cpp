// Short ways to call the functions of a library that trains.

#include "Context.h"

using namespace dlc;
using namespace dlc::runtime;

/// Calls a function whose last output is the loss. Unless null, `rate` is its
/// last input.
static dlc_status callForLoss(DlcCall *call, const char *name,
                              const dlc_input *inputs, const double *rate,
                              dlc_output *outputs, double *loss) {
  if (!call)
    return DLC_INVALID_ARGUMENT;
  call->restart();
  int function = dlc_model_find_function(name);
  dlc_function_info info;
  if (getManifest().variables()->size() == 0 ||
      dlc_model_function_info(function, &info) != DLC_OK)
    call->fail(DLC_INVALID_ARGUMENT,
               "the library does not train; compile it with --train");
  else if (!inputs && info.input_count > (rate != nullptr))
    call->fail(DLC_INVALID_ARGUMENT, "the array of inputs is null");
  if (call->hasFailed())
    return call->status;

  dlc_input *allInputs = call->spareInputs.begin();
  std::copy_n(inputs, info.input_count - (rate != nullptr), allInputs);
  if (rate)
    allInputs[info.input_count - 1] = {rate, DLC_FLOAT64};
  dlc_output *allOutputs = call->spareOutputs.begin();
  int given = info.output_count - 1;
  for (int index = 0; index < given; ++index)
    allOutputs[index] = outputs ? outputs[index] : dlc_output{};
  allOutputs[given] = {loss, sizeof(*loss)};

  dlc_status status = callFunction(*call, function, allInputs, allOutputs);
  if (outputs)
    std::copy_n(allOutputs, given, outputs);
  return status;
}

dlc_status dlc_model_step(dlc_context *context, const dlc_input *inputs,
                          double learning_rate, double *loss) {
  return callForLoss(context, "step", inputs, &learning_rate, nullptr, loss);
}

dlc_status dlc_model_evaluate(dlc_context *context, const dlc_input *inputs,
                              dlc_output *outputs, double *loss) {
  return callForLoss(context, "evaluate", inputs, nullptr, outputs, loss);
}
