// Cuts long scans into chunks, which threads take side by side.

#include "dlc/Dialect/Kernel/IR/ScalarBuilder.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_SPLITSCANSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;
namespace arith = mlir::arith;

/// One thread takes this many steps in about the time of a second launch.
static constexpr int64_t fewSteps = 256;
static constexpr int64_t leastChunk = 32;
/// Each chunk adds up the totals of all before it.
static constexpr int64_t maxChunks = 4096;

namespace {
/// ```
/// for [rows] {
///   store identity, total
///   for ordered [step] { ...; store combine(load total, element), total; ... }
/// }
/// ```
struct Scan {
  static std::optional<Scan> match(ForOp nest);

  StoreOp start;
  ForOp steps;
  LoadOp total;
  Value element;
  Combiner combiner;
};
} // namespace

std::optional<Scan> Scan::match(ForOp nest) {
  auto scratch = dyn_cast<ScratchOp>(nest.getBody()->front());
  auto steps = dyn_cast<ForOp>(nest.getBody()->back());
  if (!scratch || scratch.getSize() != 1 || !steps || !steps.getOrdered() ||
      steps.getIndices().size() != 1 ||
      !llvm::hasSingleElement(nest.getOps<StoreOp>()))
    return std::nullopt;
  for (LoadOp total : steps.getOps<LoadOp>()) {
    if (total.getBuffer() != scratch || !total->hasOneUse())
      continue;
    Operation *step = *total->user_begin();
    std::optional<Combiner> combiner = matchCombiner(step);
    // Part of a product of floats can overflow where no prefix does.
    if (combiner && !isa<arith::MulFOp>(step))
      return Scan{*nest.getOps<StoreOp>().begin(), steps, total,
                  step->getOperand(1), *combiner};
  }
  return std::nullopt;
}

static void split(Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  std::optional<Scan> scan = Scan::match(nest);
  if (!scan)
    return;
  SmallVector<Loop> loops = getLoops(nest);
  Loop step = getLoops(scan->steps).front();
  Dim wanted = floorDiv(1024 * cuda::getTarget(nest).getMultiprocessors(),
                        max(getTripCount(loops), 1));
  if (!launch.versionOn(min(step.extent - fewSteps, wanted - 3), symbols))
    return;

  Dim length =
      max(ceilDiv(step.extent, max(min(wanted, maxChunks), 1)), leastChunk);
  Loop chunk{getFreshIndex(nest), ceilDiv(step.extent, length)};
  loops.insert(loops.begin(), chunk);
  setLoops(nest, loops);
  Dim first = chunk.index() * length;
  step.extent = min(step.extent - first, length, getRanges(chunk));
  setLoops(scan->steps, step);
  substituteIndices(scan->steps, {{step.id, first + step.index()}});

  Type type = scan->total.getType();
  Value totals = launch.allocate(type, getTripCount(loops));
  Dim offset = linearize(getIndices(loops), getExtents(loops));
  ScalarBuilder b(launch.op, type);
  Launch summer = launch.createHelper(symbols, "reduce");
  summer.enterLoops(b, loops);
  Value total = b.reduce(scan->combiner, step, [&] {
    mlir::IRMapping copies = summer.mapArgumentsOf(launch);
    for (Operation &op : llvm::make_range(scan->steps.getBody()->begin(),
                                          scan->total->getIterator()))
      b.clone(op, copies);
    return copies.lookup(scan->element);
  });
  b.store(total, {summer.getArgument(totals), offset});
  summer.dropUnusedArguments();

  Loop earlier{chunk.id + 1, chunk.index()};
  b.setInsertionPoint(scan->start);
  scan->start.getValueMutable().assign(b.reduce(scan->combiner, earlier, [&] {
    return b.load({launch.getArgument(totals),
                   substituteIndices(offset, {{chunk.id, earlier.index()}})});
  }));
}

namespace {
struct SplitScansPass : cuda::impl::SplitScansPassBase<SplitScansPass> {
  void runOnOperation() override {
    if (failed(program::forEachLaunch(getOperation(), split)))
      signalPassFailure();
  }
};
} // namespace
