// Splits a reduction into parts that run in parallel, as split-K does.

#include "dlc/Dialect/Program/Transforms/SplitReduction.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;

static Nest getReduction(Launch launch) {
  return *launch.function.getNest().getOps<Nest>().begin();
}

Launch program::splitReduction(Launch launch, size_t position,
                               const Dim &wanted, int64_t unit,
                               mlir::SymbolTable &symbols) {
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
  Value partials = launch.allocate(type, getTripCount(loops));

  Launch first = launch.clone(symbols);
  kernel::ForOp nest = first.function.getNest();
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
  launch.function.getNest().setContraction(false);
  launch.dropUnusedArguments();
  return first;
}
