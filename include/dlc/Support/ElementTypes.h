// Element types by their numbers, which are the same in ONNX and in the C API.

#ifndef DLC_SUPPORT_ELEMENTTYPES_H
#define DLC_SUPPORT_ELEMENTTYPES_H

#include "dlc/Support/LLVM.h"

#include <optional>

namespace dlc {

/// Null if no tensor can have such elements.
Type getNumberedType(int64_t number, MLIRContext *context);
std::optional<int32_t> getTypeNumber(Type type);

} // namespace dlc

#endif // DLC_SUPPORT_ELEMENTTYPES_H
