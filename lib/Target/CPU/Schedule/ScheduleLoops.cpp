// Chooses vectors, tiles and tasks for the nests that are not contractions.

#include "CostModel.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_SCHEDULELOOPSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

/// How many copies of a body may be emitted for a window.
static constexpr int64_t maxUnrolled = 25;
/// Loops that take less than this are not worth dividing among threads.
static constexpr int64_t minTaskCycles = 1024;

namespace {
class ScheduleLoopsPass
    : public cpu::impl::ScheduleLoopsPassBase<ScheduleLoopsPass> {
  void runOnOperation() override;
  void schedule(Nest nest);
  Lanes chooseLanes(Nest nest);

  int64_t vectorBytes = 0;
  /// The nests that came with a schedule.
  DenseSet<Operation *> given;
};
} // namespace

static void setSchedule(Nest nest, ArrayRef<int64_t> tile, int64_t width = 1,
                        int64_t vector = 0, int64_t tasks = 0) {
  nest.setScheduleAttr(LoopsAttr::get(
      nest.getContext(), mlir::DenseI64ArrayAttr::get(nest.getContext(), tile),
      width, vector, tasks));
}

/// Gives a sum of scaled dots a register tile. Each result has an accumulator
/// of integers and one of floats.
static void scheduleBlockedDot(DotOp dot) {
  auto nest = dot->getParentOfType<ForOp>();
  if (!dot.getBitFields() || nest.getSchedule() || nest.getIndices().empty())
    return;
  TargetAttr target = getTarget(dot);
  int64_t width = target.getVectorBytes() / 4,
          last = std::ssize(nest.getIndices()) - 1;
  SmallVector<int64_t> tile(last + 1, 1),
      steps = *asConstants(dot.getExtents());
  tile.front() = target.getVectorRegisters() >= 32 ? 6 : 4;
  tile.back() = 2 * width;
  setSchedule(nest, tile, width, last);
  steps.back() = 1;
  setSchedule(dot, steps);
}

void ScheduleLoopsPass::runOnOperation() {
  vectorBytes = getTarget(getOperation()).getVectorBytes();
  getOperation().walk(scheduleBlockedDot);
  given.clear();
  getOperation().walk<mlir::WalkOrder::PreOrder>([&](Nest nest) {
    if (!nest.getScheduleAttr())
      return mlir::WalkResult::advance();
    nest->walk([&](Nest inner) { given.insert(inner); });
    return mlir::WalkResult::skip();
  });
  // Inner nests first: an outer one then sees what vectors of its own replace.
  getOperation().walk([&](Nest nest) {
    if (!given.contains(nest))
      schedule(nest);
  });
}

static SmallVector<Nest> getInnerNests(Nest nest) {
  SmallVector<Nest> nests;
  nest->walk([&](Nest inner) { nests.push_back(inner); });
  nests.pop_back();
  return nests;
}

/// The lanes and copies of a tile go through inner loops together, so those
/// must be equally long for all of them.
static bool canBeTiled(Nest nest, const Loop &loop) {
  return !isOrdered(nest) &&
         llvm::none_of(getInnerNests(nest), [&](Nest inner) {
           return product(inner.getExtents()).usesIndex(loop.id);
         });
}

static int64_t getTypicalTicks(Nest nest, Lanes lanes) {
  Shape extents;
  nest->walk(
      [&](Nest inner) { llvm::append_range(extents, inner.getExtents()); });
  return estimate(nest, estimateTicks(nest, lanes), extents);
}

/// A loop along which a load that would be a gather is contiguous. With as
/// many steps of it as lanes, the load is a square that registers transpose.
static std::optional<size_t> findTransposedLoop(Nest nest, Lanes lanes) {
  auto loops = dyn_cast<ForOp>(*nest);
  if (!loops || lanes.width == 1 || !getInnerNests(nest).empty() ||
      loops.getBody()->getOperations().size() > 8)
    return std::nullopt;
  for (LoadOp load : loops.getOps<LoadOp>()) {
    std::optional<Dim> stride = getLaneStride(load.getOffset(), lanes);
    if (!stride || stride == 0 || stride == 1 || load.getShift() ||
        findInterleavedLoop(load, lanes))
      continue;
    for (auto [position, loop] : llvm::enumerate(getLoops(nest)))
      if (load.getOffset().getStride(loop.id) == 1 &&
          estimate(nest, atFirstIteration(loop.extent), loop.extent) >=
              lanes.width / 4)
        return position;
  }
  return std::nullopt;
}

static std::optional<Loop> findAnyInterleavedLoop(Nest nest, Lanes lanes) {
  for (Operation &op : nest->getRegion(0).getOps())
    if (std::optional<Loop> loop = findInterleavedLoop(&op, lanes);
        loop && canBeTiled(nest, *loop))
      return loop;
  return std::nullopt;
}

Lanes ScheduleLoopsPass::chooseLanes(Nest nest) {
  bool mustBeScalar = false;
  nest->walk([&](Operation *op) {
    mustBeScalar |= isa<ScratchOp, IfOp, RepeatOp>(op) || given.contains(op);
  });
  // Indices are wide, but are seldom what a vector holds.
  int64_t elementBytes = 1;
  auto widen = [&](Type type) {
    if (type.isIntOrFloat())
      elementBytes =
          std::max(elementBytes, type.isInteger(64) ? 4 : getByteWidth(type));
  };
  nest->walk([&](Operation *op) {
    llvm::for_each(op->getOperandTypes(), widen);
    llvm::for_each(op->getResultTypes(), widen);
  });

  Lanes best;
  int64_t fewest = getTypicalTicks(nest, best);
  SmallVector<Loop> loops = getLoops(nest);
  for (const Loop &loop : llvm::reverse(loops)) {
    Lanes lanes{loop.id, vectorBytes / elementBytes};
    if (auto extent = atFirstIteration(loop.extent).asConstant())
      lanes.width =
          std::clamp<int64_t>(llvm::PowerOf2Ceil(*extent), 1, lanes.width);
    int64_t ticks = getTypicalTicks(nest, lanes);
    if (findTransposedLoop(nest, lanes))
      ticks /= 4;
    if (!mustBeScalar && canBeTiled(nest, loop) && ticks < fewest) {
      fewest = ticks;
      best = lanes;
    }
  }
  return best;
}

/// Unrolls as many of the last loops as stay within `budget` copies.
static SmallVector<int64_t> unrollSmallLoops(Nest nest, int64_t budget) {
  SmallVector<int64_t> tile(nest.getExtents().size(), 1);
  SmallVector<Loop> loops = getLoops(nest);
  for (auto [size, loop] : llvm::reverse(llvm::zip(tile, loops))) {
    std::optional<int64_t> steps = loop.extent.asConstant();
    if (!steps || *steps < 1 || *steps > budget || !canBeTiled(nest, loop))
      break;
    size = *steps;
    budget /= size;
  }
  return tile;
}

/// The largest tile up to `limit` that leaves least over.
static int64_t chooseEvenTile(const Dim &extent, int64_t limit) {
  std::optional<int64_t> steps = extent.asConstant();
  if (!steps || *steps < 1)
    return limit / 2;
  return llvm::divideCeil(*steps, llvm::divideCeil(*steps, limit));
}

/// Short inner loops stay whole, which keeps their trip counts constant.
static int64_t countTaskLoops(Nest nest, Lanes lanes) {
  if (!isa<FuncOp>(nest->getParentOp()) || isOrdered(nest))
    return 0;
  SmallVector<Loop> loops = getLoops(nest);
  int64_t cycles = getTypicalTicks(nest, lanes) / ticksPerCycle;
  while (loops.size() > 1 && loops.back().extent.isConstant() &&
         cycles <= minTaskCycles *
                       estimate(nest, getTripCount(ArrayRef(loops).drop_back()),
                                getExtents(loops)))
    loops.pop_back();
  return std::ssize(loops);
}

/// A transpose of few channels and many pixels goes pixel by pixel. A thread
/// then reads what it has written itself, in the kernel before.
static void followSource(Nest nest, Lanes lanes) {
  constexpr int64_t fewChannels = 128;
  std::optional<size_t> position = findTransposedLoop(nest, lanes);
  SmallVector<Loop> loops = getLoops(nest);
  if (!position || loops.back().id != lanes.index ||
      !isa<FuncOp>(nest->getParentOp()))
    return;
  const Dim &channels = loops[*position].extent;
  if (!provablyLessEqual(channels, fewChannels) ||
      provablyLessEqual(loops.back().extent, 4 * channels))
    return;
  std::rotate(loops.begin() + *position, loops.begin() + *position + 1,
              loops.end());
  setLoops(nest, loops);
}

void ScheduleLoopsPass::schedule(Nest nest) {
  if (getTarget(nest).getScalar())
    return setSchedule(nest, unrollSmallLoops(nest, 1));
  Lanes lanes = chooseLanes(nest);
  followSource(nest, lanes);
  SmallVector<Nest> innerNests = getInnerNests(nest);
  int64_t tasks = countTaskLoops(nest, lanes);
  if (nest->getNumRegions() && !nest->getRegion(0).getOps<RepeatOp>().empty() &&
      !nest.getIndices().empty() && canBeTiled(nest, getLoops(nest).back())) {
    // As many chains of loads as overlap with their positions in registers.
    SmallVector<int64_t> tile(nest.getIndices().size(), 1);
    tile.back() = 8;
    return setSchedule(nest, tile, 1, 0, tasks);
  }
  if (lanes.width == 1)
    return setSchedule(nest, unrollSmallLoops(nest, innerNests.empty() ? 4 : 1),
                       1, 0, tasks);

  bool isWindow = llvm::hasSingleElement(innerNests);
  for (Nest inner : innerNests) {
    SmallVector<int64_t> tile = unrollSmallLoops(inner, maxUnrolled);
    isWindow &= llvm::product_of(tile) > 1;
    setSchedule(inner, tile);
  }

  SmallVector<Loop> loops = getLoops(nest);
  int64_t vector =
      llvm::find(nest.getIndices(), lanes.index) - nest.getIndices().begin();
  SmallVector<int64_t> tile(loops.size(), 1);
  int64_t vectors = 1;
  if (std::optional<Loop> loop = findAnyInterleavedLoop(nest, lanes))
    tile[llvm::find(nest.getIndices(), loop->id) - nest.getIndices().begin()] =
        loop->extent.getConstantTerm();
  else if (std::optional<size_t> position = findTransposedLoop(nest, lanes))
    tile[*position] = lanes.width;
  else if (isWindow && vector > 0 && canBeTiled(nest, loops[vector - 1]))
    tile[vector - 1] = chooseEvenTile(loops[vector - 1].extent, 8);
  else if (!innerNests.empty() || !isa<ForOp>(*nest))
    vectors = 4; // Independent accumulators hide the latency of adding.
  else if (nest->getRegion(0).front().getOperations().size() <= 32)
    vectors = 2;
  tile[vector] = vectors * lanes.width;
  setSchedule(nest, tile, lanes.width, vector, tasks);
}
