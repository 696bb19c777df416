// The metadata of a safetensors file.

#ifndef DLC_SUPPORT_SAFETENSORSMETADATA_H
#define DLC_SUPPORT_SAFETENSORSMETADATA_H

#include "dlc/Support/LLVM.h"
#include "llvm/ADT/StringMap.h"

namespace dlc {

/// Empty if it has none, or is not such a file.
llvm::StringMap<std::string> readSafetensorsMetadata(StringRef contents);

} // namespace dlc

#endif // DLC_SUPPORT_SAFETENSORSMETADATA_H
