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
  /// Null if that format lacks the type.
  const char *safetensorsName = nullptr;
  /// If fewer than a byte has. ONNX's files pack such elements.
  int bits = 0;
};

inline constexpr ElementTypeInfo elementTypeInfos[] = {
    {DLC_FLOAT32, "float32", 4, 'f', "F32"},
    {DLC_INT64, "int64", 8, 'i', "I64"},
    {DLC_INT32, "int32", 4, 'i', "I32"},
    {DLC_INT16, "int16", 2, 'i', "I16"},
    {DLC_INT8, "int8", 1, 'i', "I8"},
    {DLC_UINT64, "uint64", 8, 'u', "U64"},
    {DLC_UINT32, "uint32", 4, 'u', "U32"},
    {DLC_UINT16, "uint16", 2, 'u', "U16"},
    {DLC_UINT8, "uint8", 1, 'u', "U8"},
    {DLC_BOOL, "bool", 1, 'b', "BOOL"},
    {DLC_FLOAT64, "float64", 8, 'f', "F64"},
    {DLC_FLOAT16, "float16", 2, 'f', "F16"},
    {DLC_BFLOAT16, "bfloat16", 2, 0, "BF16"},
    {DLC_FLOAT8_E4M3FN, "float8_e4m3fn", 1, 0, "F8_E4M3"},
    {DLC_FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", 1, 0},
    {DLC_FLOAT8_E5M2, "float8_e5m2", 1, 0, "F8_E5M2"},
    {DLC_FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", 1, 0},
    {DLC_FLOAT8_E8M0FNU, "float8_e8m0fnu", 1, 0},
    {DLC_FLOAT6_E2M3FN, "float6_e2m3fn", 1, 0, nullptr, 6},
    {DLC_FLOAT6_E3M2FN, "float6_e3m2fn", 1, 0, nullptr, 6},
    {DLC_FLOAT4_E2M1FN, "float4_e2m1fn", 1, 0, nullptr, 4},
    {DLC_INT4, "int4", 1, 0, nullptr, 4},
    {DLC_UINT4, "uint4", 1, 0, nullptr, 4},
    {DLC_INT2, "int2", 1, 0, nullptr, 2},
    {DLC_UINT2, "uint2", 1, 0, nullptr, 2},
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
  return bytes <= PTRDIFF_MAX ? bytes : -1;
}

} // namespace dlc

#endif // DLC_RUNTIME_ELEMENTTYPES_H
