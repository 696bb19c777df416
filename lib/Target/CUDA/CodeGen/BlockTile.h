// Lowers the kernels in which each block of threads has a tile of a product.

#ifndef DLC_LIB_TARGET_CUDA_CODEGEN_BLOCKTILE_H
#define DLC_LIB_TARGET_CUDA_CODEGEN_BLOCKTILE_H

#include "WarpTile.h"

namespace dlc::cuda {

/// The tile of the result that a block computes.
class BlockTile {
public:
  BlockTile(Thread &thread, kernel::ForOp nest);

  /// The warp's part of a tile with these rows and any columns.
  WarpTile getWarpTile(int64_t columns, Type precision, Type accumulatorType,
                       const SharedTile &left, const SharedTile &right);

  /// Runs the rest of the nest's body on the product's elements. They go
  /// through shared memory first, so that neighbouring threads have
  /// neighbouring ones.
  void finish(WarpTile &warp, ValueRange accumulators);

  /// A row or a column within the tile, clamped to the last in the loop, and a
  /// formula that is positive if it need not be. A unit is `width` of them.
  std::pair<Dim, Dim> clamp(const SharedTile::Axis &axis, const Dim &start,
                            const Dim &unit, int64_t width = 1);

  MatmulAttr schedule;
  SharedTile::Axis rows, columns;
  Dim firstRow, firstColumn;
  IndexMap batch;

private:
  Thread &thread;
  kernel::ForOp nest;
};

void emitContraction(Thread &thread, kernel::ForOp nest, kernel::DotOp dot);
void emitAttention(Thread &thread, kernel::ForOp nest, kernel::AttendOp attend);

} // namespace dlc::cuda

#endif // DLC_LIB_TARGET_CUDA_CODEGEN_BLOCKTILE_H
