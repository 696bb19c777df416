// Gives contractions and attention the largest tiles that fit them.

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

static void mergeK(Nest product) { mergeLoops(product, getLoops(product), 0); }

/// Tiles take operands of the accumulator's type, or of the tensor cores'.
static bool isWorthTiles(const Contraction &contraction) {
  DotOp dot = contraction.getDot();
  auto fitsTiles = [&](const Access &operand) {
    return getScalarType(operand.buffer) == dot.getType() ||
           getElementType(operand.buffer) == getTensorCoreType(dot);
  };
  return getByteWidth(dot.getType()) >= 4 && fitsTiles(contraction.lhs) &&
         fitsTiles(contraction.rhs) &&
         !provablyLessEqual(getTripCount(contraction.k), 4) &&
         !provablyLessEqual(getTripCount(contraction.m) * contraction.n.extent,
                            63);
}

/// Copies an operand to a buffer in which its tiles can be fetched whole.
static Access makeDense(program::Launch launch, const Contraction &contraction,
                        const Access &operand, const Loop &side,
                        mlir::SymbolTable &symbols) {
  SmallVector<Loop> loops = contraction.batch;
  llvm::erase_if(loops, [&](const Loop &loop) {
    return !operand.offset.usesIndex(loop.id);
  });
  const Loop &k = contraction.k.front();
  bool endsInSide = getElementBytes(operand.buffer) > 1 &&
                    getRun(operand, side) > getRun(operand, k);
  loops.append({endsInSide ? k : side, endsInSide ? side : k});
  Shape padded = getExtents(loops);
  int64_t run = vectorBytes / getElementBytes(operand.buffer);
  padded.back() = ceilDiv(padded.back(), run) * run;

  program::Copy copy{{launch.getBuffer(operand.buffer), operand.offset},
                     loops,
                     linearize(getIndices(loops), padded),
                     product(padded)};
  // The copy of a fixed operand is made once, for all calls.
  if (!launch.isFixed(operand.buffer))
    copy.condition = launch.op.getConditionAttr();
  mlir::ImplicitLocOpBuilder builder(launch.op.getLoc(), launch.op);
  return {launch.getArgument(copy.create(builder, symbols, "pack")),
          copy.offset};
}

/// Small copies are slow, so an operand that needs them pays once: when it is
/// loaded if it is fixed, and in each call if several tiles would fetch it.
static void prepareOperands(program::Launch launch,
                            const Contraction &contraction,
                            mlir::SymbolTable &symbols) {
  const Loop &m = contraction.m.front(), &n = contraction.n;
  auto getCopyBytes = [&](const Access &operand, const Loop &side) {
    return std::max(getRun(operand, side),
                    getRun(operand, contraction.k.front())) *
           getElementBytes(operand.buffer);
  };
  constexpr int64_t fewTiles = 128;
  DotOp dot = contraction.getDot();
  Access lhs = contraction.lhs, rhs = contraction.rhs;
  const Loop &k = contraction.k.front();
  if (getElementBytes(lhs.buffer) == 1) {
    // `ldmatrix` cannot transpose bytes.
    if (getRun(lhs, k) < leastWideCopy)
      lhs = makeDense(launch, contraction, lhs, m, symbols);
    if (getRun(rhs, k) <
        (launch.isFixed(rhs.buffer) ? vectorBytes : leastWideCopy))
      rhs = makeDense(launch, contraction, rhs, n, symbols);
  }
  if (getCopyBytes(lhs, m) < leastWideCopy &&
      (!provablyLessEqual(n.extent, fewTiles) || dividesByName(lhs.offset)))
    lhs = makeDense(launch, contraction, lhs, m, symbols);
  if (launch.isFixed(rhs.buffer)) {
    if (getCopyBytes(rhs, n) < vectorBytes)
      dot.setPack(getMatmulSchedule(contraction.nest).getN());
  } else if (getCopyBytes(rhs, n) < leastWideCopy &&
             !provablyLessEqual(m.extent, fewTiles)) {
    rhs = makeDense(launch, contraction, rhs, n, symbols);
  }
  dot->setOperands({lhs.buffer, rhs.buffer});
  dot.setLhsOffset(lhs.offset);
  dot.setRhsOffset(rhs.offset);
  launch.dropUnusedArguments();
}

/// Tensor cores cannot take a KV cache that has another 16-bit type.
static void keepStoredHalves(AttendOp attend) {
  DotOp dot = attend.getDot();
  for (Value buffer : {dot.getLhs(), dot.getRhs(), attend.getValues()}) {
    if (Type stored = getElementType(buffer);
        isHalf(stored) && stored != attend.getPrecision()) {
      attend.setPrecision(std::nullopt);
      dot.setPrecision(std::nullopt);
    }
  }
}

static void schedule(program::Launch launch, ForOp nest,
                     mlir::SymbolTable &symbols) {
  Contraction contraction = Contraction::get(nest);
  if (auto attend = dyn_cast<AttendOp>(*contraction.product)) {
    mergeK(attend.getDot());
    keepStoredHalves(attend);
  } else if (nest != launch.function.getNest() || !isWorthTiles(contraction)) {
    return nest.setContraction(false);
  }
  mergeK(contraction.product);

  contraction = Contraction::get(nest);
  nest.setScheduleAttr(chooseTiles(contraction, TileSize::Large));
  if (contraction.getDot())
    prepareOperands(launch, contraction, symbols);
}

namespace {
struct ScheduleContractionsPass
    : cuda::impl::ScheduleContractionsPassBase<ScheduleContractionsPass> {
  void runOnOperation() override {
    auto visit = [&](program::Launch launch, mlir::SymbolTable &symbols) {
      launch.function.walk([&](ForOp nest) {
        if (nest.getContraction() && !nest.getSchedule())
          schedule(launch, nest, symbols);
      });
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
