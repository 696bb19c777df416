// Lets the kernel that writes the inside of a padded tensor fill its border
// too.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_FUSEBORDERSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;

static bool canFuse(Launch producer, Launch border) {
  return border.fillsConstantBorder() && border.follows(producer) &&
         producer.op.getCondition() == border.op.getCondition() &&
         producer.onlyStores(border.op.getBuffers().front()) &&
         llvm::all_of(*border.function.getNest().getBody(),
                      llvm::IsaPred<ForOp>);
}

/// Each slab becomes a nest of its own, so that threads divide its rows.
static void fuse(Launch producer, Launch border) {
  mlir::IRMapping mapping = producer.mapArgumentsOf(border);
  auto builder = mlir::OpBuilder::atBlockEnd(producer.function.getBody());
  for (ForOp slab : border.function.getNest().getOps<ForOp>())
    setLoops(cast<ForOp>(builder.clone(*slab, mapping)), getLoopsInScope(slab));
}

namespace {
struct FuseBordersPass : cpu::impl::FuseBordersPassBase<FuseBordersPass> {
  void runOnOperation() override {
    Launch previous;
    auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
      if (!canFuse(previous, launch)) {
        previous = launch;
        return;
      }
      fuse(previous, launch);
      launch.erase(symbols);
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
