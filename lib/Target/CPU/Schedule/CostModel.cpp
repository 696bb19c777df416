// Rough running times of loop nests on one core.

#include "CostModel.h"
#include "dlc/Dialect/Kernel/Analysis/Contraction.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

Lanes cpu::getLanes(Nest nest) {
  if (MatmulAttr matmul = getMatmulSchedule(nest))
    return {static_cast<unsigned>(nest.getIndices().back()), matmul.getWidth()};
  LoopsAttr schedule = getLoopsSchedule(nest);
  if (!schedule || schedule.getWidth() == 1)
    return {};
  return {static_cast<unsigned>(nest.getIndices()[schedule.getVector()]),
          schedule.getWidth()};
}

static constexpr unsigned laneIndex = std::numeric_limits<unsigned>::max();

static Dim splitOffLanes(const Dim &offset, Lanes lanes) {
  Dim position = Dim::index(lanes.index) * lanes.width + Dim::index(laneIndex);
  return substituteIndices(offset, {{lanes.index, position}},
                           {{laneIndex, lanes.width}});
}

std::optional<Dim> cpu::getLaneStride(const Dim &offset, Lanes lanes) {
  return lanes.width == 1 ? 0
                          : splitOffLanes(offset, lanes).getStride(laneIndex);
}

Dim cpu::getSpread(const Dim &offset, unsigned lane) {
  Dim spread;
  for (const Term &term : offset.getTerms())
    if (Dim(term).usesIndex(lane))
      spread += Dim(term);
  return spread;
}

bool cpu::isClampedRun(const Dim &offset, unsigned lane) {
  Dim spread = getSpread(offset, lane);
  const Atom *atom = spread.asAtom();
  return atom &&
         (atom->kind == Atom::Kind::Index ||
          ((atom->kind == Atom::Kind::Min || atom->kind == Atom::Kind::Max) &&
           llvm::all_of(atom->operands, [&](const Dim &operand) {
             return !operand.usesIndex(lane) || isClampedRun(operand, lane);
           })));
}

std::optional<SmallVector<int64_t>> cpu::getNearOffsets(const Dim &offset,
                                                        unsigned lane,
                                                        int64_t count,
                                                        Type element) {
  // Not every processor can mask smaller elements.
  if (getByteWidth(element) < 4)
    return std::nullopt;
  Dim varying = getSpread(offset, lane);
  Dim first = substituteIndices(varying, {{lane, 0}});
  SmallVector<int64_t> offsets;
  for (int64_t i : llvm::seq(count)) {
    std::optional<int64_t> distance =
        (substituteIndices(varying, {{lane, i}}) - first).asConstant();
    if (!distance || std::abs(*distance) >= 3 * count)
      return std::nullopt;
    offsets.push_back(*distance);
  }
  return offsets;
}

std::optional<Loop> cpu::findInterleavedLoop(Operation *access, Lanes lanes) {
  auto nest = dyn_cast<Nest>(access->getParentOp());
  if (!nest || !isa<LoadOp, StoreOp>(access) ||
      access->getNumOperands() > (isa<StoreOp>(access) ? 2 : 1))
    return std::nullopt;
  Dim offset = getAccesses(access).front().offset;
  std::optional<Dim> stride = getLaneStride(offset, lanes);
  if (!stride || stride->asConstant() < 2 ||
      stride->asConstant() > maxInterleaved)
    return std::nullopt;
  for (const Loop &loop : getLoops(nest))
    if (loop.extent == stride && offset.getStride(loop.id) == 1)
      return loop;
  return std::nullopt;
}

/// Whether a scalar differs from lane to lane.
static bool varies(Value value, Lanes lanes, DenseSet<Operation *> &visited) {
  Operation *op = value.getDefiningOp();
  if (!op || !visited.insert(op).second)
    return false;
  bool found = false;
  forEachFormula(op, [&](const Dim &formula) {
    found |= getLaneStride(formula, lanes) != 0;
  });
  return found || llvm::any_of(op->getOperands(), [&](Value operand) {
           return varies(operand, lanes, visited);
         });
}

/// The ticks of one execution of an operation, without what is inside it.
static int64_t getTicks(Operation *op, Lanes lanes, TargetAttr target) {
  if (isa<mlir::arith::ConstantOp, YieldOp, ScratchOp>(op))
    return 0;
  if (isa<RepeatOp>(op)) {
    constexpr int64_t usualSteps = 8, cyclesPerStep = 3;
    return usualSteps * cyclesPerStep * ticksPerCycle;
  }
  if (isa<mlir::math::MathDialect>(op->getDialect()))
    return 8 * ticksPerCycle;

  DenseSet<Operation *> visited;
  auto load = dyn_cast<LoadOp>(op);
  bool gathers =
      load && load.getShift() && varies(load.getShift(), lanes, visited);
  int64_t ticks = 0;
  for (const Access &access : getAccesses(op)) {
    std::optional<Dim> stride = getLaneStride(access.offset, lanes);
    // A size that may broadcast seldom does, and a step that is data is
    // often 1.
    if (stride && (estimate(op, atFirstIteration(*stride)) == 1 ||
                   (stride->asAtom() && stride->asAtom()->isSigned)))
      stride = 1;
    if (!gathers && (stride == 0 || stride == 1))
      ticks += ticksPerCycle / target.getLoadsPerCycle();
    else if (findInterleavedLoop(op, lanes))
      ticks += 2 * ticksPerCycle;
    else if (isa<StoreOp>(op))
      ticks += 2 * ticksPerCycle * lanes.width;
    else if (!gathers && isClampedRun(access.offset, lanes.index))
      ticks += 2 * ticksPerCycle;
    else if (auto near =
                 getNearOffsets(splitOffLanes(access.offset, lanes), laneIndex,
                                lanes.width, getScalarType(access.buffer));
             near && !(load && load.getShift()))
      ticks += ticksPerCycle * (1 + std::abs(near->back()) / lanes.width);
    else
      ticks += ticksPerCycle * lanes.width;
  }
  return std::max(ticks, ticksPerCycle / target.getFMA().getUnits());
}

Dim cpu::estimateTicks(Nest nest, Lanes lanes) {
  TargetAttr target = getTarget(nest);
  bool isContraction = getMatmulSchedule(nest) != nullptr;
  Dim body = isa<DotOp>(*nest) ? getTicks(nest, lanes, target) : 0;
  auto regions = llvm::to_vector(llvm::make_pointer_range(nest->getRegions()));
  while (!regions.empty()) {
    for (Operation &op : regions.pop_back_val()->getOps()) {
      auto inner = dyn_cast<Nest>(op);
      if (auto branch = dyn_cast<IfOp>(op); branch && !branch.getCold())
        regions.push_back(&branch.getRegion());
      else if (!inner)
        body += getTicks(&op, lanes, target);
      else if (isContraction)
        body += atFirstIteration(getTripCount(
                    ArrayRef<Loop>(getLoops(inner))
                        .drop_back(cast<DotOp>(op).getGrouped()))) *
                (ticksPerCycle / target.findDot(cast<DotOp>(op)).getUnits());
      else
        body += lanes.width == 1 ? estimateTicks(inner)
                                 : estimateTicks(inner, lanes);
    }
  }

  Dim total = body;
  Dim overhead = ticksPerCycle;
  SmallVector<Loop> loops = getLoops(nest);
  // With few rows, fetching the rhs takes longer than using it.
  if (isContraction)
    loops[Contraction::get(cast<ForOp>(*nest)).batch.size()].extent += 4;
  for (const Loop &loop : loops) {
    bool isVector = lanes.width != 1 && loop.id == lanes.index;
    total *= ceilDiv(atFirstIteration(loop.extent), isVector ? lanes.width : 1);
    if (isVector && !isa<ForOp>(*nest))
      overhead += 3 * ticksPerCycle * llvm::Log2_64(lanes.width);
  }
  return total + overhead;
}

Dim cpu::estimateTicks(Nest nest) {
  return estimateTicks(nest, getLanes(nest));
}
