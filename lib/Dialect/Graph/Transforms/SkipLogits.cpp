// Computes only the logits that a decoder's caller wants.

#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_SKIPLOGITSPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

/// The last `count` tokens of `x`, which is [batch, tokens, features].
static Value takeLast(GraphBuilder &b, Value x, const Dim &count,
                      int depth = 8) {
  Operation *op = depth > 0 ? x.getDefiningOp() : nullptr;
  if (Value source = skipBroadcast(x); getShape(source)[1] == 1)
    return b.broadcastTo(source, withSize(getShape(x), 1, count));
  if (!isa_and_present<ElementwiseOp, MatMulOp>(op))
    return b.sliceAxis(x, 1, getShape(x)[1] - count, count);

  // What comes before a matmul costs little beside it.
  SmallVector<Value> operands = op->getOperands();
  bool isProduct = isa<MatMulOp>(op);
  for (Value &operand : llvm::drop_end(operands, isProduct))
    operand = takeLast(b, operand, count, isProduct ? 0 : depth - 1);
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(
      getTensorType(x).withShape(withSize(getShape(x), 1, count)));
  return copy->getResult(0);
}

namespace {
struct SkipLogitsPass : graph::impl::SkipLogitsPassBase<SkipLogitsPass> {
  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    Operation *end = function.front().getTerminator();
    GraphBuilder b(function.getLoc(), end);
    if (getStates(function).empty())
      return;
    for (auto [output, name] :
         llvm::zip_equal(end->getOpOperands(), getOutputNames(function))) {
      ArrayRef<Dim> shape = getShape(output.get());
      if (name != b.getStringAttr("logits") || shape.size() != 3 ||
          shape[1].isConstant())
        continue;
      b.setLoc(output.get().getLoc());
      output.set(takeLast(b, output.get(),
                          shape[1] - min(shape[1], getSkippedLogits())));
    }
    function.setType(
        b.getFunctionType(function.getArgumentTypes(), end->getOperandTypes()));
  }
};
} // namespace
