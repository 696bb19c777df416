// Splits a long reduction that has too few results for all threads.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"
#include "dlc/Dialect/Program/Transforms/SplitReduction.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;

static constexpr int64_t fewResults = 256;
static constexpr int64_t leastElements = 1 << 16;
static constexpr int64_t wantedParts = 32;

static void splitIfLong(program::Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  if (nest.getOrdered() || nest.getSchedule() ||
      !llvm::hasSingleElement(nest.getOps<Nest>()) ||
      nest.getOps<ReduceOp>().empty() || !nest.getOps<ScratchOp>().empty())
    return;
  ReduceOp reduce = *nest.getOps<ReduceOp>().begin();
  Dim results = product(nest.getExtents());
  bool isLong =
      estimate(nest, results * product(reduce.getExtents())) >= leastElements;
  // A whole tensor may well be large, and if it is not it makes one part.
  bool mayBeLong = results == 1 && !asConstants(reduce.getExtents());
  if (!provablyLessEqual(results, fewResults) || !(isLong || mayBeLong))
    return;
  // Or else a dynamic size that turns out to be 1 could leave just one part.
  simplifyLoops(reduce);
  ArrayRef<Dim> extents = reduce.getExtents();
  // The outermost loop that is long enough leaves each part contiguous.
  const Dim *cut = llvm::find_if(
      extents, [&](const Dim &extent) { return estimate(nest, extent) >= 8; });
  // Parts of the innermost loop are whole tiles.
  if (!isLong && extents.size() == 1)
    program::splitReduction(launch, 0, wantedParts, maxRunningTerms, symbols);
  else if (isLong && cut != extents.end())
    program::splitReduction(launch, cut - extents.begin(), wantedParts,
                            /*unit=*/cut == &extents.back() ? 64 : 1, symbols);
}

namespace {
struct SplitReductionsPass
    : cpu::impl::SplitReductionsPassBase<SplitReductionsPass> {
  void runOnOperation() override {
    if (failed(program::forEachLaunch(getOperation(), splitIfLong)))
      signalPassFailure();
  }
};
} // namespace
