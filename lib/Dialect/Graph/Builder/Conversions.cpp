// Builds conversions between element types. Of the narrow ones, only fp16 and
// bf16 have instructions; the others are integer arithmetic on their bits.

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"

using namespace dlc;
using namespace dlc::graph;
using llvm::APFloat;

/// The layout of an `f32`.
static constexpr int fractionBits = 23;
static constexpr int exponentBias = 127;

static Type getUnsigned(GraphBuilder &builder, unsigned width) {
  return builder.getIntegerType(width, /*isSigned=*/false);
}

static double getCode(const APFloat &value) {
  return static_cast<double>(value.bitcastToAPInt().getZExtValue());
}

Value GraphBuilder::bitcast(Value input, Type elementType) {
  return make<ElementwiseOp>(TensorType::get(getShape(input), elementType),
                             Fn::Bitcast, input);
}

Value GraphBuilder::widen(Value input) {
  Type type = getElementType(input);
  if (!isStorageOnly(type))
    return input;
  if (isHalf(type))
    return make<ElementwiseOp>(TensorType::get(getShape(input), getF32Type()),
                               Fn::Cast, input);

  Value bits = convert(
      bitcast(input, getUnsigned(*this, 8 * getByteWidth(type))), getI32Type());
  unsigned width = type.getIntOrFloatBitWidth();
  int count = 1 << width;
  bits = apply(Fn::And, bits, count - 1);
  if (type.isUnsignedInteger())
    return bits;
  if (type.isInteger())
    return apply(Fn::Sub, apply(Fn::Xor, bits, count >> 1), count >> 1);

  SmallVector<float> values;
  for (int code : llvm::seq(count)) {
    APFloat value(cast<mlir::FloatType>(type).getFloatSemantics(),
                  llvm::APInt(width, code));
    // A NaN of a format with no fraction would convert to infinity.
    values.push_back(value.isNaN() ? NAN : value.convertToFloat());
  }
  return gather(constant(TensorType::get(Dim(count), getF32Type()),
                         mlir::HeapAsmResourceBlob::allocateAndCopyInferAlign(
                             ArrayRef(values))),
                bits, 0);
}

/// The bits, as an `i32`, of the nearest float of 8 bits or fewer.
Value GraphBuilder::encodeSmallFloat(Value input, mlir::FloatType type,
                                     bool saturates) {
  const llvm::fltSemantics &format = type.getFloatSemantics();
  int fraction = static_cast<int>(APFloat::semanticsPrecision(format)) - 1;
  int least = APFloat::semanticsMinExponent(format) + exponentBias;
  APFloat largest = APFloat::getLargest(format);

  // The magnitude in units of the last place, which counts on from one
  // exponent into the next.
  Value magnitude =
      apply(Fn::Min, apply(Fn::Abs, input), 2 * largest.convertToDouble());
  Value exponent = apply(
      Fn::Max, apply(Fn::Shr, bitcast(magnitude, getI32Type()), fractionBits),
      least);
  Value inverse = apply(
      Fn::Sub, {scalar(getI32Type(), 2 * exponentBias + fraction), exponent});
  Value units =
      apply(Fn::Mul, {magnitude, bitcast(apply(Fn::Shl, inverse, fractionBits),
                                         getF32Type())});
  Value code =
      apply(Fn::Add, {apply(Fn::Shl, apply(Fn::Sub, exponent, least), fraction),
                      convert(apply(Fn::Round, units), getI32Type())});

  // Infinity, or else NaN, has the code after the largest value's.
  bool hasNaN = APFloat::semanticsHasNaN(format);
  code = apply(Fn::Min, code, getCode(largest) + (hasNaN && !saturates));
  Value isNumber = apply(Fn::Eq, {input, input});
  code =
      apply(Fn::Select,
            {isNumber, code,
             scalar(getI32Type(), getCode(hasNaN ? APFloat::getNaN(format)
                                                 : APFloat::getZero(format)))});

  Value isNegative = apply(Fn::Lt, bitcast(input, getI32Type()), 0);
  if (!APFloat::getZero(format, /*Negative=*/true).isNegative())
    isNegative = apply(Fn::And, {isNegative, convert(code, getI1Type())});
  return apply(Fn::Or, {code, apply(Fn::Shl, convert(isNegative, getI32Type()),
                                    type.getWidth() - 1)});
}

Value GraphBuilder::convert(Value input, Type elementType, bool saturates) {
  if (getElementType(input) == elementType)
    return input;
  input = widen(input);
  if (!isStorageOnly(elementType) ||
      (elementType.isF16() && getElementType(input).isFloat()) ||
      (elementType.isBF16() && getElementType(input).isF32()))
    return make<ElementwiseOp>(TensorType::get(getShape(input), elementType),
                               Fn::Cast, input);

  auto fromBits = [&](Value bits) {
    return bitcast(
        convert(bits, getUnsigned(*this, 8 * getByteWidth(elementType))),
        elementType);
  };
  if (elementType.isInteger())
    return fromBits(apply(Fn::And, convert(input, getI32Type()),
                          (1 << elementType.getIntOrFloatBitWidth()) - 1));

  input = convert(input, getF32Type());
  if (isHalf(elementType))
    return convert(input, elementType);
  if (isa<mlir::Float8E8M0FNUType>(elementType))
    return fromBits(apply(Fn::Shr, bitcast(input, getI32Type()), fractionBits));
  return fromBits(
      encodeSmallFloat(input, cast<mlir::FloatType>(elementType), saturates));
}

Value GraphBuilder::narrowResult(Value result, Type elementType) {
  if (!isHalf(elementType) || !getElementType(result).isF32())
    return convert(result, elementType, /*saturates=*/false);
  return make<ElementwiseOp>(TensorType::get(getShape(result), elementType),
                             Fn::Cast, result, /*implicit=*/true);
}

Value GraphBuilder::convertExplicitly(Value input, Type elementType,
                                      bool saturates) {
  return convert(isHalf(elementType) ? widen(input) : input, elementType,
                 saturates);
}

Value GraphBuilder::getSortKeys(Value input) {
  input = widen(input);
  Type type = getElementType(input);
  if (type.isUnsignedInteger(64))
    return apply(Fn::Xor,
                 {bitcast(input, getI64Type()), sizes(Dim(INT64_MIN), {})});
  if (type.isInteger())
    return convert(input, getI64Type());

  // A float is a sign and a magnitude, and both zeros have the magnitude 0.
  Value magnitude =
      convert(bitcast(apply(Fn::Abs, input),
                      getIntegerType(type.getIntOrFloatBitWidth())),
              getI64Type());
  Value key = apply(Fn::Select, {apply(Fn::Lt, input, 0),
                                 apply(Fn::Neg, magnitude), magnitude});
  return apply(Fn::Select,
               {apply(Fn::Eq, {input, input}), key, sizes(Dim(INT64_MAX), {})});
}
