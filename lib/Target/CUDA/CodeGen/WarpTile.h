// The part of a product that one warp accumulators, in its registers.
//
// The lanes form 8 rows by 4 columns, as tensor cores have them, and that
// pattern repeats across the tile. Each lane thereby holds a small matrix of
// accumulators, and neighbouring elements of it are a *run*. With runs of 1 by
// 2:
//
//     column:   0 1  2 3  4 5  6 7   8 9 ...
//     row 0:    l0   l1   l2   l3    l0
//     row 1:    l4   l5   l6   l7    l4
//       ...
//     row 8:    l0   l1   l2   l3    l0
//
// Without tensor cores a run is what one read of shared memory brings.

#ifndef DLC_LIB_TARGET_CUDA_CODEGEN_WARPTILE_H
#define DLC_LIB_TARGET_CUDA_CODEGEN_WARPTILE_H

#include "SharedTile.h"

namespace dlc::cuda {

class WarpTile {
public:
  enum Side : uint8_t { Rows, Columns };

  /// `precision` is what tensor cores are to take, or null. The sizes are
  /// multiples of 16, and `corner` is the warp's in the block's tile.
  WarpTile(Thread &thread, Type precision, Type accumulatorType,
           std::array<int64_t, 2> sizes, std::array<Dim, 2> corner,
           const SharedTile &left, const SharedTile &right);

  /// How much depth one `multiply` takes.
  int64_t getStep() const;
  /// The sides of a lane's matrix.
  int64_t count(Side side) const { return sizes[side] / lanes[side]; }
  int64_t getRun(Side side) const { return runs[side]; }
  /// Where a row or column of a lane's matrix lies in the block's tile.
  Dim locate(Side side, int64_t index) const;

  /// A lane's matrix, in row-major order.
  Values makeZeros();
  /// A lane's share of an operand, for one step from `depth`.
  Values load(Side side, SharedTile &tile, const Dim &stage, const Dim &depth);
  /// The same for a left operand that is this tile's accumulators, rounded, in
  /// a product with the same rows.
  Values takeFromSums(ValueRange accumulators, int64_t depth);
  Values multiply(ValueRange left, ValueRange right, ValueRange accumulators);
  /// Adds up each row of a left operand, and gives every lane the whole sums.
  Values sumRows(ValueRange left, ValueRange sums);

private:
  Values loadFragments(Side side, SharedTile &tile, const Dim &stage,
                       const Dim &depth);
  Value fetchSum(ValueRange accumulators, int64_t row, int64_t column);

  static constexpr std::array<int64_t, 2> lanes = {8, 4};
  Thread &thread;
  Type precision;
  Type accumulatorType;
  std::array<int64_t, 2> sizes;
  std::array<Dim, 2> corner;
  std::array<int64_t, 2> runs = {1, 2};
  /// The lane's row and column in the pattern.
  std::array<Dim, 2> place;
  /// For `ldmatrix`: the row, and the two bits of the matrix, that it
  /// addresses.
  Dim matrixRow, matrixBits[2];
};

} // namespace dlc::cuda

#endif // DLC_LIB_TARGET_CUDA_CODEGEN_WARPTILE_H
