// Rounds constant weights to codes.

#include "Weights.h"
#include "dlc/Dialect/Graph/Evaluator/Tensor.h"
#include "mlir/IR/Threading.h"

using namespace dlc;
using namespace dlc::graph;

static constexpr int64_t blockSize = 32;

static Expr addConstant(GraphBuilder &b, Tensor tensor) {
  auto type =
      TensorType::get(Shape(tensor.getShape()), tensor.getElementType());
  return {b, b.constant(type, std::move(tensor).takeBlob())};
}

/// Adding this and taking it away rounds a small number to the nearest. Unlike
/// `rint`, that vectorises anywhere.
static constexpr float roundingTerm = 0x1.8p23;

Value Bytes::dequantize(GraphBuilder &b) const {
  Expr numbers = Expr(b, codes).to(b.getI32Type()).to(b.getF32Type());
  return (getElementType(codes).isUnsignedInteger() ? numbers - 128 : numbers) *
         scales;
}

Bytes graph::quantizeToBytes(GraphBuilder &b, ConstantOp weights, bool isByRow,
                             bool isUnsigned) {
  SmallVector<int64_t> shape = *asConstants(getShape(weights)),
                       spread(shape.size(), 1);
  (isByRow ? spread.front() : spread.back()) =
      isByRow ? shape.front() : shape.back();
  Tensor codes(isUnsigned ? b.getIntegerType(8, /*isSigned=*/false)
                          : b.getI8Type(),
               shape),
      scales(b.getF32Type(), spread);
  const float *x = getFloats(weights).data();
  float *scale = scales.getMutableElements<float>().data();
  char *code = codes.getMutableBytes().data();
  int64_t columns =
              isByRow ? codes.getNumElements() / shape.front() : shape.back(),
          rows = codes.getNumElements() / columns;
  auto forEach = [&](auto visit) {
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        visit(row * columns + column, scale[isByRow ? row : column]);
  };
  llvm::fill(scales.getMutableElements<float>(),
             std::numeric_limits<float>::min());
  forEach([&](int64_t i, float &step) {
    step = std::max(step, std::abs(x[i]) / 127);
  });
  forEach([&](int64_t i, float step) {
    code[i] = static_cast<char>(
        static_cast<int>(x[i] / step + roundingTerm - roundingTerm) +
        128 * isUnsigned);
  });
  Value stored = addConstant(b, std::move(codes));
  return {stored, addConstant(b, std::move(scales))};
}

/// A number for each of some columns, which are fitted together so that vector
/// instructions can.
using Lanes = float __attribute__((ext_vector_type(16)));
using ByteLanes = uint8_t __attribute__((ext_vector_type(16)));
static constexpr int64_t laneCount = sizeof(Lanes) / sizeof(float);
using Block = std::array<Lanes, blockSize>;

/// Tries several places for the largest weight near the code -8, and fits a
/// scale to each set of codes by least squares. Gives the best scale, and
/// replaces the weights by its codes.
static void fitBlock(Block &block, Lanes &scale) {
  Lanes largest = 0;
  for (const Lanes &x : block)
    largest = __builtin_elementwise_abs(x) > __builtin_elementwise_abs(largest)
                  ? x
                  : largest;
  auto isZero = __builtin_elementwise_abs(largest) < 1e-30F;
  // From here on the weights are at most 1, and their squares cannot overflow.
  for (Lanes &x : block)
    x = isZero ? 0 : x / largest;
  auto encode = [](Lanes &x, const Lanes &inverse) {
    x *= inverse;
    x = x < -8 ? -8 : x;
    x = x > 7 ? 7 : x;
    x = x + roundingTerm - roundingTerm;
  };
  Lanes bestGain = 0, bestInverse = scale = 0;
  for (int tenths = 68; tenths <= 96; tenths += 2) {
    Lanes inverse = static_cast<float>(-tenths) / 10, cross = 0, squares = 0;
    for (const Lanes &x : block) {
      Lanes code = x;
      encode(code, inverse);
      cross += code * x;
      squares += code * code;
    }
    // What these codes take off the squared error.
    Lanes gain = cross * cross / squares;
    bestInverse = gain > bestGain ? inverse : bestInverse;
    scale = gain > bestGain ? cross / squares * largest : scale;
    bestGain = gain > bestGain ? gain : bestGain;
  }
  for (Lanes &x : block)
    encode(x, bestInverse);
}

/// Any scale that fp16 can hold takes half the room, and loses next to nothing.
static float preferHalf(float scale) {
  float half = static_cast<_Float16>(scale);
  return std::abs(half - scale) <= std::abs(scale) / 64 ? half : scale;
}

Value graph::quantizeToInt4(GraphBuilder &b, ConstantOp weights) {
  ArrayRef<Dim> shape = getShape(weights);
  int64_t depth = shape.end()[-2].getConstantTerm(),
          columns = shape.back().getConstantTerm(),
          blocks = llvm::divideCeil(depth, blockSize);
  Tensor bytes(b.getIntegerType(8, /*isSigned=*/false),
               {blocks * blockSize / 2, columns}),
      scales(b.getF32Type(), {blocks, 1, columns});
  const float *x = getFloats(weights).data();
  float *scale = scales.getMutableElements<float>().data();
  uint8_t *byte = bytes.getMutableElements<uint8_t>().data();
  mlir::parallelFor(b.getContext(), 0, blocks, [&](int64_t number) {
    int64_t first = number * blockSize;
    for (int64_t column = 0; column < columns; column += laneCount) {
      int64_t count = std::min(laneCount, columns - column);
      Block block = {};
      Lanes fitted;
      for (int64_t k : llvm::seq(std::min(blockSize, depth - first)))
        std::memcpy(&block[k], &x[(first + k) * columns + column],
                    count * sizeof(float));
      fitBlock(block, fitted);
      for (int64_t lane : llvm::seq(count))
        scale[number * columns + column + lane] = preferHalf(fitted[lane]);
      for (int64_t k = 0; k < blockSize; k += 2) {
        auto pairs = __builtin_convertvector(
            block[k] + 8 + 16 * (block[k + 1] + 8), ByteLanes);
        std::memcpy(&byte[(first + k) / 2 * columns + column], &pairs, count);
      }
    }
  });
  Expr codes(b, unpackBits(b, addConstant(b, std::move(bytes)), 0, 4));
  Expr numbers =
      (codes.to(b.getF32Type()) - 8).reshape({blocks, blockSize, columns}) *
      addConstant(b, std::move(scales));
  return numbers.reshape({blocks * blockSize, columns})
      .slice(0, 0, depth)
      .reshape(shape);
}
