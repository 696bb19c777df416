// Gives products and attention the largest tiles that fit them.

#include "Planning.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_SCHEDULECONTRACTIONSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

/// The schedule keeps later passes from splitting the loop again.
static void flattenDepth(Nest product) {
  SmallVector<Loop> loops = getLoops(product);
  Loop depth{getFreshIndex(product), getTripCount(loops)};
  setLoops(product, depth);
  substituteIndices(product, expressInOneLoop(loops, depth));
  product.setScheduleAttr(ScheduleAttr::get(product.getContext(), {{1}}));
}

static bool isWorthTiles(ForOp nest, DotOp dot) {
  if (graph::getByteWidth(dot.getType()) < 4 ||
      provablyLessEqual(getTripCount(getLoops(dot)), 4))
    return false;
  SmallVector<Loop> matrix = getLoops(nest);
  Loop column = matrix.pop_back_val();
  llvm::erase_if(matrix, [&](const Loop &loop) {
    return dot.getRhsOffset().usesIndex(loop.id);
  });
  return !provablyLessEqual(getTripCount(matrix) * column.extent, 63);
}

static void schedule(program::Launch launch) {
  ForOp nest = launch.function.getNest();
  Nest product = getProduct(nest);
  if (!product || nest.getSchedule() || nest.getOrdered())
    return;
  auto dot = dyn_cast<DotOp>(*product);
  if (dot) {
    if (!orientFactors(nest, dot) || !isWorthTiles(nest, dot))
      return;
    mergeRows(nest, dot.getRhsOffset());
  } else {
    auto attend = cast<AttendOp>(*product);
    mergeRows(nest, {attend.getOffset(), attend.getDot().getRhsOffset()});
    flattenDepth(attend.getDot());
  }
  flattenDepth(product);

  Choices choices = chooseTiles(nest, TileSize::Large);
  if (dot && launch.isFixed(dot.getRhs())) {
    Access weights = getAccesses(dot).back();
    choices.pack = std::max(getRun(weights, getLoops(nest).back()),
                            getRun(weights, getLoops(dot).front())) <
                   vectorBytes / getElementBytes(weights.buffer);
  }
  nest.setScheduleAttr(ScheduleAttr::get(nest.getContext(), choices));
}

namespace {
struct ScheduleContractionsPass
    : cuda::impl::ScheduleContractionsPassBase<ScheduleContractionsPass> {
  void runOnOperation() override {
    mlir::SymbolTable symbols(getOperation());
    auto launches = program::getLaunches(symbols);
    if (failed(launches))
      return signalPassFailure();
    llvm::for_each(*launches, schedule);
  }
};
} // namespace
