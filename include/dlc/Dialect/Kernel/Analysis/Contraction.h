// Finds the batch, M, N and K of a contraction from the strides of its
// operands.

#ifndef DLC_DIALECT_KERNEL_ANALYSIS_CONTRACTION_H
#define DLC_DIALECT_KERNEL_ANALYSIS_CONTRACTION_H

#include "dlc/Dialect/Kernel/IR/Nests.h"

namespace dlc::kernel {

/// A loop nest that computes
///
///     out[batch, m, n] = epilogue(sum over k of lhs[batch, m, k] * rhs[batch,
///     k, n])
///
/// N is the nest's last loop, and only `rhs` varies with it. The M loops are
/// those with which `rhs` does not vary. So a convolution is an implicit GEMM
/// whose M is its output pixels, and whose K is the filter's taps and channels.
///
/// In attention `lhs` is the queries, `rhs` the values and K the keys.
struct Contraction {
  static std::optional<Contraction> match(ForOp nest);
  /// For a nest in normal form, which has exactly one M loop.
  static Contraction get(ForOp nest) {
    assert(nest.getContraction() && "the nest is not in normal form");
    return *match(nest);
  }

  /// Null for attention.
  DotOp getDot() const { return dyn_cast<DotOp>(Nest(product).getOperation()); }
  Type getAccumulatorType() const { return product->getResult(0).getType(); }
  /// What the nest does with each sum: all its operations but `product`.
  SmallVector<Operation *> getEpilogue() const;

  ForOp nest;
  /// The `kernel.dot` or `kernel.attend`.
  Nest product;
  SmallVector<Loop> batch, m, k;
  Loop n;
  /// These are the dot's operands in either order.
  Access lhs, rhs;
};

/// A contraction whose `lhs` is read through a window. Its K loops are one for
/// each axis of the window, and then the input channels.
struct Convolution : Contraction {
  static std::optional<Convolution> match(ForOp nest);

  struct Axis {
    Loop pixel, tap;
    /// How far a step of each moves through the input. One of them is 1, or
    /// else both are 0 and the window does not slide.
    int64_t stride = 0, dilation = 0;
  };
  SmallVector<Axis, 2> axes;
  /// These may have a single iteration, and an index that nothing uses.
  Loop image, group;
  const Loop &getChannel() const { return k.back(); }
};

} // namespace dlc::kernel

#endif // DLC_DIALECT_KERNEL_ANALYSIS_CONTRACTION_H
