// Raises the occupancy of kernels with few blocks, by smaller tiles and
// split-K.

#include "Schedule/Planning.h"
#include "dlc/Dialect/Program/Transforms/SplitReduction.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_SPLITKPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
using program::Launch;

/// A thread's running sum of more terms than this loses too many digits.
static constexpr int64_t maxThreadTerms = 1 << 15;

/// The condition, or else that `terms` are too many for one running sum.
static Dim orIfLong(const Dim &condition, const Dim &terms) {
  return provablyLessEqual(terms, maxThreadTerms)
             ? condition
             : max(condition, terms - maxThreadTerms);
}

/// The parts, or more if `terms` need them.
static Dim orEnoughFor(const Dim &parts, const Dim &terms) {
  return provablyLessEqual(terms, maxThreadTerms)
             ? parts
             : max(parts, ceilDiv(terms, maxThreadTerms));
}

namespace {
class SplitKPass : public cuda::impl::SplitKPassBase<SplitKPass> {
  void runOnOperation() override;
  void divideContraction(Launch launch, mlir::SymbolTable &symbols);
  void divideReduction(Launch launch, mlir::SymbolTable &symbols);

  int64_t multiprocessors = 0;
};
} // namespace

void SplitKPass::runOnOperation() {
  multiprocessors = getTarget(getOperation()).getMultiprocessors();
  auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
    ForOp nest = launch.function.getNest();
    if (getMatmulSchedule(nest))
      divideContraction(launch, symbols);
    else if (!nest.getSchedule())
      divideReduction(launch, symbols);
  };
  if (failed(program::forEachLaunch(getOperation(), visit)))
    signalPassFailure();
}

void SplitKPass::divideContraction(Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  Contraction contraction = Contraction::get(nest);
  auto retile = [](ForOp loops, TileSize size) {
    loops.setScheduleAttr(chooseTiles(Contraction::get(loops), size));
  };
  auto countBlocks = [&] { return cuda::countBlocks(nest); };

  // Packing may have changed what fits.
  TileSize chosen = TileSize::Huge;
  retile(nest, chosen);
  bool canSplit = contraction.getDot() != nullptr;
  Dim depth = canSplit ? contraction.k.front().extent : 0;
  for (auto [size, enough] :
       {std::pair(TileSize::Large, multiprocessors * 2 / 3),
        {TileSize::Medium, getTarget(nest).getWgmma() ? multiprocessors * 2 / 3
                                                      : multiprocessors},
        {TileSize::Small, multiprocessors / 2}}) {
    MatmulAttr current = getMatmulSchedule(nest),
               next = chooseTiles(contraction, size);
    if (current.getM() != next.getM() || current.getN() != next.getN()) {
      if (provablyLessEqual(enough, countBlocks()) ||
          !launch.versionOn(orIfLong(enough - countBlocks(), depth), symbols))
        break;
      retile(nest, size);
    }
    chosen = size;
  }
  if (!canSplit)
    return;

  // A second launch takes about as long as four steps of depth.
  constexpr int64_t leastSteps = 4, leastSaved = 12;
  int64_t unit = getMatmulSchedule(nest).getK();
  Dim steps = ceilDiv(depth, unit);
  Dim parts = min(floorDiv(2 * multiprocessors, countBlocks()),
                  floorDiv(steps, leastSteps));
  Dim isWorthIt = chosen != TileSize::Small
                      ? 0
                      : min(steps - leastSteps - leastSaved + 1,
                            multiprocessors + 1 - countBlocks());
  // A benchmark of schedules splits whatever it can.
  if (getTarget(nest).getForced()) {
    parts = min(floorDiv(multiprocessors, countBlocks()), floorDiv(steps, 3));
    isWorthIt = parts - 1;
  }
  if (launch.versionOn(orIfLong(isWorthIt, depth), symbols))
    retile(splitReduction(launch, 0, orEnoughFor(parts, depth), unit, symbols)
               .function.getNest(),
           chosen);
}

void SplitKPass::divideReduction(Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  SmallVector<Nest> inner = getDivisibleNests(nest);
  if (!llvm::hasSingleElement(nest.getOps<Nest>()) || inner.size() != 1 ||
      inner.front() != *nest.getOps<Nest>().begin() ||
      isa<ForOp>(*inner.front()) || inner.front().getIndices().empty() ||
      nest.getOrdered())
    return;

  ArrayRef<Dim> extents = inner.front().getExtents();
  // The chunks of a scan are parts already.
  if (product(extents) != atFirstIteration(product(extents)))
    return;
  size_t longest =
      llvm::max_element(extents,
                        [&](const Dim &a, const Dim &b) {
                          return estimate(nest, a) < estimate(nest, b);
                        }) -
      extents.begin();
  // Parts for a block each, or for a thread each.
  bool hasTeams = needsTeams(nest);
  int64_t leastWork = hasTeams ? 8192 : 64;
  int64_t workers = multiprocessors * (hasTeams ? 4 : 1024);
  constexpr int64_t leastParts = 4;
  Dim work = product(extents), results = getTripCount(getLoops(nest));
  Dim terms = hasTeams ? floorDiv(work, warpThreads) : work;
  if (!launch.versionOn(orIfLong(min(work - leastParts * leastWork + 1,
                                     workers / leastParts + 1 - results),
                                 terms),
                        symbols))
    return;
  splitReduction(
      launch, longest,
      orEnoughFor(min(floorDiv(work, leastWork), floorDiv(workers, results)),
                  terms),
      /*unit=*/longest + 1 == extents.size() ? 8 : 1, symbols);
}
