// Keeps a dot's precision only where rounding makes it faster.

#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_CHOOSEPRECISIONPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;

static bool gainsByRounding(DotOp dot, program::Launch launch) {
  Type type = *dot.getPrecision();
  int64_t group =
      cpu::getTarget(dot).findDot(type, type, dot.getType()).getGroup();
  // A rounded copy of a state would take it to be dense.
  if (!graph::getStates(launch.op->getParentOfType<program::EntryOp>())
           .empty() &&
      llvm::any_of(dot->getOperands(), [&](Value operand) {
        return isa_and_present<mlir::BlockArgument>(launch.getBuffer(operand));
      }))
    return false;
  // A depthwise convolution only reads less.
  if (group == 1 || !isInContraction(dot))
    return group > 1;
  Contraction found = Contraction::get(cast<ForOp>(dot->getParentOp()));
  // These repay a packed copy of the rhs, which a transposed one gets anyway.
  int64_t manyRows = found.rhs.offset.getStride(found.n.id) == 1 ? 256 : 8;
  SmallVector<Loop> rows = getLoopsInScope(found.nest);
  llvm::erase_if(rows, [&](const Loop &loop) {
    return found.rhs.offset.usesIndex(loop.id);
  });
  return !found.k.empty() && mod(found.k.back().extent, group) == 0 &&
         found.lhs.offset.getStride(found.k.back().id) == 1 &&
         (launch.isFixed(found.rhs.buffer) ||
          estimate(dot, atFirstIteration(getTripCount(rows))) >= manyRows);
}

namespace {
struct ChoosePrecisionPass
    : cpu::impl::ChoosePrecisionPassBase<ChoosePrecisionPass> {
  void runOnOperation() override {
    auto visit = [](program::Launch launch, mlir::SymbolTable &) {
      launch.function.walk([&](DotOp dot) {
        if (dot.getPrecision() && !gainsByRounding(dot, launch))
          dot.removePrecisionAttr();
      });
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
