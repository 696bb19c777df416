// The part of a product that one warp accumulators. The layouts of fragments
// are those of the PTX manual for mma.m16n8k8, k16 and k32.

#include "WarpTile.h"
#include "dlc/Target/Common/DotStep.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace dlc;
using namespace dlc::cuda;
namespace arith = mlir::arith;

WarpTile::WarpTile(Thread &thread, Type precision, Type accumulatorType,
                   std::array<int64_t, 2> sizes, std::array<Dim, 2> corner,
                   const SharedTile &left, const SharedTile &right)
    : thread(thread), precision(precision), accumulatorType(accumulatorType),
      sizes(sizes), corner(std::move(corner)) {
  auto takeBits = [&](int64_t unit, int64_t count) {
    return thread.bind(mod(floorDiv(thread.id, unit), count), count);
  };
  place = {takeBits(4, 8), takeBits(1, 4)};
  matrixRow = takeBits(1, 8);
  matrixBits[0] = takeBits(8, 2);
  matrixBits[1] = takeBits(16, 2);
  if (!precision)
    for (auto [side, tile] : {std::pair(Rows, &left), {Columns, &right}})
      runs[side] =
          tile->isContiguousInDepth() ? 1 : std::min(getStep(), count(side));
}

int64_t WarpTile::getStep() const {
  if (precision)
    return getMatrixDepth(precision);
  return vectorBytes / getByteWidth(accumulatorType);
}

Dim WarpTile::locate(Side side, int64_t index) const {
  int64_t run = runs[side];
  return corner[side] + (index / run * lanes[side] + place[side]) * run +
         index % run;
}

Values WarpTile::makeZeros() {
  return Values(count(Rows) * count(Columns),
                thread.constant(accumulatorType, 0));
}

/// Four registers for each 16 of the side: its two halves by the two halves of
/// the step. For rows the side changes faster, and for columns the depth.
Values WarpTile::loadFragments(Side side, SharedTile &tile, const Dim &stage,
                               const Dim &depth) {
  auto getAddress = [&](int64_t start, const Dim &low, const Dim &high,
                        const Dim &across, const Dim &along) {
    return tile.getAddress(
        stage, corner[side] + start + 8 * (side == Rows ? low : high) + across,
        depth + getStep() / 2 * (side == Rows ? high : low) + along);
  };
  bool isInDepth = tile.isContiguousInDepth();
  Values fragments;
  for (int64_t start = 0; start < sizes[side]; start += 16) {
    // Transposing moves 16 bits at a time, which would tear a tf32 apart.
    if (isInDepth || !precision.isTF32()) {
      fragments.append(thread.loadMatrices(
          getAddress(start, matrixBits[0], matrixBits[1],
                     isInDepth ? matrixRow : 0, isInDepth ? 0 : matrixRow),
          /*transposes=*/!isInDepth));
      continue;
    }
    for (int64_t i : llvm::seq(4))
      fragments.append(thread.load(
          getAddress(start, i % 2, i / 2, place[Rows], place[Columns]),
          tile.getElementType(), 1));
  }
  // The tensor cores would cut the other bits off.
  if (precision.isTF32())
    for (Value &fragment : fragments)
      fragment = thread.roundToTF32(fragment);
  return fragments;
}

Values WarpTile::load(Side side, SharedTile &tile, const Dim &stage,
                      const Dim &depth) {
  if (precision)
    return loadFragments(side, tile, stage, depth);
  // As [side][depth].
  int64_t step = getStep();
  Values values(count(side) * step);
  bool isInDepth = tile.isContiguousInDepth();
  for (int64_t along : llvm::seq(isInDepth ? 1 : step))
    for (int64_t index = 0; index < count(side); index += runs[side])
      for (auto [i, value] : llvm::enumerate(thread.load(
               tile.getAddress(stage, locate(side, index), depth + along),
               tile.getElementType(), isInDepth ? step : runs[side])))
        values[index * step + along + i * (isInDepth ? 1 : step)] =
            tile.extend(value, accumulatorType);
  return values;
}

/// A column of the whole tile, from whichever lane of the row holds it.
Value WarpTile::fetchSum(ValueRange accumulators, int64_t row, int64_t column) {
  int64_t run = runs[Columns], runNumber = column / run;
  return thread.readLane(
      accumulators[row * count(Columns) + runNumber / lanes[Columns] * run +
                   column % run],
      place[Rows] * lanes[Columns] + runNumber % lanes[Columns]);
}

Values WarpTile::takeFromSums(ValueRange accumulators, int64_t depth) {
  int64_t columns = count(Columns);
  Values fragments;
  if (!precision) {
    for (int64_t row : llvm::seq(count(Rows)))
      for (int64_t along : llvm::seq(getStep()))
        fragments.push_back(fetchSum(accumulators, row, depth + along));
    return fragments;
  }
  // The accumulators of two neighbouring `mma`s lie as a left operand of halves
  // does. For tf32 a lane needs columns t and t + 4, and holds 2t and 2t + 1.
  for (int64_t row = 0; row < count(Rows); row += 2) {
    for (int64_t i : llvm::seq(4)) {
      if (precision.isTF32()) {
        Dim lane = place[Rows] * lanes[Columns] + floorDiv(place[Columns], 2) +
                   i / 2 * 2;
        ValueRange run =
            accumulators.slice((row + i % 2) * columns + depth / 4, 2);
        Value even = thread.readLane(run[0], lane),
              odd = thread.readLane(run[1], lane);
        fragments.push_back(thread.roundToTF32(
            thread.choose(mod(place[Columns], 2), odd, even)));
        continue;
      }
      Value pair = thread.pack(accumulators.slice(
          (row + i % 2) * columns + depth / 4 + i / 2 * 2, 2));
      Value rounded = arith::TruncFOp::create(
          thread, mlir::VectorType::get(2, precision), pair);
      fragments.push_back(
          mlir::LLVM::BitcastOp::create(thread, thread.getI32Type(), rounded));
    }
  }
  return fragments;
}

Values WarpTile::multiply(ValueRange left, ValueRange right, ValueRange given) {
  Values accumulators = given;
  int64_t rows = count(Rows), columns = count(Columns), step = getStep();
  if (precision) {
    for (int64_t row = 0; row < rows; row += 2) {
      for (int64_t column = 0; column < columns; column += 2) {
        Value *top = &accumulators[row * columns + column],
              *bottom = top + columns;
        Values next = thread.multiplyMatrices(
            precision, left.slice(2 * row, 4), right.slice(column, 2),
            {top[0], top[1], bottom[0], bottom[1]});
        std::copy_n(next.begin(), 2, top);
        std::copy_n(next.begin() + 2, 2, bottom);
      }
    }
    return accumulators;
  }
  for (int64_t along : llvm::seq(step)) {
    for (auto [i, sum] : llvm::enumerate(accumulators)) {
      Value x = left[i / columns * step + along];
      Value y = right[i % columns * step + along];
      sum = kernel::emitMultiplyAdd(thread, x, y, sum);
    }
  }
  return accumulators;
}

Values WarpTile::sumRows(ValueRange left, ValueRange given) {
  Values sums = given;
  if (!precision) {
    for (auto [i, term] : llvm::enumerate(left))
      sums[i / getStep()] =
          arith::AddFOp::create(thread, sums[i / getStep()], term);
    return sums;
  }
  // A product with a matrix of ones.
  Value one =
      thread.constant(precision.isTF32() ? thread.getF32Type() : precision, 1);
  Value ones = mlir::LLVM::BitcastOp::create(
      thread, thread.getI32Type(),
      precision.isTF32() ? one : thread.pack({one, one}));
  for (size_t row = 0; row < sums.size(); row += 2) {
    Value &top = sums[row], &bottom = sums[row + 1];
    Values next =
        thread.multiplyMatrices(precision, left.slice(2 * row, 4), {ones, ones},
                                {top, top, bottom, bottom});
    top = next.front();
    bottom = next.back();
  }
  return sums;
}
