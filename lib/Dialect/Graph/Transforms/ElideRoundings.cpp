// Keeps fp16 and bf16 intermediates in fp32.

#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_ELIDEROUNDINGSPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

/// Whether its elements are just those of its operands.
static bool onlyMoves(Operation *op) {
  if (isa<ConcatOp>(op))
    return llvm::none_of(op->getUsers(), llvm::IsaPred<mlir::func::ReturnOp>);
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return elementwise.getFn() == Fn::Select;
  auto scatter = dyn_cast<ScatterOp>(op);
  return isView(op) || isa<PadOp, GatherOp, DetachOp>(op) ||
         (scatter && !scatter.getCombiner());
}

namespace {
struct ElideRoundingsPass
    : graph::impl::ElideRoundingsPassBase<ElideRoundingsPass> {
  void runOnOperation() override {
    // For each half, the same values before they were rounded.
    DenseMap<Value, Value> unrounded;
    auto hasUnrounded = [&](Value value) { return unrounded.contains(value); };
    getOperation().walk([&](Operation *op) {
      auto cast = dyn_cast<ElementwiseOp>(op);
      if (cast && cast.getImplicit()) {
        unrounded[cast] = cast.getOperand(0);
        cast.setImplicit(false);
      } else if (llvm::none_of(op->getOperands(), hasUnrounded)) {
        return;
      } else if (cast && cast.getFn() == Fn::Cast) {
        op->setOperand(0, unrounded.at(op->getOperand(0)));
      } else if (onlyMoves(op)) {
        GraphBuilder b(op->getLoc(), op);
        SmallVector<Value> operands = op->getOperands();
        for (Value &operand : operands)
          if (isHalf(getElementType(operand)))
            operand = hasUnrounded(operand) ? unrounded.at(operand)
                                            : b.widen(operand);
        Operation *wide = b.clone(*op);
        wide->setOperands(operands);
        wide->getResult(0).setType(
            TensorType::get(getShape(op->getResult(0)), b.getF32Type()));
        unrounded[op->getResult(0)] = wide->getResult(0);
      }
    });
  }
};
} // namespace
