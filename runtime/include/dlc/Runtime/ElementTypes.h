// The names and sizes of the C API's element types.

#ifndef DLC_RUNTIME_ELEMENTTYPES_H
#define DLC_RUNTIME_ELEMENTTYPES_H

#include "dlc/Runtime/API.h"

namespace dlc {

struct ElementTypeInfo {
  dlc_type type;
  const char *name;
  size_t bytes;
  /// NumPy's letter for the kind of number, or 0 if NumPy lacks the type.
  char numpyKind;
};

inline constexpr ElementTypeInfo elementTypeInfos[] = {
    {DLC_FLOAT32, "float32", 4, 'f'}, {DLC_INT64, "int64", 8, 'i'},
    {DLC_INT32, "int32", 4, 'i'},     {DLC_INT16, "int16", 2, 'i'},
    {DLC_INT8, "int8", 1, 'i'},       {DLC_UINT64, "uint64", 8, 'u'},
    {DLC_UINT32, "uint32", 4, 'u'},   {DLC_UINT16, "uint16", 2, 'u'},
    {DLC_UINT8, "uint8", 1, 'u'},     {DLC_BOOL, "bool", 1, 'b'},
    {DLC_FLOAT64, "float64", 8, 'f'}, {DLC_FLOAT16, "float16", 2, 'f'},
    {DLC_BFLOAT16, "bfloat16", 2, 0},
};

/// The result has size 0 if there is no such type.
constexpr ElementTypeInfo getElementTypeInfo(dlc_type type) {
  for (const ElementTypeInfo &info : elementTypeInfos)
    if (info.type == type)
      return info;
  return {type, "unknown", 0, 0};
}

/// The size of a dense tensor, or -1 if a dimension is negative or the size
/// overflows.
constexpr int64_t countTensorBytes(dlc_type type, const int64_t *shape,
                                   int rank) {
  auto bytes = static_cast<int64_t>(getElementTypeInfo(type).bytes);
  for (int axis = 0; axis < rank; ++axis)
    if (shape[axis] < 0 || __builtin_mul_overflow(bytes, shape[axis], &bytes))
      return -1;
  return bytes;
}

} // namespace dlc

#endif // DLC_RUNTIME_ELEMENTTYPES_H
