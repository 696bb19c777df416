// Loads a model's parameters by name, and runs the code that prepares them.

#include "TensorFile.h"

#include <stdio.h>
#include <string.h>

using namespace dlc;
using namespace dlc::runtime;

/// It lies beside the file that holds this code.
static void findDefaultFile(char (&path)[os::maxPathBytes]) {
  os::findOwnFile(path);
  char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  snprintf(name, std::end(path) - name, "%s",
           manifest::findMetadata(getManifest(), "weights_file"));
}

bool runtime::loadParameters(DlcCall &call, const char *path) {
  const manifest::Tensors &parameters = *getManifest().parameters();
  if (parameters.size() == 0)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "the model has all its weights built in; compile it with "
                     "--external-weights to load others");
  char defaultPath[os::maxPathBytes];
  if (!path) {
    findDefaultFile(defaultPath);
    path = defaultPath;
  }
  TensorFile file(call, path);
  if (!file.open(parameters))
    return false;
  for (size_t index = 0; index < parameters.size(); ++index) {
    if (!file.require(index))
      return false;
    call.inputBytes[index] = countBytes(*parameters[index]);
  }
  call.inputTensors = &parameters;
  call.inputs = file.tensors.begin();
  target::run(call, dlc_prepare);
  return !call.hasFailed();
}
