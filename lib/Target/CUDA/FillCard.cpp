// Divides kernels that would leave most of the GPU idle.

#include "Planning.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/GPU.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_FILLCARDPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
using program::Launch;

namespace {
class FillCardPass : public cuda::impl::FillCardPassBase<FillCardPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
  void divideContraction(Launch launch, mlir::SymbolTable &symbols);
  void divideReduction(Launch launch, mlir::SymbolTable &symbols);

  int64_t multiprocessors = 0;
};
} // namespace

void FillCardPass::runOnOperation() {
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

void FillCardPass::divideContraction(Launch launch,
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
  retile(nest, TileSize::Large);
  for (auto [size, enough] : {std::pair(TileSize::Medium, multiprocessors),
                              {TileSize::Small, multiprocessors / 2}}) {
    bool isSmaller = nest.getScheduleAttr().getTile().asArrayRef() !=
                     ArrayRef(chooseTiles(nest, size).tile);
    if (isSmaller && !launch.divertUnless(enough - countBlocks(), symbols))
      return;
    if (isSmaller)
      retile(nest, size);
  }

  // A second launch takes about as long as six steps of depth.
  constexpr int64_t leastSteps = 6, leastSaved = 18;
  if (!isa<DotOp>(*getProduct(nest)))
    return;
  int64_t unit = nest.getScheduleAttr().getDepthBlock();
  Dim steps = ceilDiv(getProduct(nest).getExtents().front(), unit);
  Dim parts = min(floorDiv(2 * multiprocessors, countBlocks()),
                  floorDiv(steps, leastSteps));
  Dim isWorthIt = min(steps - leastSteps - leastSaved + 1,
                      multiprocessors + 1 - countBlocks());
  if (launch.divertUnless(isWorthIt, symbols))
    retile(split(launch, 0, parts, unit, symbols).function.getNest(),
           TileSize::Small);
}

void FillCardPass::divideReduction(Launch launch, mlir::SymbolTable &symbols) {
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
  if (!launch.divertUnless(min(work - leastParts * leastWork + 1,
                               workers / leastParts + 1 - results),
                           symbols))
    return;
  split(launch, longest,
        min(floorDiv(work, leastWork), floorDiv(workers, results)),
        /*unit=*/longest + 1 == extents.size() ? 8 : 1, symbols);
}
