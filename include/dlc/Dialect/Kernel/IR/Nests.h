// Reads and rewrites the loops of a kernel and the formulas inside them.

#ifndef DLC_DIALECT_KERNEL_IR_NESTS_H
#define DLC_DIALECT_KERNEL_IR_NESTS_H

#include "dlc/Dialect/Kernel/IR/KernelOps.h"

namespace dlc::kernel {

/// A running sum of floats loses digits as it grows, so a processor adds no
/// more than about this many terms before it starts a new one.
inline constexpr int64_t maxRunningTerms = 4096;

inline bool isOrdered(Nest nest) {
  auto loops = dyn_cast<ForOp>(*nest);
  return loops && loops.getOrdered();
}

/// Whether it is a contraction in normal form, or lies within one.
inline bool isInContraction(Operation *op) {
  auto loops = isa<ForOp>(op) ? cast<ForOp>(op) : op->getParentOfType<ForOp>();
  return loops && loops.getContraction();
}

inline bool isCold(Operation *op) {
  auto branch = op->getParentOfType<IfOp>();
  return branch && branch.getCold();
}

SmallVector<Loop> getLoops(Nest nest);
void setLoops(Nest nest, ArrayRef<Loop> loops);

/// The loops' indices, with 0 for those of a single iteration.
Shape getIndices(ArrayRef<Loop> loops);
Shape getExtents(ArrayRef<Loop> loops);

/// All loops that enclose `op`, outermost first, and its own if it has any.
SmallVector<Loop> getLoopsInScope(Operation *op);
IndexRanges getRanges(ArrayRef<Loop> loops);
Dim getTripCount(ArrayRef<Loop> loops);

/// The value where all indices are 0. For an extent that is its largest value,
/// since only the last block of a loop is ever cut short.
Dim atFirstIteration(const Dim &formula);

/// An index that nothing in the kernel around `op` uses, nor any above it.
unsigned getFreshIndex(Operation *op);

/// Visits each formula of `root` and of the operations inside it.
void forEachFormula(Operation *root, function_ref<void(const Dim &)> visit);

/// Rewrites each of those formulas.
void substituteIndices(Operation *root, const IndexMap &values);

/// The elements that an operation itself reads or writes.
SmallVector<Access, 2> getAccesses(Operation *op);

/// The offset of an element in row-major order, and its inverse.
Dim linearize(ArrayRef<Dim> index, ArrayRef<Dim> shape);
Shape delinearize(const Dim &offset, ArrayRef<Dim> shape,
                  const IndexRanges &ranges);

/// Each loop's index in terms of one loop, `merged`, over all their iterations.
IndexMap expressInOneLoop(ArrayRef<Loop> loops, const Loop &merged);

bool isWritten(Value buffer);

/// For a load of `f32` whose buffer has become one of fp16 or bf16.
void widenLoadedHalf(LoadOp load);

/// Replaces some of a nest's loops by one, which stands at `position` among
/// those that remain.
void mergeLoops(Nest nest, ArrayRef<Loop> loops, size_t position);

/// Checks a target's tile: how many iterations of each loop run side by side.
LogicalResult verifyTile(Nest nest, ArrayRef<int64_t> tile);

/// In the order of their messages.
SmallVector<CheckOp> getChecks(FuncOp function);

} // namespace dlc::kernel

#endif // DLC_DIALECT_KERNEL_IR_NESTS_H
