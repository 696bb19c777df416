// What is common to the tensors of all file formats.

#include "Tensor.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

Tensor dlc::tool::readTensor(StringRef path, dlc_type expected) {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    refuse(path + ": " + file.getError().message());
  try {
    StringRef contents = (*file)->getBuffer();
    if (contents.empty())
      refuse("the file is empty");
    Tensor tensor = path.ends_with(".pb") ? parseTensorProto(contents)
                                          : parseNpy(contents, expected);
    if (tensor.type == DLC_BOOL)
      for (char &byte : tensor.bytes)
        byte = byte ? 1 : 0;
    return tensor;
  } catch (const std::runtime_error &error) {
    refuse(path + ": " + error.what());
  }
}

Tensor::Tensor(dlc_type type, ArrayRef<int64_t> shape)
    : type(type), shape(shape) {
  if (shape.size() > DLC_MAX_RANK)
    refuse(formatv("the rank is {0}, and the limit is {1}", shape.size(),
                   DLC_MAX_RANK));
  if (countBytes() > INT64_MAX)
    refuse("the tensor's size is negative or overflows");
}

size_t Tensor::countBytes() const {
  return countTensorBytes(type, shape.data(), static_cast<int>(shape.size()));
}

dlc_input Tensor::asInput() const {
  dlc_input input = {bytes.data(), type, static_cast<int32_t>(shape.size())};
  copy(shape, input.shape);
  return input;
}

const fltSemantics *dlc::tool::getFloatSemantics(dlc_type type) {
  switch (type) {
  case DLC_FLOAT16:
    return &APFloat::IEEEhalf();
  case DLC_BFLOAT16:
    return &APFloat::BFloat();
  case DLC_FLOAT8_E4M3FN:
    return &APFloat::Float8E4M3FN();
  case DLC_FLOAT8_E4M3FNUZ:
    return &APFloat::Float8E4M3FNUZ();
  case DLC_FLOAT8_E5M2:
    return &APFloat::Float8E5M2();
  case DLC_FLOAT8_E5M2FNUZ:
    return &APFloat::Float8E5M2FNUZ();
  case DLC_FLOAT8_E8M0FNU:
    return &APFloat::Float8E8M0FNU();
  case DLC_FLOAT6_E2M3FN:
    return &APFloat::Float6E2M3FN();
  case DLC_FLOAT6_E3M2FN:
    return &APFloat::Float6E3M2FN();
  case DLC_FLOAT4_E2M1FN:
    return &APFloat::Float4E2M1FN();
  case DLC_FLOAT32:
    return &APFloat::IEEEsingle();
  case DLC_FLOAT64:
    return &APFloat::IEEEdouble();
  default:
    return nullptr;
  }
}

static APSInt getBits(const dlc_output &tensor, size_t index) {
  ElementTypeInfo type = getElementTypeInfo(tensor.type);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<char *>(tensor.data) + index * type.bytes,
              type.bytes);
  return APSInt(APInt(64, bits).trunc(type.bits ? type.bits : type.bytes * 8),
                !StringRef(type.name).starts_with("int"));
}

double dlc::tool::getElement(const dlc_output &tensor, size_t index) {
  APSInt bits = getBits(tensor, index);
  if (const fltSemantics *semantics = getFloatSemantics(tensor.type))
    return APFloat(*semantics, bits).convertToDouble();
  return bits.isSigned() ? static_cast<double>(bits.getSExtValue())
                         : static_cast<double>(bits.getZExtValue());
}

std::string dlc::tool::formatElement(const dlc_output &tensor, size_t index) {
  if (getFloatSemantics(tensor.type))
    return formatv("{0}", format("%g", getElement(tensor, index)));
  return toString(getBits(tensor, index), 10);
}
