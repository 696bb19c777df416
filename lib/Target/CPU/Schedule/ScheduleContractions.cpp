// Chooses register tiles and cache blocks for contractions.

#include "RegisterTile.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/Passes.h"
#include "dlc/Target/CPU/Processor.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_SCHEDULECONTRACTIONSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

namespace {
/// Schedules the nest around one dot.
class Contraction {
public:
  Contraction(ForOp nest, DotOp dot, program::Launch launch,
              const Processor &processor)
      : nest(nest), dot(dot), launch(launch), processor(processor),
        elementBytes(getByteWidth(dot.getType())) {}

  void schedule();

private:
  bool isBetterAsDotProducts();
  bool shouldPack(int64_t panelColumns);
  void mergeOuterDepth(int64_t budget);
  int64_t chooseDepthBlock(int64_t panelColumns);
  int64_t chooseRowBlock(int64_t tileRows, int64_t depthBlock);

  /// What the estimates of a dynamic size are worth is decided in one place.
  static int64_t count(const Dim &size) {
    return std::max<int64_t>(estimate(atFirstIteration(size), size), 1);
  }
  /// Whether the right operand would be packed once for many launches.
  bool isReused() {
    return launch.isFixed(dot.getRhs()) ||
           (launch.getBuffer(dot.getRhs()) && !hasSymbols(dot.getRhsOffset()) &&
            launch.findLoopThatKeeps(dot.getRhs()) != launch.op);
  }
  /// Whether it runs too seldom to repay a copy of an operand.
  bool isCold() { return nest->getParentOfType<IfOp>(); }
  Loop getRow() { return getLoops(nest).end()[-2]; }
  Loop getColumn() { return getLoops(nest).back(); }
  int64_t getDepth() { return count(getTripCount(getLoops(dot))); }

  ForOp nest;
  DotOp dot;
  program::Launch launch;
  const Processor &processor;
  int64_t elementBytes;
};

struct ScheduleContractionsPass
    : cpu::impl::ScheduleContractionsPassBase<ScheduleContractionsPass> {
  using Base::Base;

  void runOnOperation() override {
    mlir::SymbolTable symbols(getOperation());
    auto processor = Processor::lookup(cpu, getOperation().getLoc());
    auto launches = program::getLaunches(symbols);
    if (failed(processor) || failed(launches))
      return signalPassFailure();
    for (program::Launch launch : *launches)
      launch.function.walk([&](ForOp nest) {
        auto dots = nest.getOps<DotOp>();
        if (!nest.getSchedule() && llvm::hasSingleElement(dots))
          Contraction(nest, *dots.begin(), launch, *processor).schedule();
      });
  }
};
} // namespace

void Contraction::schedule() {
  if (!orientFactors(nest, dot) || isBetterAsDotProducts())
    return;
  mergeRows(nest, dot.getRhsOffset());

  int64_t width = processor.vectorBytes / elementBytes;
  if (std::optional<int64_t> columns = getColumn().extent.asConstant())
    width = std::clamp<int64_t>(llvm::PowerOf2Ceil(*columns), 2, width);
  RegisterTile registers = chooseRegisterTile(nest, dot, processor, width);
  int64_t panelColumns = registers.vectors * width;
  int64_t depthBlock = chooseDepthBlock(panelColumns);
  bool pack = shouldPack(panelColumns);
  bool prefetch =
      pack && getDepth() * count(getColumn().extent) * elementBytes >
                  processor.cacheBytes / 16;

  int64_t rank = std::ssize(nest.getIndices());
  SmallVector<int64_t> tile(rank - 2, 1);
  tile.append({registers.rows, panelColumns});
  nest.setScheduleAttr(
      ScheduleAttr::get(nest.getContext(),
                        {.tile = tile,
                         .width = width,
                         .vector = rank - 1,
                         .tasks = isa<FuncOp>(nest->getParentOp()) ? rank : 0,
                         .rowBlock = chooseRowBlock(registers.rows, depthBlock),
                         .depthBlock = depthBlock,
                         .pack = pack,
                         .prefetch = prefetch}));
}

/// With hardly a row to share it, transposing an operand would cost more than
/// running vectors along the depth.
bool Contraction::isBetterAsDotProducts() {
  Dim offset = dot.getRhsOffset();
  if (isReused() || dot.getIndices().empty() ||
      offset.getStride(dot.getIndices().back()) != 1)
    return false;
  if (isCold())
    return true;
  SmallVector<Loop> rows = getLoopsInScope(nest);
  llvm::erase_if(rows,
                 [&](const Loop &loop) { return offset.usesIndex(loop.id); });
  return count(getTripCount(rows)) < 8;
}

bool Contraction::shouldPack(int64_t panelColumns) {
  Dim offset = dot.getRhsOffset();
  if (!launch.getBuffer(dot.getRhs()) || isCold())
    return false;
  if (isReused() || offset.getStride(getColumn().id) != 1)
    return true;
  // Otherwise the copy has to be repaid by rows that reuse it, and by a panel
  // too scattered to stay in cache.
  int64_t span = count(getColumn().extent) * getDepth() * elementBytes;
  return count(getRow().extent) >= 32 && span > processor.cacheBytes / 16 &&
         getColumn().extent != panelColumns;
}

/// Blocks are cut from the first loop of depth. If one step of that is too
/// much, as an image is for a filter's gradient, it takes in all loops but the
/// last.
void Contraction::mergeOuterDepth(int64_t budget) {
  SmallVector<Loop> depth = getLoops(dot);
  if (depth.size() < 3 || isReused() ||
      count(getTripCount(ArrayRef(depth).drop_front())) <= budget)
    return;
  ArrayRef<Loop> outer = ArrayRef(depth).drop_back();
  Loop merged{getFreshIndex(dot), getTripCount(outer)};
  setLoops(dot, {merged, depth.back()});
  substituteIndices(dot, expressInOneLoop(outer, merged));
  // This keeps later passes from splitting the loop again.
  dot.setScheduleAttr(ScheduleAttr::get(dot.getContext(), {{1, 1}}));
}

/// Two blocks of a panel, this and the prefetched one, take half the cache. A
/// single row reuses nothing, and needs blocks only to keep its digits.
int64_t Contraction::chooseDepthBlock(int64_t panelColumns) {
  if (dot.getIndices().empty())
    return 0;
  int64_t budget = maxRunningTerms;
  if (getRow().extent != 1)
    budget = std::min(budget,
                      processor.cacheBytes / 4 / (panelColumns * elementBytes));
  mergeOuterDepth(budget);
  SmallVector<Loop> depth = getLoops(dot);
  int64_t inner = count(getTripCount(ArrayRef(depth).drop_front()));
  int64_t steps = std::max<int64_t>(budget / inner, 1);
  std::optional<int64_t> extent = depth.front().extent.asConstant();
  if (!extent)
    return steps;
  if (*extent <= steps + steps / 4)
    return 0;
  return llvm::divideCeil(*extent, llvm::divideCeil(*extent, steps));
}

/// A right operand that stays in cache is met by few rows at a time, so that a
/// thread writes rows that it will read again in the next kernel. A larger one
/// is streamed in once for as many rows as the cache can hold beside it.
int64_t Contraction::chooseRowBlock(int64_t tileRows, int64_t depthBlock) {
  int64_t rowBytes = getDepth() * elementBytes;
  bool staysInCache =
      getColumn().extent.isConstant() &&
      rowBytes * count(getColumn().extent) <= processor.cacheBytes / 4;
  int64_t rows =
      staysInCache
          ? std::clamp<int64_t>(processor.cacheBytes / 32 / rowBytes, 1, 64)
          : std::clamp<int64_t>(processor.cacheBytes / 2 / rowBytes, 256, 1024);
  return llvm::alignTo(rows, tileRows);
}
