// Runs independent kernels side by side, in one launch.

#include "Schedule/Planning.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_FUSELAUNCHESPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
using program::Launch;

/// These keep kernels quick to compile, and buffers short-lived.
static constexpr size_t maxNests = 4, maxBuffers = 64, maxDistance = 12;

static bool mustFollow(Launch later, Launch earlier) {
  return llvm::any_of(later.op.getBuffers(), [&](Value buffer) {
    if (!llvm::is_contained(earlier.op.getBuffers(), buffer))
      return false;
    if (later.fillsConstantBorder())
      return !earlier.onlyStores(buffer);
    return isWritten(earlier.getArgument(buffer)) ||
           isWritten(later.getArgument(buffer));
  });
}

static bool canShareBlocks(ForOp first, ForOp second) {
  if (hasScratch(first) || hasScratch(second))
    return false;
  std::optional<int64_t> threads[] = {getRequiredThreads(first),
                                      getRequiredThreads(second)};
  if (threads[0] && threads[1] && threads[0] != threads[1])
    return false;
  MatmulAttr ours = getMatmulSchedule(first),
             theirs = getMatmulSchedule(second);
  if (ours && theirs)
    return ours.getM() == theirs.getM() && ours.getN() == theirs.getN() &&
           ours.getWgmma() == theirs.getWgmma();
  auto isFine = [](ForOp nest) {
    return getMatmulSchedule(nest) ||
           estimate(nest, countBlocks(nest)) <=
               4 * getTarget(nest).getMultiprocessors();
  };
  return isFine(first) && isFine(second);
}

static bool canFuse(Launch earlier, Launch later) {
  auto nests = earlier.function.getOps<ForOp>();
  return earlier.op.getCondition() == later.op.getCondition() &&
         llvm::range_size(nests) < maxNests &&
         earlier.op.getBuffers().size() + later.op.getBuffers().size() <=
             maxBuffers &&
         llvm::all_of(
             nests,
             [&](ForOp nest) {
               return canShareBlocks(nest, later.function.getNest());
             });
}

static void fuse(Launch earlier, Launch later, mlir::SymbolTable &symbols) {
  for (Value buffer : later.op.getBuffers())
    if (Operation *alloc = buffer.getDefiningOp();
        alloc && alloc->getBlock() == earlier.op->getBlock() &&
        earlier.op->isBeforeInBlock(alloc))
      alloc->moveBefore(earlier.op);
  mlir::IRMapping mapping = earlier.mapArgumentsOf(later);
  auto builder = mlir::OpBuilder::atBlockEnd(earlier.function.getBody());
  builder.clone(*later.function.getNest(), mapping);
  earlier.op->setLoc(
      builder.getFusedLoc({earlier.op.getLoc(), later.op.getLoc()}));
  later.erase(symbols);
}

namespace {
struct FuseLaunchesPass : cuda::impl::FuseLaunchesPassBase<FuseLaunchesPass> {
  void runOnOperation() override;
};
} // namespace

void FuseLaunchesPass::runOnOperation() {
  // A benchmark of schedules times each kernel alone.
  if (getTarget(getOperation()).getForced())
    return;
  // The launches before this one, with nothing but buffers between them.
  SmallVector<Launch> run;
  auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
    if (!run.empty() && (!launch.follows(run.back()) ||
                         isa<program::PrepareOp>(launch.op->getParentOp())))
      run.clear();
    for (Launch earlier : llvm::reverse(ArrayRef(run).take_back(maxDistance))) {
      if (mustFollow(launch, earlier))
        break;
      if (canFuse(earlier, launch))
        return fuse(earlier, launch, symbols);
    }
    run.push_back(launch);
  };
  if (failed(program::forEachLaunch(getOperation(), visit)))
    signalPassFailure();
}
