// Loads a model's parameters by name, and runs the code that prepares them.

#include "Context.h"
#include "Safetensors.h"
#include "dlc/Runtime/ElementTypes.h"
#include "dlc/Runtime/Fingerprint.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

using namespace dlc;
using namespace dlc::runtime;

namespace {
class MappedFile {
public:
  MappedFile() = default;
  MappedFile(const MappedFile &) = delete;
  ~MappedFile() {
    if (size)
      munmap(data, size);
  }

  /// Gives an error number, or 0.
  int map(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
      return errno;
    struct stat status = {};
    fstat(file, &status);
    int error = S_ISDIR(status.st_mode) ? EISDIR : 0;
    if (!error && status.st_size > 0) {
      data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
      if (data == MAP_FAILED)
        error = errno;
      else
        size = status.st_size;
    }
    close(file);
    return error;
  }

  void *data = nullptr;
  size_t size = 0;
};

/// As in "float32[2, 3]".
struct Description {
  explicit Description(const dlc_input &tensor) {
    char *end =
        text + sprintf(text, "%s[", getElementTypeInfo(tensor.type).name);
    for (int axis = 0; axis < tensor.rank; ++axis)
      end += sprintf(end, "%s%" PRId64, axis ? ", " : "", tensor.shape[axis]);
    strcpy(end, "]");
  }
  char text[32 + 22 * DLC_MAX_RANK];
};
} // namespace

/// NAME.safetensors, beside the file that holds this code.
static void findDefaultFile(char (&path)[PATH_MAX]) {
  Dl_info library = {}, program = {};
  dladdr(dlc_manifest, &library);
  dladdr(reinterpret_cast<void *>(getauxval(AT_PHDR)), &program);
  // The program's own name is only what it was started as.
  char resolved[PATH_MAX] = "";
  if (library.dli_fbase == program.dli_fbase)
    library.dli_fname = realpath("/proc/self/exe", resolved) ? resolved : "";
  const char *slash = strrchr(library.dli_fname, '/');
  snprintf(path, PATH_MAX, "%.*s%s.safetensors",
           slash ? static_cast<int>(slash + 1 - library.dli_fname) : 0,
           library.dli_fname, getManifest().name()->c_str());
}

static bool takeTensor(DlcCall &call, const SafetensorsReader::Tensor &stored,
                       Array<dlc_input> &inputs, const char *path) {
  const manifest::Tensors &parameters = *getManifest().parameters();
  auto found = std::partition_point(
      parameters.begin(), parameters.end(), [&](const auto *parameter) {
        return strcmp(parameter->name()->c_str(), stored.name) < 0;
      });
  if (found == parameters.end() ||
      strcmp(found->name()->c_str(), stored.name)) {
    const auto *builtIn = getManifest().built_in()->LookupByKey(stored.name);
    return !builtIn ||
           builtIn->fingerprint() ==
               takeFingerprint(static_cast<const char *>(stored.contents.data),
                               stored.bytes) ||
           call.fail(
               DLC_INVALID_ARGUMENT,
               "%s: '%s' is compiled into the library with another value; "
               "to change it, compile the model again",
               path, stored.name);
  }

  dlc_input needed = {.type = found->type()};
  for (const manifest::Dimension *dimension : *found->shape())
    needed.shape[needed.rank++] = dimension->size();
  Description has(stored.contents), needs(needed);
  if (strcmp(has.text, needs.text) != 0)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "%s: '%s' is %s, but the model needs %s", path,
                     stored.name, has.text, needs.text);
  size_t index = found - parameters.begin();
  if (inputs[index].data)
    return call.fail(DLC_INVALID_ARGUMENT, "%s: '%s' is there twice", path,
                     stored.name);
  inputs[index] = stored.contents;
  call.inputBytes[index] = stored.bytes;
  return true;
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
  auto refuse = [&](const char *cause) {
    return call.fail(DLC_INVALID_ARGUMENT, "%s: cannot load the weights: %s",
                     path, cause);
  };
  MappedFile file;
  Array<dlc_input> inputs;
  if (int error = inputs.allocate(parameters.size()) ? file.map(path) : ENOMEM)
    return refuse(strerror(error));

  SafetensorsReader reader(static_cast<const char *>(file.data), file.size);
  for (SafetensorsReader::Tensor stored; reader.next(stored);)
    if (!takeTensor(call, stored, inputs, path))
      return false;
  if (reader.getFault())
    return refuse(reader.getFault());
  for (size_t index = 0; index < inputs.size(); ++index)
    if (!inputs[index].data)
      return call.fail(DLC_INVALID_ARGUMENT, "%s: '%s' is missing", path,
                       parameters[index]->name()->c_str());

  call.inputs = inputs.begin();
  target::run(call, dlc_prepare);
  return !call.hasFailed();
}
