// Divides kernels that would leave most of the GPU idle, or sum too long.

#include "Schedule/Planning.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/GPU.h"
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
public:
  using Base::Base;

private:
  void runOnOperation() override;
  void divideContraction(Launch launch, mlir::SymbolTable &symbols);
  void divideReduction(Launch launch, mlir::SymbolTable &symbols);

  int64_t multiprocessors = 0;
};
} // namespace

void SplitKPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  auto launches = program::getLaunches(symbols);
  FailureOr<GPU> card = GPU::lookup(gpu, getOperation().getLoc());
  if (failed(launches) || failed(card))
    return signalPassFailure();
  multiprocessors = card->multiprocessors;
  for (Launch launch : *launches) {
    ScheduleAttr schedule = launch.function.getNest().getScheduleAttr();
    if (!schedule)
      divideReduction(launch, symbols);
    else if (schedule.isContraction())
      divideContraction(launch, symbols);
  }
}

static Nest getReduction(Launch launch) {
  return *launch.function.getNest().getOps<Nest>().begin();
}

/// Leaves `launch` to combine the results for parts of one loop, each a
/// multiple of `unit` long, and returns the new launch that computes those.
static Launch split(Launch launch, size_t position, const Dim &wanted,
                    int64_t unit, mlir::SymbolTable &symbols) {
  Nest whole = getReduction(launch);
  Type type = whole->getResult(0).getType();
  SmallVector<Loop> depth = getLoops(whole);
  Dim extent = depth[position].extent;
  Dim length = max(ceilDiv(ceilDiv(extent, unit), wanted), 1) * unit;
  Loop part{getFreshIndex(whole), ceilDiv(extent, length)};
  SmallVector<Loop> loops = getLoops(launch.function.getNest());
  loops.insert(loops.begin(), part);
  Dim offset = linearize(getIndices(loops), getExtents(loops));

  mlir::ImplicitLocOpBuilder builder(launch.op.getLoc(), launch.op);
  Dim isLaunched = min(max(launch.op.getCondition().value_or(1), 0), 1);
  Value partials = program::AllocOp::create(
      builder, BufferType::get(type), getTripCount(loops) * isLaunched, {});

  Launch first = launch.clone(symbols);
  ForOp nest = first.function.getNest();
  Nest piece = getReduction(first);
  setLoops(nest, loops);
  Dim start = part.index() * length;
  depth[position].extent = min(extent - start, length, getRanges(part));
  setLoops(piece, depth);
  substituteIndices(piece,
                    {{depth[position].id, start + depth[position].index()}});
  while (&nest.getBody()->back() != piece)
    nest.getBody()->back().erase();
  builder.setInsertionPointAfter(piece);
  StoreOp::create(builder, piece->getResult(0), first.getArgument(partials),
                  offset);
  first.dropUnusedArguments();

  builder.setInsertionPoint(whole);
  auto reduce = dyn_cast<ReduceOp>(*whole);
  auto total = ReduceOp::create(
      builder, type, reduce ? reduce.getCombiner() : Combiner::Sum, part);
  builder.setInsertionPointToStart(total.getBody());
  YieldOp::create(
      builder,
      LoadOp::create(builder, Access{launch.getArgument(partials), offset}));
  whole->replaceAllUsesWith(total);
  whole.erase();
  launch.function.getNest().removeScheduleAttr();
  launch.dropUnusedArguments();
  return first;
}

void SplitKPass::divideContraction(Launch launch,
                                     mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  auto retile = [&](ForOp loops, TileSize size) {
    loops.setScheduleAttr(
        ScheduleAttr::get(&getContext(), chooseTiles(loops, size)));
  };
  auto countBlocks = [&] {
    return countTiles(getLoops(nest), nest.getScheduleAttr().getTile());
  };

  // Packing may have changed what fits.
  TileSize chosen = TileSize::Large;
  retile(nest, chosen);
  bool canSplit = isa<DotOp>(*getProduct(nest));
  Dim depth = canSplit ? getProduct(nest).getExtents().front() : 0;
  for (auto [size, enough] : {std::pair(TileSize::Medium, multiprocessors),
                              {TileSize::Small, multiprocessors / 2}}) {
    if (nest.getScheduleAttr().getTile().asArrayRef() !=
        ArrayRef(chooseTiles(nest, size).tile)) {
      if (provablyLessEqual(enough, countBlocks()) ||
          !launch.divertUnless(orIfLong(enough - countBlocks(), depth),
                               symbols))
        break;
      retile(nest, size);
    }
    chosen = size;
  }
  if (!canSplit)
    return;

  // A second launch takes about as long as six steps of depth.
  constexpr int64_t leastSteps = 6, leastSaved = 18;
  int64_t unit = nest.getScheduleAttr().getDepthBlock();
  Dim steps = ceilDiv(depth, unit);
  Dim parts = min(floorDiv(2 * multiprocessors, countBlocks()),
                  floorDiv(steps, leastSteps));
  Dim isWorthIt = chosen != TileSize::Small
                      ? 0
                      : min(steps - leastSteps - leastSaved + 1,
                            multiprocessors + 1 - countBlocks());
  if (launch.divertUnless(orIfLong(isWorthIt, depth), symbols))
    retile(split(launch, 0, orEnoughFor(parts, depth), unit, symbols)
               .function.getNest(),
           chosen);
}

void SplitKPass::divideReduction(Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  SmallVector<Nest> inner = getDivisibleNests(nest);
  if (!llvm::hasSingleElement(nest.getOps<Nest>()) || inner.size() != 1 ||
      inner.front() != getReduction(launch) || isa<ForOp>(*inner.front()) ||
      inner.front().getIndices().empty() || nest.getOrdered())
    return;

  ArrayRef<Dim> extents = inner.front().getExtents();
  size_t longest = llvm::max_element(extents,
                                     [](const Dim &a, const Dim &b) {
                                       return estimate(a) < estimate(b);
                                     }) -
                   extents.begin();
  // Parts for a block each, or for a thread each.
  bool hasTeams = needsTeams(nest);
  int64_t leastWork = hasTeams ? 8192 : 64;
  int64_t workers = multiprocessors * (hasTeams ? 4 : 1024);
  constexpr int64_t leastParts = 4;
  Dim work = product(extents), results = getTripCount(getLoops(nest));
  Dim terms = hasTeams ? floorDiv(work, warpThreads) : work;
  if (!launch.divertUnless(orIfLong(min(work - leastParts * leastWork + 1,
                                        workers / leastParts + 1 - results),
                                    terms),
                           symbols))
    return;
  split(launch, longest,
        orEnoughFor(min(floorDiv(work, leastWork), floorDiv(workers, results)),
                    terms),
        /*unit=*/longest + 1 == extents.size() ? 8 : 1, symbols);
}
