// Element types by their numbers, which are the same in ONNX and in the C API.

#include "dlc/Support/ElementTypes.h"
#include "dlc/Runtime/API.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

static auto listTypes(MLIRContext *context) {
  Builder b(context);
  auto getUnsigned = [&](unsigned width) {
    return b.getIntegerType(width, /*isSigned=*/false);
  };
  return std::to_array<std::pair<dlc_type, Type>>({
      {DLC_FLOAT64, b.getF64Type()},
      {DLC_FLOAT32, b.getF32Type()},
      {DLC_FLOAT16, b.getF16Type()},
      {DLC_BFLOAT16, b.getBF16Type()},
      {DLC_FLOAT8_E4M3FN, b.getType<Float8E4M3FNType>()},
      {DLC_FLOAT8_E4M3FNUZ, b.getType<Float8E4M3FNUZType>()},
      {DLC_FLOAT8_E5M2, b.getType<Float8E5M2Type>()},
      {DLC_FLOAT8_E5M2FNUZ, b.getType<Float8E5M2FNUZType>()},
      {DLC_FLOAT8_E8M0FNU, b.getType<Float8E8M0FNUType>()},
      {DLC_FLOAT6_E2M3FN, b.getType<Float6E2M3FNType>()},
      {DLC_FLOAT6_E3M2FN, b.getType<Float6E3M2FNType>()},
      {DLC_FLOAT4_E2M1FN, b.getType<Float4E2M1FNType>()},
      {DLC_INT64, b.getI64Type()},
      {DLC_INT32, b.getI32Type()},
      {DLC_INT16, b.getI16Type()},
      {DLC_INT8, b.getI8Type()},
      {DLC_INT4, b.getI4Type()},
      {DLC_INT2, b.getI2Type()},
      {DLC_UINT64, getUnsigned(64)},
      {DLC_UINT32, getUnsigned(32)},
      {DLC_UINT16, getUnsigned(16)},
      {DLC_UINT8, getUnsigned(8)},
      {DLC_UINT4, getUnsigned(4)},
      {DLC_UINT2, getUnsigned(2)},
      {DLC_BOOL, b.getI1Type()},
  });
}

Type dlc::getNumberedType(int64_t number, MLIRContext *context) {
  for (auto [candidate, type] : listTypes(context))
    if (candidate == number)
      return type;
  return nullptr;
}

std::optional<int32_t> dlc::getTypeNumber(Type type) {
  for (auto [number, candidate] : listTypes(type.getContext()))
    if (candidate == type)
      return number;
  return std::nullopt;
}

bool dlc::isStorageOnly(Type elementType) {
  if (elementType.isFloat())
    return elementType.getIntOrFloatBitWidth() <= 16;
  return elementType.isInteger(2) || elementType.isInteger(4);
}

int64_t dlc::getByteWidth(Type elementType) {
  return llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8);
}
