// Spoils a planned program as a faulty pass would.

#include "PlantedBugs.h"
#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"

using namespace dlc;
using namespace dlc::kernel;

static void dropLastStep(StoreOp store) {
  Operation *last = store.getValue().getDefiningOp();
  if (!store->getBlock()->getOps<DotOp>().empty() && last &&
      last->hasTrait<mlir::OpTrait::SameOperandsAndResultType>())
    store.getValueMutable().assign(last->getOperand(0));
}

static void dropEdge(ForOp nest) {
  SmallVector<Loop> loops = getLoops(nest);
  auto drop = [](Dim &extent, int64_t width) {
    if (extent.asConstant() > width)
      extent -= mod(extent, width);
  };
  if (cpu::MatmulAttr matmul = cpu::getMatmulSchedule(nest))
    drop(loops.back().extent, matmul.getWidth());
  if (cpu::LoopsAttr own = cpu::getLoopsSchedule(nest);
      own && own.getWidth() > 1)
    drop(loops[own.getVector()].extent, own.getWidth());
  setLoops(nest, loops);
}

static mlir::WalkResult dropSupport(program::AllocOp buffer) {
  if (buffer.getAbove().empty())
    return mlir::WalkResult::advance();
  buffer.getAboveMutable().erase(0);
  return mlir::WalkResult::interrupt();
}

void test::plant(Bug bug, mlir::ModuleOp program) {
  if (bug == Bug::Fusion)
    program.walk(dropLastStep);
  if (bug == Bug::Edges)
    program.walk(dropEdge);
  if (bug == Bug::Memory)
    program.walk(dropSupport);
}
