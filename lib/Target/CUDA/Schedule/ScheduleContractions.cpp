// Gives products and attention the largest tiles that fit them.

#include "Planning.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_SCHEDULECONTRACTIONSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

/// The schedule keeps later passes from splitting the loop again.
static void flattenDepth(Nest product) {
  SmallVector<Loop> loops = getLoops(product);
  Loop depth{getFreshIndex(product), getTripCount(loops)};
  setLoops(product, depth);
  substituteIndices(product, expressInOneLoop(loops, depth));
  product.setScheduleAttr(ScheduleAttr::get(product.getContext(), {{1}}));
}

static bool isWorthTiles(ForOp nest, DotOp dot) {
  if (getByteWidth(dot.getType()) < 4 ||
      provablyLessEqual(getTripCount(getLoops(dot)), 4))
    return false;
  SmallVector<Loop> matrix = getLoops(nest);
  Loop column = matrix.pop_back_val();
  llvm::erase_if(matrix, [&](const Loop &loop) {
    return dot.getRhsOffset().usesIndex(loop.id);
  });
  return !provablyLessEqual(getTripCount(matrix) * column.extent, 63);
}

/// Copies a factor to a buffer in which its tiles can be fetched whole.
static Access makeDense(program::Launch launch, const Access &factor,
                        const Loop &side, const Loop &depth,
                        mlir::SymbolTable &symbols) {
  SmallVector<Loop> loops = getLoops(launch.function.getNest());
  loops.pop_back_n(2);
  llvm::erase_if(loops, [&](const Loop &loop) {
    return !factor.offset.usesIndex(loop.id);
  });
  bool endsInSide = getRun(factor, side) > getRun(factor, depth);
  loops.append({endsInSide ? depth : side, endsInSide ? side : depth});
  Shape padded = getExtents(loops);
  int64_t run = vectorBytes / getElementBytes(factor.buffer);
  padded.back() = ceilDiv(padded.back(), run) * run;
  Dim offset = linearize(getIndices(loops), padded);

  mlir::ImplicitLocOpBuilder builder(launch.op.getLoc(), launch.op);
  Value dense = program::AllocOp::create(builder, factor.buffer.getType(),
                                         product(padded), {});
  auto copier =
      program::Launch::create(builder, builder.getLoc(), symbols, "pack");
  copier.enterLoops(builder, loops);
  Value element = LoadOp::create(
      builder, Access{copier.getArgument(launch.getBuffer(factor.buffer)),
                      factor.offset});
  StoreOp::create(builder, element, copier.getArgument(dense), offset);
  return {launch.getArgument(dense), offset};
}

/// Such a division is a call, around which all addresses would be spilled.
static bool dividesByName(const Dim &offset) {
  return llvm::any_of(offset.getTerms(), [](const Term &term) {
    return llvm::any_of(term.factors, [](const auto &atom) {
      return atom->kind == Atom::Kind::FloorDiv &&
             !atom->operands[1].isConstant();
    });
  });
}

/// Narrow copies are slow, so a factor that needs them pays once: when it is
/// loaded if it is fixed, and in each call if several tiles would fetch it.
static void prepareFactors(program::Launch launch, DotOp dot, Choices &choices,
                           mlir::SymbolTable &symbols) {
  SmallVector<Loop> loops = getLoops(launch.function.getNest());
  Loop row = loops.end()[-2], column = loops.back(),
       depth = getLoops(dot).front();
  auto getCopyBytes = [&](const Access &factor, const Loop &side) {
    return std::max(getRun(factor, side), getRun(factor, depth)) *
           getElementBytes(factor.buffer);
  };
  constexpr int64_t fewTiles = 128;
  Access left = getAccesses(dot).front(), right = getAccesses(dot).back();
  if (getCopyBytes(left, row) < leastWideCopy &&
      (!provablyLessEqual(column.extent, fewTiles) ||
       dividesByName(left.offset)))
    left = makeDense(launch, left, row, depth, symbols);
  if (launch.isFixed(right.buffer))
    choices.pack = getCopyBytes(right, column) < vectorBytes;
  else if (getCopyBytes(right, column) < leastWideCopy &&
           !provablyLessEqual(row.extent, fewTiles))
    right = makeDense(launch, right, column, depth, symbols);
  dot->setOperands({left.buffer, right.buffer});
  dot.setLhsOffset(left.offset);
  dot.setRhsOffset(right.offset);
  launch.dropUnusedArguments();
}

static void schedule(program::Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  Nest product = getProduct(nest);
  if (!product || nest.getSchedule() || nest.getOrdered())
    return;
  auto dot = dyn_cast<DotOp>(*product);
  if (dot) {
    if (!orientFactors(nest, dot) || !isWorthTiles(nest, dot))
      return;
    mergeRows(nest, dot.getRhsOffset());
  } else {
    auto attend = cast<AttendOp>(*product);
    mergeRows(nest, {attend.getOffset(), attend.getDot().getRhsOffset()});
    flattenDepth(attend.getDot());
  }
  flattenDepth(product);

  Choices choices = chooseTiles(nest, TileSize::Large);
  if (dot)
    prepareFactors(launch, dot, choices, symbols);
  nest.setScheduleAttr(ScheduleAttr::get(nest.getContext(), choices));
}

namespace {
struct ScheduleContractionsPass
    : cuda::impl::ScheduleContractionsPassBase<ScheduleContractionsPass> {
  void runOnOperation() override {
    mlir::SymbolTable symbols(getOperation());
    auto launches = program::getLaunches(symbols);
    if (failed(launches))
      return signalPassFailure();
    for (program::Launch launch : *launches)
      schedule(launch, symbols);
  }
};
} // namespace
