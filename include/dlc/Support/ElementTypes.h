// The sizes and numbers of element types.

#ifndef DLC_SUPPORT_ELEMENTTYPES_H
#define DLC_SUPPORT_ELEMENTTYPES_H

#include "dlc/Support/LLVM.h"

#include <optional>

namespace dlc {

/// Whether it has no arithmetic: a float of under 32 bits, or int2 or int4.
bool isStorageOnly(Type elementType);
inline bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// A boolean takes a byte, as does all that is smaller.
int64_t getByteWidth(Type elementType);

/// The numbers are the same in ONNX and in the C API. Null if no tensor can
/// have such elements.
Type getNumberedType(int64_t number, MLIRContext *context);
std::optional<int32_t> getTypeNumber(Type type);

} // namespace dlc

#endif // DLC_SUPPORT_ELEMENTTYPES_H
