// What the rewrites of the graph dialect ask about values.

#ifndef DLC_DIALECT_GRAPH_TRANSFORMS_MATCHERS_H
#define DLC_DIALECT_GRAPH_TRANSFORMS_MATCHERS_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace dlc::graph {

/// The application of `fn` that gives `value`, or null.
inline ElementwiseOp matchFn(Value value, Fn fn) {
  auto op = value ? value.getDefiningOp<ElementwiseOp>() : nullptr;
  return op && op.getFn() == fn ? op : nullptr;
}

/// If `value` is a commutative `fn` with an operand that `matches`, the other.
inline Value matchOther(Value value, Fn fn, function_ref<bool(Value)> matches) {
  if (ElementwiseOp op = matchFn(value, fn))
    for (unsigned side : {1, 0})
      if (matches(op.getOperand(side)))
        return op.getOperand(1 - side);
  return nullptr;
}

inline Value skipBroadcast(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  return broadcast ? broadcast.getInput() : value;
}

/// How many of a scatter's first indices only count along the first axes of its
/// updates, so that each row of those goes to the same row of the result.
int64_t countBatchAxes(ScatterOp op);

/// A pattern that says what an operation's result is, or null to leave it.
template <typename Op>
class Rule : public mlir::OpRewritePattern<Op> {
public:
  using Function = Value (*)(Op, GraphBuilder &);

  Rule(MLIRContext *context, Function function)
      : mlir::OpRewritePattern<Op>(context), function(function) {}

  LogicalResult matchAndRewrite(Op op,
                                mlir::PatternRewriter &rewriter) const final {
    GraphBuilder builder(op.getLoc(), op, rewriter.getListener());
    Value replacement = function(op, builder);
    if (replacement)
      rewriter.replaceOp(op, replacement);
    return success(replacement != nullptr);
  }

private:
  Function function;
};

/// Applies rules, and the operations' own folds, until none matches.
template <typename... Ops>
LogicalResult applyRules(Operation *root,
                         Value (*...rules)(Ops, GraphBuilder &)) {
  mlir::RewritePatternSet patterns(root->getContext());
  (patterns.add<Rule<Ops>>(root->getContext(), rules), ...);
  return mlir::applyPatternsGreedily(
      root, std::move(patterns),
      mlir::GreedyRewriteConfig().setUseTopDownTraversal());
}

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_TRANSFORMS_MATCHERS_H
