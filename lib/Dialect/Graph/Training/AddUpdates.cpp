// Makes `@step` differentiate its loss and update the variables.

#include "FiniteCheck.h"
#include "Functions.h"
#include "Updater.h"
#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/JSON.h"

namespace dlc::graph {
#define GEN_PASS_DEF_ADDUPDATESPASS
#include "dlc/Dialect/Graph/Training/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;
using mlir::func::FuncOp;

/// A smaller table is sooner updated as a whole than its rows are sorted.
static constexpr int64_t leastLazyRows = 32768;

namespace {
class AddUpdatesPass : public graph::impl::AddUpdatesPassBase<AddUpdatesPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
  AddUpdatesPassOptions getOptions() const {
    return {optimizer,
            momentum,
            isNesterov,
            beta1,
            beta2,
            epsilon,
            weightDecay,
            clipNorm,
            isSparse,
            withGradients,
            llvm::to_vector(rateFactors),
            llvm::to_vector(groupDecays)};
  }
  SmallVector<Gradient> findGradients(GraphBuilder &b, FuncOp function);
  LogicalResult completeStep(FuncOp step);
  LogicalResult splitStep(FuncOp step);
};
} // namespace

void AddUpdatesPass::runOnOperation() {
  auto step = getOperation().lookupSymbol<FuncOp>("step");
  if (!step) {
    getOperation().emitError("expected the loss in a function named step");
    return signalPassFailure();
  }
  if ((withGradients && failed(splitStep(step))) || failed(completeStep(step)))
    signalPassFailure();
}

//===----------------------------------------------------------------------===//
// Gradients
//===----------------------------------------------------------------------===//

/// The scatters of whole rows into zeros that are all there is to a gradient.
static SmallVector<ScatterOp> matchRows(Value gradient) {
  SmallVector<ScatterOp> scatters;
  while (auto op = gradient.getDefiningOp<ScatterOp>()) {
    if (op.getCombiner() != Combiner::Sum || op.getAxis() != 0 ||
        op.getIndices().size() != 1)
      return {};
    gradient = scatters.emplace_back(op).getInput();
  }
  return matchSplat(gradient) == 0.0 ? scatters : SmallVector<ScatterOp>();
}

/// Sorts the rows, and adds each run of equal ones up in its last.
static void keepOnlyRows(GraphBuilder &b, Gradient &gradient) {
  ArrayRef<Dim> table = getShape(gradient.variable);
  Values indices, updates;
  for (ScatterOp op : matchRows(gradient.values)) {
    Expr index = flatten(b, op.getIndices().front());
    indices.push_back((index < 0).select(index + table.front(), index));
    updates.push_back(
        b.reshape(op.getUpdates(), withSize(table, 0, getShape(index)[0])));
  }
  Value given = b.concat(indices, 0), values = b.concat(updates, 0);
  Dim count = getShape(given)[0];
  Value order = b.sort(given, count);
  Expr rows(b, b.gather(given, order, 0));
  Expr next(
      b, b.sliceAxis(b.pad(rows, rows.lift(-1), Dim(0), Dim(1)), 0, 1, count));
  Expr ends = (~rows.equals(next)).select(b.iota(count), count);
  Value last = reverse(b, b.scan(Combiner::Min, reverse(b, ends, 0), 0), 0);
  gradient.values =
      b.scatter(getZeroGradient(b, values), b.gather(values, order, 0), last, 0,
                Combiner::Sum);
  gradient.rows = rows;
}

static Value getLoss(FuncOp function) {
  return function.front().getTerminator()->getOperand(0);
}

SmallVector<Gradient> AddUpdatesPass::findGradients(GraphBuilder &b,
                                                    FuncOp function) {
  Values trained;
  for (VariableOp variable : function.getOps<VariableOp>())
    if (variable.getTrained())
      trained.push_back(variable);

  // Only then does a row with no gradient stay as it is in any case.
  bool isPlainSGD = optimizer == Optimizer::SGD && momentum == 0 &&
                    weightDecay == 0 && groupDecays.empty();
  SmallVector<Gradient> gradients;
  llvm::json::Array names;
  for (auto [source, values] :
       llvm::zip_equal(trained, differentiate(b, getLoss(function), trained))) {
    if (!values)
      continue;
    auto variable = source.getDefiningOp<VariableOp>();
    bool isLazy =
        !matchRows(values).empty() &&
        (isSparse || (isPlainSGD &&
                      provablyLessEqual(leastLazyRows, getShape(variable)[0])));
    gradients.push_back({variable, values, isLazy});
    names.push_back(llvm::json::fixUTF8(variable.getName()));
  }
  if (gradients.empty())
    b.fail("the loss depends on no parameter that is trained");
  for (const std::string &text :
       llvm::concat<std::string>(*rateFactors, *groupDecays))
    if (std::optional<GroupSetting> setting = GroupSetting::parse(text);
        !setting || llvm::none_of(gradients, [&](Gradient &gradient) {
          return setting->matches(gradient.variable.getName());
        }))
      b.fail("no trained parameter's name matches '" + text + "'");
  setMetadata(function, "trained",
              llvm::formatv("{0}", llvm::json::Value(std::move(names))));
  return gradients;
}

//===----------------------------------------------------------------------===//
// The whole step
//===----------------------------------------------------------------------===//

/// The product that a gradient is a view of, and those views from the last on,
/// if it is better computed with its update than stored until then.
static SmallVector<Operation *> findLateProduct(Value gradient) {
  SmallVector<Operation *> chain = {gradient.getDefiningOp()};
  while (isView(chain.back()))
    chain.push_back(chain.back()->getOperand(0).getDefiningOp());
  auto product = dyn_cast_if_present<MatMulOp>(chain.back());
  if (!product || !gradient.use_empty() ||
      !llvm::all_of(llvm::drop_begin(chain),
                    std::mem_fn(&Operation::hasOneUse)))
    return {};
  // Its operands must then be kept, and read for the check, in its place.
  Dim operands;
  for (Value operand : product->getOperands()) {
    while (isView(operand.getDefiningOp()))
      operand = operand.getDefiningOp()->getOperand(0);
    operands += getTensorType(operand).getNumElements();
  }
  return estimate(product, operands) <=
                 2 * estimate(product, product.getType().getNumElements())
             ? chain
             : SmallVector<Operation *>();
}

/// Folding leaves them behind, and they would count as uses.
static void eraseDeadViews(FuncOp function, ArrayRef<Gradient> gradients) {
  DenseSet<Value> kept;
  for (const Gradient &gradient : gradients)
    kept.insert(gradient.values);
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isView(&op) && op.use_empty() && !kept.contains(op.getResult(0)))
      op.erase();
}

static Value addRate(FuncOp function) {
  return addInput(
      function,
      TensorType::get({}, mlir::Float64Type::get(function.getContext())),
      rateName);
}

LogicalResult AddUpdatesPass::completeStep(FuncOp step) {
  GraphBuilder b(step.getLoc(), step.front().getTerminator());
  AddUpdatesPassOptions options = getOptions();
  Value rate = addRate(step);
  FiniteCheck check(b, options, rate);
  for (AssignOp op : llvm::to_vector(step.getOps<AssignOp>()))
    check.addStatistic(op.getValue(), op.getVariable());
  Updater updater(b, options, rate);
  SmallVector<Gradient> gradients = findGradients(b, step);
  if (b.hasFailed())
    return failure();

  for (Gradient &gradient : gradients)
    if (gradient.isLazy)
      keepOnlyRows(b, gradient);
  updater.clip(gradients);
  eraseDeadViews(step, gradients);
  SmallVector<SmallVector<Operation *>> lateProducts;
  for (const Gradient &gradient : gradients) {
    b.setLoc(gradient.variable->getLoc());
    ArrayRef<Operation *> chain =
        lateProducts.emplace_back(findLateProduct(gradient.values));
    if (chain.empty())
      check.addGradient(gradient.values);
    else
      check.addProduct(cast<MatMulOp>(chain.back()));
  }
  b.setLoc(step.getLoc());
  check.require(getLoss(step));

  for (auto [gradient, chain] : llvm::zip_equal(gradients, lateProducts)) {
    for (Operation *op : llvm::reverse(chain))
      op->moveBefore(step.front().getTerminator());
    b.setLoc(gradient.variable.getLoc());
    updater.update(gradient);
  }
  return failure(b.hasFailed());
}

//===----------------------------------------------------------------------===//
// Its two parts
//===----------------------------------------------------------------------===//

/// What `@gradients` gives, `@update` takes: the gradient of each parameter,
/// under its name, and the next value of each statistic.
LogicalResult AddUpdatesPass::splitStep(FuncOp step) {
  FuncOp first = copyFunction(step, "gradients");
  GraphBuilder b(step.getLoc(), first.front().getTerminator());
  SmallVector<Gradient> gradients = findGradients(b, first);
  if (b.hasFailed())
    return failure();
  size_t trained = gradients.size();
  for (AssignOp op : llvm::make_early_inc_range(first.getOps<AssignOp>())) {
    gradients.push_back(
        {op.getVariable().getDefiningOp<VariableOp>(), op.getValue()});
    op.erase();
  }

  auto getOrder = [](VariableOp variable) {
    return variable.getOrder() ? llvm::to_vector(*variable.getOrder())
                               : getAxesFrom(0, variable);
  };
  SmallVector<Output> outputs;
  for (Gradient &gradient : gradients)
    outputs.push_back(
        {(outputs.size() < trained ? "" : statePrefix.str() + "next.") +
             gradient.variable.getName().str(),
         b.transpose(gradient.values, mlir::invertPermutationVector(
                                          getOrder(gradient.variable)))});
  outputs.push_back({lossName.str(), getLoss(first)});
  setOutputs(first, outputs);

  b.setInsertionPointAfter(first);
  auto second = FuncOp::create(b, "update", b.getFunctionType({}, {}));
  b.setInsertionPointToStart(second.addEntryBlock());
  for (auto [gradient, output] : llvm::zip(gradients, outputs)) {
    gradient.variable = cast<VariableOp>(b.clone(*gradient.variable));
    gradient.values =
        b.transpose(addInput(second, output.value.getType(), output.name),
                    getOrder(gradient.variable));
  }
  AddUpdatesPassOptions options = getOptions();
  Value rate = addRate(second);
  FiniteCheck check(b, options, rate);
  for (Gradient &statistic : llvm::drop_begin(gradients, trained)) {
    check.addStatistic(statistic.values, statistic.variable);
    AssignOp::create(b, statistic.values, statistic.variable);
  }
  gradients.truncate(trained);

  Updater updater(b, options, rate);
  updater.clip(gradients);
  for (const Gradient &gradient : gradients)
    check.addGradient(gradient.values);
  check.require(/*loss=*/nullptr);
  for (const Gradient &gradient : gradients)
    updater.update(gradient);
  mlir::func::ReturnOp::create(b);
  return failure(b.hasFailed());
}
