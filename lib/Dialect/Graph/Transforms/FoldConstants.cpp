// Evaluates what does not depend on the inputs.

#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_FOLDCONSTANTSPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

/// How many more elements than its constant operands a result may have.
static constexpr int64_t maxGrowth = 1 << 16;
/// How many steps the evaluator may take beyond one for each such element.
static constexpr int64_t maxExtraSteps = 1 << 26;
static constexpr int64_t maxFilterSize = 1 << 24;

namespace {
class FoldConstantsPass
    : public graph::impl::FoldConstantsPassBase<FoldConstantsPass> {
  void runOnOperation() override;
  LogicalResult fold(Operation *op);
  void eraseIfDead(Operation *op);

  /// Constants may share data, which only the last of them frees.
  DenseMap<Attribute, int64_t> owners;
};
} // namespace

/// Saturates, since a broadcast can have more elements than an int64 counts.
static double countElements(Value value) {
  double count = 1;
  for (const Dim &size : getShape(value))
    count *= size.isConstant() ? static_cast<double>(size.getConstantTerm())
                               : HUGE_VAL;
  return std::isnan(count) ? HUGE_VAL : count;
}

/// How many elements are combined into each one of the result, at most.
static double countSteps(Operation *op) {
  if (auto pool = dyn_cast<PoolOp>(op))
    return static_cast<double>(llvm::product_of(pool.getWindow()));
  if (isa<MatMulOp, ConvOp>(op))
    return countElements(op->getOperand(1));
  return 0;
}

/// Quantised weights stay narrow in the library. Vectors, such as their zero
/// points, need not.
static bool widensWeights(Operation *op) {
  constexpr double few = 32;
  Value result = op->getResult(0);
  return matchFn(result, Fn::Cast) && countElements(result) > few &&
         llvm::count(getShape(result), 1) + 1 < getRank(result) &&
         getByteWidth(getElementType(op->getOperand(0))) == 1 &&
         !getElementType(op->getOperand(0)).isInteger(1) &&
         getByteWidth(getElementType(result)) > 1;
}

/// Whether it spreads scales or zero points over the blocks of such weights.
static bool spreadsParameters(Operation *op) {
  if (!isa<ReshapeOp>(op) || !op->getOperand(0).getDefiningOp<BroadcastOp>())
    return false;
  while (isView(op) && op->hasOneUse())
    op = *op->user_begin();
  constexpr int maxSteps = 12;
  for (int step = 0;
       step < maxSteps && op && (isView(op) || isa<ElementwiseOp>(op));
       ++step) {
    if (widensWeights(op))
      return true;
    op = op->getOperand(0).getDefiningOp();
  }
  return false;
}

/// A large table that is also a matmul's weights stays one constant, so that
/// both can share a packed copy.
static bool transposesTable(Operation *op) {
  return isa<TransposeOp>(op) &&
         countElements(op->getOperand(0)) >= maxGrowth &&
         llvm::any_of(op->getOperand(0).getUsers(), llvm::IsaPred<GatherOp>);
}

/// A filter is written out even if it is a broadcast, since its scales, layout
/// and algorithm are all settled on a constant.
static bool isFilledFilter(Operation *op) {
  auto broadcast = dyn_cast<BroadcastOp>(op);
  return broadcast && broadcast.getInput().getDefiningOp<ConstantOp>() &&
         countElements(broadcast) <= maxFilterSize &&
         llvm::any_of(op->getUses(), [](mlir::OpOperand &use) {
           return isa<ConvOp>(use.getOwner()) && use.getOperandNumber() == 1;
         });
}

/// `total` is how many elements all constants had at first. It stops a chain of
/// folds from doubling again and again.
static bool isWorthFolding(Operation *op, double total) {
  if (isFilledFilter(op))
    return true;
  if (!isa<GraphDialect>(op->getDialect()) || op->getNumResults() != 1 ||
      isa<ConstantOp, ParameterOp, VariableOp, IsTrainingOp, DetachOp,
          GradientOp, BroadcastOp, LoopOp>(op) ||
      widensWeights(op) || spreadsParameters(op) || transposesTable(op))
    return false;
  bool isSymbolic = false;
  op->getAttrDictionary().walk([&](DimsAttr dims) {
    isSymbolic |= llvm::any_of(dims.getValue(), hasSymbols);
  });

  double stored = 0;
  double largest = countElements(op->getResult(0));
  for (Value operand : op->getOperands()) {
    Value source = skipBroadcast(operand);
    // The sums of quantised weights are small.
    if (ElementwiseOp cast = matchFn(source, Fn::Cast);
        cast && isa<ReduceOp>(op))
      for (source = cast.getOperand(0);
           isa_and_present<ReshapeOp, TransposeOp>(source.getDefiningOp());)
        source = source.getDefiningOp()->getOperand(0);
    if (!source.getDefiningOp<ConstantOp>())
      return false;
    stored += countElements(source);
    largest = std::max(largest, countElements(operand));
  }
  return !isSymbolic && largest <= std::min(stored, total) + maxGrowth &&
         countElements(op->getResult(0)) * countSteps(op) <= maxExtraSteps;
}

/// The value of an operation whose operands are, in the end, constants.
static FailureOr<Tensor> evaluateTree(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return Tensor::view(constant);
  std::vector<Tensor> operands;
  for (Value operand : op->getOperands()) {
    FailureOr<Tensor> tensor = evaluateTree(operand.getDefiningOp());
    if (failed(tensor))
      return failure();
    operands.push_back(std::move(*tensor));
  }
  return evaluate(op, llvm::to_vector_of<const Tensor *>(
                          llvm::make_pointer_range(operands)));
}

void FoldConstantsPass::runOnOperation() {
  owners.clear();
  double total = 0;
  getOperation().walk([&](ConstantOp op) {
    ++owners[op.getValue()];
    total += countElements(op);
  });
  mlir::WalkResult result = getOperation().walk([&](Operation *op) {
    return mlir::WalkResult(isWorthFolding(op, total) ? fold(op) : success());
  });
  if (result.wasInterrupted())
    signalPassFailure();
}

LogicalResult FoldConstantsPass::fold(Operation *op) {
  FailureOr<Tensor> tensor = evaluateTree(op);
  if (failed(tensor))
    return failure();
  Value result = op->getResult(0);
  Value constant =
      GraphBuilder(op->getLoc(), op)
          .constant(getTensorType(result), std::move(*tensor).takeBlob());
  ++owners[constant.getDefiningOp<ConstantOp>().getValue()];
  result.replaceAllUsesWith(constant);
  eraseIfDead(op);
  return success();
}

void FoldConstantsPass::eraseIfDead(Operation *op) {
  if (!op->use_empty())
    return;
  if (auto constant = dyn_cast<ConstantOp>(op))
    if (--owners[constant.getValue()] == 0)
      releaseConstant(constant.getValue());
  // One at a time, so that a producer goes exactly when its last use does.
  for (mlir::OpOperand &operand : op->getOpOperands()) {
    Operation *producer = operand.get().getDefiningOp();
    operand.drop();
    eraseIfDead(producer);
  }
  op->erase();
}
