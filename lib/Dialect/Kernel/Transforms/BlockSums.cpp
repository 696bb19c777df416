// Makes a long sum a sum of sums.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"

namespace dlc::kernel {
#define GEN_PASS_DEF_BLOCKSUMSPASS
#include "dlc/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace dlc::kernel

using namespace dlc;
using namespace dlc::kernel;

/// Makes `inner` the one term of a new sum over `loops`.
static ReduceOp enclose(Nest inner, ArrayRef<Loop> loops) {
  mlir::ImplicitLocOpBuilder builder(inner.getLoc(), inner);
  Value term = inner->getResult(0);
  auto outer = ReduceOp::create(builder, term.getType(), Combiner::Sum, loops);
  term.replaceAllUsesWith(outer.getResult());
  builder.setInsertionPointToStart(outer.getBody());
  inner->moveBefore(YieldOp::create(builder, term));
  return outer;
}

static void cutIntoBlocks(Nest sum) {
  SmallVector<Loop> loops = getLoops(sum);
  if (provablyLessEqual(getTripCount(loops), maxRunningTerms,
                        getRanges(getLoopsInScope(sum))))
    return;

  // The last loops stay whole while they fit in a block. The next one is cut.
  auto *cut = loops.end() - 1;
  int64_t steps = maxRunningTerms;
  for (; cut != loops.begin(); --cut) {
    int64_t extent = cut->extent.asConstant().value_or(0);
    if (extent < 1 || extent > steps)
      break;
    steps /= extent;
  }
  Loop blocks{getFreshIndex(sum), ceilDiv(cut->extent, steps)};
  Dim start = blocks.index() * steps;
  substituteIndices(sum, {{cut->id, start + Dim::index(cut->id)}});
  cut->extent = min(cut->extent - start, steps, getRanges(blocks));
  setLoops(sum, ArrayRef(cut, loops.end()));
  ReduceOp total = enclose(sum, blocks);
  if (cut != loops.begin())
    cutIntoBlocks(enclose(total, ArrayRef(loops.begin(), cut)));
}

namespace {
struct BlockSumsPass : kernel::impl::BlockSumsPassBase<BlockSumsPass> {
  void runOnOperation() override {
    SmallVector<Nest> sums;
    getOperation().walk<mlir::WalkOrder::PreOrder>([&](Nest nest) {
      // A contraction's schedule has blocks of its own.
      if (isInContraction(nest))
        return mlir::WalkResult::skip();
      if (nest.getScheduleAttr())
        return mlir::WalkResult::advance();
      auto reduce = dyn_cast<ReduceOp>(*nest);
      if ((reduce ? reduce.getCombiner() == Combiner::Sum
                  : isa<DotOp>(*nest)) &&
          nest->getResult(0).getType().isFloat())
        sums.insert(sums.begin(), nest);
      return mlir::WalkResult::advance();
    });
    llvm::for_each(sums, cutIntoBlocks);
  }
};
} // namespace
