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

/// To the nearest, for small numbers. Unlike `rint`, this vectorises anywhere.
static float roundSmall(float x) {
  constexpr float large = 0x1.8p23;
  return x + large - large;
}

Value graph::quantizeToInt8(GraphBuilder &b, ConstantOp weights, bool isByRow) {
  SmallVector<int64_t> shape = *asConstants(getShape(weights)),
                       spread(shape.size(), 1);
  (isByRow ? spread.front() : spread.back()) =
      isByRow ? shape.front() : shape.back();
  Tensor codes(b.getI8Type(), shape), scales(b.getF32Type(), spread);
  const float *x = getFloats(weights).data();
  float *scale = scales.getMutableElements<float>().data();
  int8_t *code = codes.getMutableElements<int8_t>().data();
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
    code[i] = static_cast<int8_t>(roundSmall(x[i] / step));
  });
  return addConstant(b, std::move(codes))
             .to(b.getI32Type())
             .to(b.getF32Type()) *
         addConstant(b, std::move(scales));
}

using Block = std::array<float, blockSize>;

static float encode(float x, float inverse) {
  return roundSmall(std::clamp(x * inverse, -8.F, 7.F));
}

/// Tries several places for the largest weight near the code -8, and fits a
/// scale to each set of codes by least squares. Gives the best scale, and its
/// codes.
static float fitBlock(Block &block) {
  float largest =
      std::ranges::max(block, {}, [](float x) { return std::abs(x); });
  if (std::abs(largest) < 1e-30F) {
    block = {};
    return 0;
  }
  // From here on the weights are at most 1, and their squares cannot overflow.
  for (float &x : block)
    x /= largest;
  float bestGain = 0, bestInverse = 0, bestScale = 0;
  for (int tenths = 68; tenths <= 96; tenths += 2) {
    float inverse = static_cast<float>(-tenths) / 10, cross = 0, squares = 0;
    for (float x : block) {
      float code = encode(x, inverse);
      cross += code * x;
      squares += code * code;
    }
    // What these codes take off the squared error.
    if (float gain = cross * cross / squares; gain > bestGain)
      bestGain = gain, bestInverse = inverse, bestScale = cross / squares;
  }
  for (float &x : block)
    x = encode(x, bestInverse);
  // Any scale that fp16 can hold takes half the room, and loses next to
  // nothing.
  float scale = bestScale * largest, half = static_cast<_Float16>(scale);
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
    for (int64_t column : llvm::seq(columns)) {
      Block block = {};
      for (int64_t k : llvm::seq(std::min(blockSize, depth - first)))
        block[k] = x[(first + k) * columns + column];
      scale[number * columns + column] = fitBlock(block);
      for (int64_t k = 0; k < blockSize; k += 2)
        byte[(first + k) / 2 * columns + column] =
            static_cast<uint8_t>(block[k] + 8 + 16 * (block[k + 1] + 8));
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
