// How much a kernel computes and touches, on any target.

#include "dlc/Dialect/Kernel/Analysis/Work.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"

using namespace dlc;
using namespace dlc::kernel;

/// The iterations of some loops. Where a loop runs over blocks whose last is
/// cut short, `min(size, n - size * block)`, the two together run n times.
static Dim countIterations(SmallVector<Loop> loops) {
  for (Loop &inner : llvm::reverse(loops)) {
    const Atom *atom = inner.extent.asAtom();
    if (!atom || atom->kind != Atom::Kind::Min)
      continue;
    for (Loop &outer : loops) {
      for (const Dim &rest : atom->operands) {
        std::optional<Dim> step = rest.getStride(outer.id);
        Dim total = atFirstIteration(rest);
        if (!step || step == 0 || outer.extent != ceilDiv(total, -*step))
          continue;
        inner.extent = total;
        outer.extent = 1;
        return countIterations(loops);
      }
    }
  }
  return atFirstIteration(getTripCount(loops));
}

Dim kernel::countFlops(FuncOp function) {
  Dim flops;
  function.walk([&](Operation *op) {
    if (op->getNumResults() != 1 ||
        !(op->getResult(0).getType().isFloat() || isa<DotOp>(op)) ||
        isa<LoadOp, mlir::arith::ConstantOp>(op) || isCold(op))
      return;
    // A term's own operations stand for the product.
    auto dot = dyn_cast<DotOp>(op);
    bool isFused =
        dot ? dot.getTerm().empty() : isa<AttendOp, mlir::math::FmaOp>(op);
    SmallVector<Loop> loops = getLoopsInScope(op);
    // All columns share their scores.
    if (auto attend = op->getParentOfType<AttendOp>())
      loops[getLoopsInScope(attend->getParentOp()).size() - 1].extent = 1;
    flops += countIterations(loops) * (isFused ? 2 : 1);
  });
  return flops;
}

Dim kernel::countBytes(FuncOp function) {
  // For each buffer, the elements that its accesses ask for, and how far into
  // it they reach. Overlapping windows make the first too large, and gaps the
  // second.
  llvm::MapVector<Value, std::pair<Dim, Dim>> footprints;
  function.walk([&](Operation *op) {
    for (const Access &access : getAccesses(op)) {
      if (!isa<mlir::BlockArgument>(access.buffer) || isCold(op))
        continue;
      auto load = dyn_cast<LoadOp>(op);
      bool isGather = load && load.getShift();
      SmallVector<Loop> loops = getLoopsInScope(op);
      llvm::erase_if(loops, [&](const Loop &loop) {
        return !isGather && !access.offset.usesIndex(loop.id);
      });
      IndexMap last;
      for (const Loop &loop : loops)
        last[loop.id] = dlc::substituteIndices(loop.extent, last) - 1;
      Dim count = countIterations(loops);
      Dim reach =
          atFirstIteration(dlc::substituteIndices(access.offset, last)) + 1;
      auto &[asked, reached] = footprints[access.buffer];
      asked += count;
      if (isGather || access.offset.readsMemory())
        reached = asked;
      // Any one access of a window reaches about as far as all do.
      else if (estimate(function, reached) < estimate(function, reach))
        reached = reach;
    }
  });
  Dim bytes;
  for (auto &[buffer, footprint] : footprints) {
    auto &[asked, reached] = footprint;
    bool reachIsLess = estimate(function, reached) > 1 &&
                       estimate(function, reached) < estimate(function, asked);
    bytes +=
        (reachIsLess ? reached : asked) * getByteWidth(getElementType(buffer));
  }
  return bytes;
}
