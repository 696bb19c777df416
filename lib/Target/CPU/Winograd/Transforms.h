// The three transforms of Winograd's minimal filtering F(m, r), after Lavin and
// Gray, "Fast Algorithms for Convolutional Neural Networks".
//
// m outputs of a filter of r taps take m + r - 1 inputs. Read the filter as a
// polynomial and evaluate it at that many points; transform the inputs to
// match; multiply point by point; and transform back. The points are 0, some
// pairs +p and -p, and infinity, in that order. With several axes, each has a
// transform of its own, and they are applied in turn.
//
// The weakness is rounding, which grows with the points and spreads over the
// whole tile. Guards.h says what is done about that.

#ifndef DLC_LIB_TARGET_CPU_WINOGRAD_TRANSFORMS_H
#define DLC_LIB_TARGET_CPU_WINOGRAD_TRANSFORMS_H

#include "dlc/Support/LLVM.h"
#include "mlir/IR/Builders.h"

namespace dlc::cpu::winograd {

struct Transform {
  static constexpr int64_t maxPoints = 10;

  int64_t getOutputs() const { return points - taps + 1; }
  /// By how much the rounding errors of the products grow.
  double getErrorGrowth() const;

  /// An even number. Or else both are 1, and nothing is transformed.
  int64_t points = 1;
  int64_t taps = 1;
};

/// These take and give a tile in row-major order.
SmallVector<Value> transformInput(mlir::ImplicitLocOpBuilder &builder,
                                  ArrayRef<Transform> axes,
                                  ArrayRef<Value> tile);
SmallVector<Value> transformOutput(mlir::ImplicitLocOpBuilder &builder,
                                   ArrayRef<Transform> axes,
                                   ArrayRef<Value> tile);
SmallVector<Value> transformFilter(mlir::ImplicitLocOpBuilder &builder,
                                   ArrayRef<Transform> axes,
                                   ArrayRef<Value> tile);

} // namespace dlc::cpu::winograd

#endif // DLC_LIB_TARGET_CPU_WINOGRAD_TRANSFORMS_H
