// Makes a long sum a sum of sums.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"

namespace dlc::kernel {
#define GEN_PASS_DEF_BLOCKSUMSPASS
#include "dlc/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace dlc::kernel

using namespace dlc;
using namespace dlc::kernel;

static constexpr int64_t blockTerms = 4096;

/// Makes `inner` the one term of a new sum over `loops`.
static ReduceOp enclose(ReduceOp inner, ArrayRef<Loop> loops) {
  mlir::ImplicitLocOpBuilder builder(inner.getLoc(), inner);
  auto outer = ReduceOp::create(builder, inner.getType(), Combiner::Sum, loops);
  inner.replaceAllUsesWith(outer.getResult());
  builder.setInsertionPointToStart(outer.getBody());
  inner->moveBefore(YieldOp::create(builder, inner));
  return outer;
}

static void cutIntoBlocks(ReduceOp sum) {
  SmallVector<Loop> loops = getLoops(sum);
  if (provablyLessEqual(getTripCount(loops), blockTerms))
    return;

  // The last loops stay whole while they fit in a block. The next one is cut.
  auto *cut = loops.end() - 1;
  int64_t steps = blockTerms;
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
    SmallVector<ReduceOp> sums;
    getOperation().walk([&](ReduceOp op) {
      if (op.getCombiner() == Combiner::Sum && op.getType().isFloat() &&
          !op.getScheduleAttr())
        sums.push_back(op);
    });
    llvm::for_each(sums, cutIntoBlocks);
  }
};
} // namespace
