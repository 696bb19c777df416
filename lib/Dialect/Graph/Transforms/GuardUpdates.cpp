// Makes a call fail before it assigns, if it fails at all.

#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_GUARDUPDATESPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

namespace {
/// An operand whose values can fail the call.
struct Risk {
  Value operand;
  Location loc;
  /// Of the axis that it indexes, or none for a divisor.
  std::optional<Dim> size;
};

struct GuardUpdatesPass : graph::impl::GuardUpdatesPassBase<GuardUpdatesPass> {
  void runOnOperation() override;
};
} // namespace

static bool isNeverZero(Value divisor) {
  while (isView(divisor.getDefiningOp()))
    divisor = divisor.getDefiningOp()->getOperand(0);
  auto constant = divisor.getDefiningOp<ConstantOp>();
  if (!constant)
    return false;
  int64_t width = getByteWidth(getElementType(divisor));
  for (ArrayRef<char> rest = constant.getBytes(); !rest.empty();
       rest = rest.drop_front(width))
    if (llvm::count(rest.take_front(width), 0) == width)
      return false;
  return true;
}

static SmallVector<Risk> findRisks(Operation *op) {
  SmallVector<Risk> risks;
  auto addIndices = [&](auto indexer) {
    for (auto [indices, size] :
         llvm::zip(indexer.getIndices(),
                   getShape(indexer.getInput()).drop_front(indexer.getAxis())))
      risks.push_back({indices, op->getLoc(), size});
  };
  if (auto gather = dyn_cast<GatherOp>(op))
    addIndices(gather);
  if (auto scatter = dyn_cast<ScatterOp>(op))
    addIndices(scatter);
  if (auto divide = dyn_cast<ElementwiseOp>(op);
      divide && (divide.getFn() == Fn::Div || divide.getFn() == Fn::Rem) &&
      !getElementType(divide).isFloat() && !isNeverZero(divide.getOperand(1)))
    risks.push_back({divide.getOperand(1), op->getLoc()});
  return risks;
}

static bool isRiskyLoop(Operation *op) {
  auto stopAtRisk = [](Operation *inner) {
    return mlir::WalkResult(success(findRisks(inner).empty()));
  };
  return isa<LoopOp>(op) && op->walk(stopAtRisk).wasInterrupted();
}

/// For indices, the largest and the negative of the least. For a divisor, twice
/// whether any is zero.
static Value summarize(GraphBuilder &b, const Risk &risk) {
  Expr x = flatten(b, risk.operand);
  if (!risk.size)
    return b.broadcastTo(x.equals(0).toIndex().reduce(Combiner::Max, 0), {2});
  return b.concat({x.reduce(Combiner::Max, 0),
                   -x.reduce(Combiner::Min, 0).atLeast(-maxBoundSize)},
                  0);
}

void GuardUpdatesPass::runOnOperation() {
  if (!getOperation().getOps<AssignOp>().empty())
    checkRisksEarly(getOperation());
}

void graph::checkRisksEarly(mlir::func::FuncOp function) {
  mlir::Block &body = function.front();
  SmallVector<Risk> risks;
  Operation *last = nullptr;
  bool hasRiskyLoop = false;
  auto follow = [&](Operation *op) {
    if (op && (!last || last->isBeforeInBlock(op)))
      last = op;
  };
  for (Operation &op : body) {
    if (isRiskyLoop(&op)) {
      hasRiskyLoop = true;
      follow(&op);
    }
    for (const Risk &risk : findRisks(&op))
      if (llvm::none_of(ArrayRef(risks).take_back(16), [&](const Risk &other) {
            return other.operand == risk.operand && other.size == risk.size;
          }))
        follow(risks.emplace_back(risk).operand.getDefiningOp());
  }
  if (risks.empty() && !hasRiskyLoop)
    return;

  GraphBuilder b(function.getLoc(), last ? last->getNextNode() : &body.front());
  SmallVector<Value> summaries = llvm::map_to_vector(
      risks, [&](const Risk &risk) { return summarize(b, risk); });
  Shape names = b.bindClamped(risks.empty() ? b.sizes(Dim(0), {})
                                            : b.concat(summaries, 0),
                              /*isSigned=*/true);
  // Where all sizes have their names.
  b.setInsertionPoint(body.getTerminator());
  for (auto [number, risk] : llvm::enumerate(risks)) {
    b.setLoc(risk.loc);
    const Dim &largest = names[2 * number], &back = names[2 * number + 1];
    if (!risk.size) {
      b.require(Relation::Le, largest, 0,
                "an integer divisor must differ from zero.");
      continue;
    }
    b.require(Relation::Le, largest, *risk.size - 1,
              "an index is out of range, past the last of its axis");
    b.require(Relation::Le, back, *risk.size,
              "an index is out of range, counting back too far on its axis");
  }
}
