// Replaces each `graph.gradient` by what computes it.

#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "dlc/Dialect/Graph/Autodiff/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "dlc/Dialect/Graph/Autodiff/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

static LogicalResult expand(GradientOp op, bool hasOthers) {
  GraphBuilder b(op.getLoc(), op);
  b.keepsOperands = hasOthers;
  // A loop's results are replaced while it is differentiated.
  for (Value source : llvm::to_vector(op.getSources())) {
    if (auto loop = source.getDefiningOp<LoopOp>()) {
      mlir::OpBuilder after(loop->getNextNode());
      auto copy =
          ReshapeOp::create(after, loop.getLoc(), source.getType(), source);
      source.replaceAllUsesExcept(copy, copy);
    }
  }
  Values gradients = differentiate(b, op.getLoss(), op.getSources());
  if (b.hasFailed())
    return failure();
  for (auto [gradient, result] : llvm::zip_equal(gradients, op.getResults()))
    result.replaceAllUsesWith(
        b.convert(gradient ? gradient : getZeroGradient(b, result),
                  getElementType(result)));
  op.erase();
  return success();
}

namespace {
struct DifferentiatePass
    : graph::impl::DifferentiatePassBase<DifferentiatePass> {
  using Base::Base;

  void runOnOperation() override {
    // Those within a loop go first, since the loop's own gradient copies them.
    SmallVector<GradientOp> requests;
    getOperation().walk([&](GradientOp op) { requests.push_back(op); });
    for (GradientOp op : requests)
      if (failed(expand(op, op != requests.back())))
        return signalPassFailure();
    if (keepsDetached)
      return;
    getOperation().walk([](DetachOp op) {
      op.replaceAllUsesWith(op.getInput());
      op.erase();
    });
  }
};
} // namespace
