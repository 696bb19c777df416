// Saves and restores all variables, as a safetensors file.

#include "TensorFile.h"
#include "dlc/Runtime/Draft.h"
#include "dlc/Runtime/ElementTypes.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

using namespace dlc;
using namespace dlc::runtime;

/// The format allows no gaps, so the widest go first to keep all aligned.
template <typename Visit>
static void forEachInFileOrder(Visit visit) {
  const manifest::Tensors &variables = *getManifest().variables();
  for (size_t width = 8; width > 0; width /= 2)
    for (size_t index = 0; index < variables.size(); ++index)
      if (getElementTypeInfo(variables[index]->type()).bytes == width)
        visit(index, *variables[index]);
}

static void writeHeader(FILE *file) {
  uint64_t length = 0;
  fwrite(&length, sizeof(length), 1, file);
  length = fprintf(file, R"({"__metadata__":{"%s":"%s"})",
                   manifest::checkpointVersionKey, manifest::checkpointVersion);
  size_t offset = 0;
  forEachInFileOrder([&](size_t, const manifest::Tensor &tensor) {
    length += fprintf(file, ",\"");
    for (unsigned char c : tensor.name()->string_view())
      length +=
          fprintf(file, c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
    length += fprintf(file, R"(":{"dtype":"%s","shape":[)",
                      getElementTypeInfo(tensor.type()).safetensorsName);
    for (size_t axis = 0; axis < tensor.shape()->size(); ++axis)
      length += fprintf(file, "%s%" PRId64, axis ? "," : "",
                        tensor.shape()->Get(axis)->size());
    size_t end = offset + countBytes(tensor);
    length += fprintf(file, R"(],"data_offsets":[%zu,%zu]})", offset, end);
    offset = end;
  });
  length += fprintf(file, "%-*s", static_cast<int>(8 - length % 8), "}");
  fseek(file, 0, SEEK_SET);
  fwrite(&length, sizeof(length), 1, file);
  fseek(file, 0, SEEK_END);
}

/// Gives an error number, or 0.
static int writeAndClose(DlcCall &call, FILE *file) {
  writeHeader(file);
  Buffer copy;
  int error = 0;
  forEachInFileOrder([&](size_t index, const manifest::Tensor &tensor) {
    size_t bytes = countBytes(tensor);
    if (!copy.reserve(bytes))
      error = ENOMEM;
    else if (!error && readVariable(call, index, copy.data()) &&
             fwrite(copy.data(), 1, bytes, file) != bytes)
      error = errno;
  });
  if (!error && (fflush(file) != 0 || ferror(file)))
    error = errno ? errno : EIO;
  return fclose(file) != 0 && !error ? errno : error;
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
  Draft draft;
  int error = draft.open(path);
  if (!error) {
    char name[PATH_MAX + sizeof("/state")];
    snprintf(name, sizeof(name), "%s/state", draft.getFolder());
    FILE *file = fopen(name, "wxe");
    error = file ? writeAndClose(*context, file) : errno;
  }
  if (!error && !context->hasFailed())
    error = draft.commit("state", path, /*isDurable=*/true);
  if (error)
    context->fail(DLC_OUT_OF_RESOURCES, "%s: cannot save the state: %s", path,
                  strerror(error));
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
