// Folds per-feature scales and shifts into weights and biases.

#include "dlc/Dialect/Graph/Evaluator/Tensor.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_FOLDSCALESPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

namespace {
struct FoldScalesPass : graph::impl::FoldScalesPassBase<FoldScalesPass> {
  void runOnOperation() override;
};
} // namespace

/// A constant that varies only along the last axis. Its values must be
/// moderate, so that multiplying weights by them cannot overflow.
static Value matchFeatureVector(Value value) {
  constexpr double limit = 1e12;
  auto constant = skipBroadcast(value).getDefiningOp<ConstantOp>();
  if (!constant ||
      constant.getType().getNumElements() != getShape(constant).back())
    return nullptr;
  Tensor tensor = Tensor::view(constant);
  for (int64_t i : llvm::seq(tensor.getNumElements()))
    if (!(std::abs(tensor.getAsDouble(i)) < limit))
      return nullptr;
  return constant;
}

/// Folds the chain of scales and shifts that follows a contraction.
static void foldChain(Operation *contraction) {
  Value weights = skipBroadcast(contraction->getOperand(1));
  if (!weights.getDefiningOp<ConstantOp>() ||
      !getElementType(weights).isFloat())
    return;

  SmallVector<std::pair<ElementwiseOp, Value>> chain;
  Value last = contraction->getResult(0);
  while (last.hasOneUse()) {
    auto op = dyn_cast<ElementwiseOp>(*last.user_begin());
    if (!op || !llvm::is_contained({Fn::Add, Fn::Mul}, op.getFn()))
      break;
    Value vector = matchFeatureVector(
        matchOther(op, op.getFn(), [&](Value value) { return value == last; }));
    if (!vector)
      break;
    chain.emplace_back(op, vector);
    last = op;
  }
  if (chain.empty() ||
      (chain.size() == 1 && chain.front().first.getFn() == Fn::Add))
    return;

  GraphBuilder builder(contraction->getLoc(), last.getDefiningOp());
  Value bias;
  for (auto [op, vector] : chain) {
    if (op.getFn() == Fn::Mul)
      weights = builder.apply(Fn::Mul, {weights, vector});
    if (bias)
      bias = builder.apply(op.getFn(), {bias, vector});
    else if (op.getFn() == Fn::Add)
      bias = vector;
  }
  weights = builder.broadcastTo(weights, getShape(contraction->getOperand(1)));
  Operation *scaled = builder.clone(*contraction);
  scaled->setOperand(1, weights);
  Value result = scaled->getResult(0);
  last.replaceAllUsesWith(bias ? builder.apply(Fn::Add, {result, bias})
                               : result);
}

void FoldScalesPass::runOnOperation() {
  SmallVector<Operation *> contractions;
  getOperation().walk([&](Operation *op) {
    if (isa<ConvOp, MatMulOp>(op))
      contractions.push_back(op);
  });
  llvm::for_each(contractions, foldChain);
  // Erases the old chains.
  if (failed(applyRules(getOperation())))
    signalPassFailure();
}
