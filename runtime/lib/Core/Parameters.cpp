// Loads a model's parameters by name, and runs the code that prepares them.

#include "TensorFile.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

using namespace dlc;
using namespace dlc::runtime;

/// It lies beside the file that holds this code.
static void findDefaultFile(char (&path)[PATH_MAX]) {
  Dl_info library = {}, program = {};
  dladdr(dlc_manifest, &library);
  dladdr(reinterpret_cast<void *>(getauxval(AT_PHDR)), &program);
  // The program's own name is only what it was started as.
  char resolved[PATH_MAX] = "";
  if (library.dli_fbase == program.dli_fbase)
    library.dli_fname = realpath("/proc/self/exe", resolved) ? resolved : "";
  const char *slash = strrchr(library.dli_fname, '/');
  snprintf(path, PATH_MAX, "%.*s%s",
           slash ? static_cast<int>(slash + 1 - library.dli_fname) : 0,
           library.dli_fname,
           manifest::findMetadata(getManifest(), "weights_file"));
}

bool runtime::loadParameters(DlcCall &call, const char *path) {
  const manifest::Tensors &parameters = *getManifest().parameters();
  if (parameters.size() == 0)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "the model has all its weights built in; compile it with "
                     "--external-weights to load others");
  char defaultPath[PATH_MAX];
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
