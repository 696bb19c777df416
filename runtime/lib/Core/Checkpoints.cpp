// Saves and restores all variables, as a safetensors file.

#include "TensorFile.h"
#include "dlc/Formats/SafetensorsWriter.h"

using namespace dlc;
using namespace dlc::runtime;

namespace {
struct CheckpointWriter final : SafetensorsWriter {
  CheckpointWriter(DlcCall &call, os::File file) : call(call), file(file) {}

  Tensor describe(size_t index) override {
    const manifest::Tensor &variable = *getManifest().variables()->Get(index);
    described = describeFixed(variable);
    return {variable.name()->string_view(),
            described.type,
            {described.shape, static_cast<size_t>(described.rank)}};
  }

  void writeElements(size_t index) override {
    size_t bytes = countBytes(*getManifest().variables()->Get(index));
    if (!copy.reserve(bytes))
      error = os::outOfMemory;
    else if (!error && readVariable(call, index, copy.data()))
      write({copy.data(), bytes});
  }

  void write(std::string_view bytes) override {
    if (!error)
      error = os::write(file, bytes.data(), bytes.size());
  }

  DlcCall &call;
  os::File file;
  dlc_input described;
  Buffer copy;
  os::Cause error = nullptr;
};
} // namespace

static os::Cause writeCheckpoint(os::File file, void *call) {
  CheckpointWriter writer(*static_cast<DlcCall *>(call), file);
  SafetensorsWriter::Entry version = {manifest::checkpointVersionKey,
                                      manifest::checkpointVersion};
  writer.writeFile(getManifest().variables()->size(), {&version, 1});
  return writer.call.hasFailed() ? writer.call.message : writer.error;
}

static bool startCall(DlcCall &call, const char *path) {
  call.restart();
  if (getManifest().variables()->size() == 0)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "the library has no state; compile it with --train");
  return path || call.fail(DLC_INVALID_ARGUMENT, "the path is null");
}

dlc_status dlc_model_save_state(dlc_context *context, const char *path) {
  if (!context || !startCall(*context, path))
    return DLC_INVALID_ARGUMENT;
  if (os::Cause cause = os::replaceFile(path, writeCheckpoint,
                                        static_cast<DlcCall *>(context)))
    context->fail(DLC_OUT_OF_RESOURCES, "%s: cannot save the state: %s", path,
                  cause);
  return context->status;
}

dlc_status dlc_model_restore_state(dlc_context *context, const char *path) {
  if (!context || !startCall(*context, path))
    return DLC_INVALID_ARGUMENT;
  const manifest::Tensors &variables = *getManifest().variables();
  TensorFile file(*context, path);
  if (!file.open(variables))
    return context->status;

  // A file of weights alone leaves the optimiser as it is.
  int step = dlc_model_find_parameter("dlc.step");
  bool isCheckpoint = step >= 0 && file.tensors[step].data;
  for (size_t index = 0; index < variables.size(); ++index)
    if ((isCheckpoint ||
         !variables[index]->name()->string_view().starts_with("dlc.")) &&
        !file.require(index))
      return context->status;
  for (size_t index = 0; index < variables.size(); ++index)
    if (file.tensors[index].data &&
        !writeVariable(*context, index, file.tensors[index].data))
      break;
  return context->status;
}
