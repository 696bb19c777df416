// Reads a whole safetensors file, with LLVM's containers.

#ifndef DLC_SUPPORT_SAFETENSORS_H
#define DLC_SUPPORT_SAFETENSORS_H

#include "dlc/Formats/SafetensorsReader.h"
#include "dlc/Support/LLVM.h"

namespace dlc {

struct SafetensorsSummary {
  llvm::StringMap<std::string> metadata;
  /// Null unless something is wrong with the file.
  const char *fault;
};

SafetensorsSummary
readSafetensors(StringRef contents,
                function_ref<void(const SafetensorsReader::Tensor &)> visit);

} // namespace dlc

#endif // DLC_SUPPORT_SAFETENSORS_H
