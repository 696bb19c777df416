// The metadata of a safetensors file.

#include "dlc/Support/SafetensorsMetadata.h"
#include "Safetensors.h"

llvm::StringMap<std::string> dlc::readSafetensorsMetadata(StringRef contents) {
  llvm::StringMap<std::string> metadata;
  runtime::SafetensorsReader reader(contents.data(), contents.size());
  reader.onMetadata = {[](void *user, const char *key, const char *value) {
                         (*static_cast<decltype(metadata) *>(user))[key] =
                             value;
                       },
                       &metadata};
  for (runtime::SafetensorsReader::Tensor tensor; reader.next(tensor);) {
  }
  return metadata;
}
