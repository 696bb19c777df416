// Reads a whole safetensors file, with LLVM's containers.

#include "dlc/Support/Safetensors.h"

dlc::SafetensorsSummary dlc::readSafetensors(
    StringRef contents,
    function_ref<void(const SafetensorsReader::Tensor &)> visit) {
  auto scratch = std::make_unique_for_overwrite<char[]>(
      SafetensorsReader::getScratchBytes(contents.data(), contents.size()));
  SafetensorsReader reader(contents.data(), contents.size(), scratch.get());
  llvm::StringMap<std::string> metadata;
  reader.onMetadata = {[](void *user, const char *key, const char *value) {
                         (*static_cast<decltype(metadata) *>(user))[key] =
                             value;
                       },
                       &metadata};
  for (SafetensorsReader::Tensor tensor; reader.next(tensor);)
    visit(tensor);
  return {std::move(metadata), reader.getFault()};
}
