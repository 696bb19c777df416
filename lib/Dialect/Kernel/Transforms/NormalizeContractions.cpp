// Brings each contraction to the form that the schedulers take.

#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"

namespace dlc::kernel {
#define GEN_PASS_DEF_NORMALIZECONTRACTIONSPASS
#include "dlc/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace dlc::kernel

using namespace dlc;
using namespace dlc::kernel;

static void swapOperands(DotOp dot) {
  SmallVector<Access, 2> operands = getAccesses(dot);
  dot->setOperands({operands[1].buffer, operands[0].buffer});
  dot.setLhsOffset(operands[1].offset);
  dot.setRhsOffset(operands[0].offset);
  if (mlir::Region &term = dot.getTerm(); !term.empty()) {
    Value first = term.getArgument(0);
    first.replaceAllUsesWith(term.addArgument(first.getType(), first.getLoc()));
    term.eraseArgument(0);
  }
}

static void normalize(ForOp nest) {
  std::optional<Contraction> contraction = Contraction::match(nest);
  if (!contraction || nest.getContraction() || nest.getSchedule())
    return;
  // Or else a store without the index would get a vector.
  if (contraction->n.extent == 1)
    substituteIndices(nest, {{contraction->n.id, 0}});
  if (DotOp dot = contraction->getDot();
      dot && dot.getLhsOffset().usesIndex(contraction->n.id))
    swapOperands(dot);
  mergeLoops(nest, contraction->m, contraction->batch.size());
  nest.setContraction(true);
}

namespace {
struct NormalizeContractionsPass
    : kernel::impl::NormalizeContractionsPassBase<NormalizeContractionsPass> {
  void runOnOperation() override { getOperation().walk(normalize); }
};
} // namespace
