// Finds some of the manifest's tensors in a safetensors file.

#include "TensorFile.h"
#include "dlc/Formats/SafetensorsReader.h"
#include "dlc/Runtime/ElementTypes.h"
#include "dlc/Runtime/Fingerprint.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

using namespace dlc;
using namespace dlc::runtime;

namespace {
/// As in "float32[2, 3]".
struct Description {
  explicit Description(const dlc_input &tensor) {
    char *end = text;
    auto add = [&](const char *format, auto... values) {
      end += snprintf(end, std::end(text) - end, format, values...);
    };
    add("%s[", getElementTypeInfo(tensor.type).name);
    for (int axis = 0; axis < tensor.rank; ++axis)
      add("%s%" PRId64, axis ? ", " : "", tensor.shape[axis]);
    add("%s", "]");
  }
  char text[32 + 22 * DLC_MAX_RANK];
};
} // namespace

TensorFile::~TensorFile() {
  if (file.size)
    os::unmap(file);
}

bool TensorFile::open(const manifest::Tensors &list) {
  wanted = &list;
  auto refuse = [&](os::Cause cause) {
    return call.fail(cause == os::outOfMemory ? DLC_OUT_OF_RESOURCES
                                              : DLC_INVALID_ARGUMENT,
                     "%s: cannot load the weights: %s", path, cause);
  };
  if (os::Cause cause =
          tensors.allocate(list.size()) ? os::map(path, file) : os::outOfMemory)
    return refuse(cause);
  Buffer scratch;
  if (!scratch.reserve(
          SafetensorsReader::getScratchBytes(file.data, file.size)))
    return refuse(os::outOfMemory);
  SafetensorsReader reader(file.data, file.size, scratch.data());
  for (SafetensorsReader::Tensor stored; reader.next(stored);)
    if (!take(stored.name, stored.contents, stored.bytes))
      return false;
  return !reader.getFault() || refuse(reader.getFault());
}

/// The entry `kind.name` of the manifest's metadata, or null.
static const char *findNote(const char *kind, const char *name) {
  char key[1024];
  snprintf(key, sizeof(key), "%s.%s", kind, name);
  return manifest::findMetadata(getManifest(), key);
}

/// Null unless it is wanted.
dlc_input *TensorFile::find(const char *name) const {
  auto found = std::partition_point(
      wanted->begin(), wanted->end(), [&](const auto *tensor) {
        return strcmp(tensor->name()->c_str(), name) < 0;
      });
  return found != wanted->end() && strcmp(found->name()->c_str(), name) == 0
             ? &tensors[found - wanted->begin()]
             : nullptr;
}

bool TensorFile::take(const char *name, const dlc_input &contents,
                      size_t bytes) {
  dlc_input *tensor = find(name);
  if (!tensor && findNote("lost", name))
    return call.fail(
        DLC_INVALID_ARGUMENT,
        "%s: '%s' cannot be loaded, since PyTorch's exporter merged it "
        "or folded it away; export with optimize=False",
        path, name);
  if (!tensor) {
    const auto *builtIn = getManifest().built_in()->LookupByKey(name);
    return !builtIn ||
           builtIn->fingerprint() ==
               takeFingerprint(static_cast<const char *>(contents.data),
                               bytes) ||
           call.fail(
               DLC_INVALID_ARGUMENT,
               "%s: '%s' is compiled into the library with another value; "
               "to change it, compile the model again",
               path, name);
  }

  Description has(contents),
      needs(describeFixed(*wanted->Get(tensor - tensors.begin())));
  if (strcmp(has.text, needs.text) != 0)
    return call.fail(DLC_INVALID_ARGUMENT,
                     "%s: '%s' is %s, but the model needs %s", path, name,
                     has.text, needs.text);
  if (tensor->data)
    return call.fail(DLC_INVALID_ARGUMENT, "%s: '%s' is there twice", path,
                     name);
  *tensor = contents;
  return true;
}

bool TensorFile::require(size_t index) {
  const char *name = wanted->Get(index)->name()->c_str();
  if (const char *original =
          tensors[index].data ? nullptr : findNote("tied", name))
    if (const dlc_input *shared = find(original))
      tensors[index] = *shared;
  return tensors[index].data ||
         call.fail(DLC_INVALID_ARGUMENT, "%s: '%s' is missing", path, name);
}
