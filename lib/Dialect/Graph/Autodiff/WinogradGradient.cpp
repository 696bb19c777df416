// The gradient of a 3x3 filter by Winograd's F(3x3, 4x4).

#include "WinogradGradient.h"

using namespace dlc;
using namespace dlc::graph;

static constexpr int64_t taps = 3, tile = 4, points = 6;

// For the points 0, 1, -1, 1/2, -2 and infinity, which round less than 2 and
// -2. Each has a row for each point.
// clang-format off
static constexpr double inputTransform[points * points] = {
    1, -1.5, -2,    1.5, 1,   0,
    0, -1,    0.5,  2.5, 1,   0,
    0,  1,   -2.5,  0.5, 1,   0,
    0, -2,   -1,    2,   1,   0,
    0,  0.5, -1,   -0.5, 1,   0,
    0,  1,   -1.5, -2,   1.5, 1};
static constexpr double gradientTransform[points * tile] = {
    1,  0,   0,     0,
    1,  1,   1,     1,
    1, -1,   1,    -1,
    1,  0.5, 0.25,  0.125,
    1, -2,   4,    -8,
    0,  0,   0,     1};
static constexpr double filterTransform[points * taps] = {
     1,         0,         0,
     1. / 3,    1. / 3,    1. / 3,
    -1. / 3,    1. / 3,   -1. / 3,
    -16. / 15, -8. / 15,  -4. / 15,
     1. / 15,  -2. / 15,   4. / 15,
     0,         0,         1};
// clang-format on

/// The transform along both axes at once.
static Value square(GraphBuilder &b, ArrayRef<double> matrix) {
  int64_t width = std::ssize(matrix) / points;
  SmallVector<float> products;
  for (int64_t row : llvm::seq(points * points))
    for (int64_t column : llvm::seq(width * width))
      products.push_back(
          static_cast<float>(matrix[row / points * width + column / width] *
                             matrix[row % points * width + column % width]));
  return b.constant(
      TensorType::get({points * points, width * width}, b.getF32Type()),
      mlir::HeapAsmResourceBlob::allocateAndCopyInferAlign(ArrayRef(products)));
}

/// From [batch, height, width, channels] to [points * points, tiles, channels].
static Value transformTiles(GraphBuilder &b, Value x, ArrayRef<Dim> counts,
                            ArrayRef<double> matrix) {
  int64_t width = std::ssize(matrix) / points;
  Dim batch = getShape(x).front(), channels = getShape(x).back();
  x = padTo(b, x, Shape(4, 0),
            {batch, (counts[0] - 1) * tile + width,
             (counts[1] - 1) * tile + width, channels});
  auto at = Dim::index;
  Value tiles =
      b.reindex(x, {at(0), at(1) * tile + at(3), at(2) * tile + at(4), at(5)},
                {batch, counts[0], counts[1], width, width, channels});
  tiles = b.reshape(tiles, {batch * product(counts), width * width, channels});
  return b.moveAxis(b.matmul(square(b, matrix), tiles), 1, 0);
}

/// Whether, for any channel or feature, too much of `terms` has cancelled in
/// `result`. Both are magnitudes, as [channels, features].
static Dim isSpoilt(GraphBuilder &b, const Expr &terms, const Expr &result) {
  constexpr int64_t maxCancellation = 512;
  // As a difference, infinity exceeds even infinity.
  Expr excess = terms - result * maxCancellation;
  Expr sums(
      b, b.concat({flatten(b, excess.sum(0)), flatten(b, excess.sum(1))}, 0));
  return min(b.bind((~(sums <= 0)).toIndex().reduce(Combiner::Max, 0)).front(),
             1);
}

Value graph::getWinogradFilterGradient(GraphBuilder &b, ConvOp op,
                                       Value gradient,
                                       function_ref<Value()> buildPlain) {
  ArrayRef<Dim> filter = getShape(op.getFilter());
  if (getRank(op) != 4 || filter[0] != taps || filter[1] != taps ||
      op.getGroups() != 1 || op.getStrides() != ArrayRef<int64_t>{1, 1} ||
      op.getDilations() != ArrayRef<int64_t>{1, 1} ||
      !getElementType(op).isF32() || op.getPrecisionAttr())
    return nullptr;
  // With fewer channels or tiles, the transforms cost what the products save.
  constexpr int64_t leastCount = 64;
  Shape counts = {ceilDiv(getShape(op)[1], tile),
                  ceilDiv(getShape(op)[2], tile)};
  if (estimate(op, min(filter[2], filter[3])) < leastCount ||
      estimate(op, getShape(op)[0] * product(counts)) < leastCount)
    return nullptr;

  Value inputs = transformTiles(b, op.getInput(), counts, inputTransform);
  Value gradients = transformTiles(b, gradient, counts, gradientTransform);
  Expr sums(b, mergeFrom(b, b.matmul(b.moveAxis(inputs, 1, 2), gradients), 1));
  Expr result(b,
              b.matmul(b.transpose(square(b, filterTransform), {1, 0}), sums));

  Expr largest = sums.apply(Fn::Abs).reduce(Combiner::Max, 0);
  Expr magnitude = result.apply(Fn::Abs);
  Dim condition =
      isSpoilt(b, largest.reshape(filter.take_back(2)),
               magnitude.reduce(Combiner::Max, 0).reshape(filter.take_back(2)));

  // A tap that meets only zeros gets the others' rounding errors, which Adam
  // would scale up to a whole step.
  auto dropNoise = [&] {
    return GraphBuilder::Values{(magnitude < largest * 0x1p-22)
                                    .select(result.lift(0), result)
                                    .reshape(filter)};
  };
  return b
      .branch(
          condition, [&] { return GraphBuilder::Values{buildPlain()}; },
          dropNoise)
      .front();
}
