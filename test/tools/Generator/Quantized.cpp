// The steps of a random graph that work on quantised tensors.
//
// Scales are powers of two and sums are short, so floats are exact here too,
// and quantising a result again rounds the same way in any order.

#include "Generator.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"

using namespace dlc;
using namespace dlc::graph;
using test::Generator;

Value Generator::addCodes(ArrayRef<Dim> shape, bool isConstant) {
  Type type = random.oneIn(2) ? builder.getI8Type()
                              : builder.getIntegerType(8, /*isSigned=*/false);
  int64_t least = type.isUnsignedInteger() ? 0 : -128;
  Value codes = addArgument(shape, type, {least, least + 255});
  unsigned position = function.getNumArguments() - 1;
  if (isConstant && !function.getArgAttr(position, "test.variable"))
    function.setArgAttr(position, "test.constant", builder.getUnitAttr());
  return codes;
}

/// `parameters` is the shape of the scale and of any zero point.
Expr Generator::dequantize(Value codes, ArrayRef<Dim> parameters) {
  Type i32 = builder.getI32Type(), f32 = builder.getF32Type();
  Expr numbers = lift(codes).to(i32);
  if (!random.oneIn(3))
    numbers = numbers - lift(addCodes(parameters, !random.oneIn(4)))
                            .to(getElementType(codes))
                            .to(i32);
  Expr exponents = lift(addCodes(parameters, true)).to(i32) & 1;
  return numbers.to(f32) * ((exponents + 1).to(f32) / 512);
}

Value Generator::quantizedLayer(Value) {
  bool isConv = random.oneIn(2);
  auto channels = random.pick<int64_t>({1, 3, 4, 8, 12, 17});
  int64_t groups = isConv ? random.pick<int64_t>({1, 1, 2, 20}) : 1;
  Dim features = groups * random.pick<int64_t>({1, 3, 16, 80 / groups + 1});
  Shape shape = {pickSize(), random.between(1, 7), random.between(3, 9),
                 channels * groups};
  Value x = dequantize(addCodes(shape, false), {});
  if (isConv) {
    x = builder.pad(x, builder.scalar(builder.getF32Type(), 0), {0, 1, 1, 0},
                    {0, 1, 0, 0});
    if (random.oneIn(4))
      x = builder.pool(Combiner::Max, x, {1, 2}, {1, 1}, {1, 1});
  }
  // As ONNX has them, with the features first.
  Shape filter = {features, channels};
  if (isConv)
    filter.append({random.between(1, 3), random.between(1, 3)});
  Shape parameters(filter.size(), 1);
  if (int64_t axis = misses() ? 1 : 0; random.oneIn(2))
    parameters[axis] = filter[axis];
  Value weights = dequantize(addCodes(filter, !misses()), parameters);
  Expr y =
      lift(isConv ? builder.conv(x, builder.transpose(weights, {2, 3, 1, 0}),
                                 {1, random.between(1, 2)}, {1, 1}, groups)
                  : builder.matmul(x, builder.transpose(weights, {1, 0})));
  if (channels > 8 || random.oneIn(2))
    return y.to(floatType);

  Type type = getElementType(addCodes({}, true));
  auto zero = static_cast<double>(random.between(0, 100));
  Expr codes = (((y + 0.25) / 0x1p-4).apply(Fn::Round) + zero).to(type);
  return ((codes.to(builder.getI32Type()) - zero).to(builder.getF32Type()) *
          0x1p-6)
      .to(floatType);
}

Value Generator::decodedWeights(Value x) {
  std::optional<int64_t> depth =
      getRank(x) > 0 ? getShape(x).back().asConstant() : 0;
  if (!getElementType(x).isF32() || depth < 1 || depth > 300)
    return nullptr;
  auto bits = random.pick<int64_t>({2, 4, 8}),
       block = random.pick<int64_t>({4, 16}),
       columns = random.pick<int64_t>({1, 24, 64, 150});
  int64_t blocks = llvm::divideCeil(*depth, block);
  Shape packed = {blocks * block * bits / 8, columns};
  Value bytes =
      builder.convert(addCodes(packed, true), builder.getIntegerType(8, false));
  Expr codes = lift(unpackBits(builder, bytes, 0, bits))
                   .reshape({blocks, block, columns});
  Expr scales =
      lift(addCodes({blocks, 1, columns}, true)).to(builder.getF32Type());
  Expr weights =
      (codes - 1).to(builder.getF32Type()) * (scales / (2048 << bits));
  return builder.matmul(
      x, weights.reshape({blocks * block, columns}).slice(0, 0, *depth));
}
