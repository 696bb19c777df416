// Makes the functions that compute a model's loss.

#include "Divisor.h"
#include "Functions.h"
#include "Logits.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Training/Passes.h"
#include "dlc/Runtime/ProgramABI.h"
#include "llvm/Support/FormatVariadic.h"

namespace dlc::graph {
#define GEN_PASS_DEF_ADDLOSSPASS
#include "dlc/Dialect/Graph/Training/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;
using mlir::func::FuncOp;

/// The label that counts for nothing, as in PyTorch.
static constexpr int64_t ignoredLabel = -100;

namespace {
/// Builds a loss at the end of a function, and gives that its target.
class LossBuilder {
public:
  LossBuilder(FuncOp function, const AddLossPassOptions &options)
      : function(function), options(options),
        b(mlir::NameLoc::get(
              mlir::StringAttr::get(function.getContext(), "loss"),
              function.getLoc()),
          function.front().getTerminator()) {}

  /// An `f64` scalar, or null after an error.
  Value build();

private:
  Value findOwnLoss();
  Expr addTarget(Type elementType, ArrayRef<Dim> shape);
  Value crossEntropy(Value output);
  Expr addLabels(const Expr &logits, int64_t axis);
  Expr binaryCrossEntropy(const Expr &output, bool takesLogits);

  FuncOp function;
  const AddLossPassOptions &options;
  GraphBuilder b;
};

class AddLossPass : public graph::impl::AddLossPassBase<AddLossPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
};
} // namespace

/// The same seed and step give the same numbers, whatever else was called.
static void drawFromState(FuncOp function) {
  GraphBuilder b(function.getLoc(), function.getBody());
  Expr seed(b, getCounter(b, "seed"));
  Value number = seed * Dim(seedSpacing) + Value(getCounter(b, "step"));
  function.walk([&](SizesOp op) {
    if (op.getType() == number.getType() &&
        llvm::is_contained({getCallNumber(), getRandomKey()},
                           op.getValues()[0]))
      op.replaceAllUsesWith(number);
  });
}

static void chooseForm(FuncOp function, bool isTraining) {
  function.walk([&](Operation *op) {
    if (isa<IsTrainingOp>(op)) {
      GraphBuilder b(op->getLoc(), op);
      op->replaceAllUsesWith(ValueRange(b.scalar(b.getI1Type(), isTraining)));
    }
    auto check = dyn_cast<AssertOp>(op);
    bool isForTraining = isa<AssignOp>(op) || (check && check.getTraining());
    if (isa<IsTrainingOp>(op) || (isForTraining && !isTraining))
      op->erase();
  });
  if (isTraining)
    drawFromState(function);
}

static void giveInputGradients(FuncOp function, Value loss, unsigned inputs) {
  SmallVector<Value> sources;
  SmallVector<Output> outputs;
  for (auto [input, name] :
       llvm::zip(function.getArguments().take_front(inputs),
                 getInputNames(function).getAsValueRange<mlir::StringAttr>())) {
    if (getElementType(input).isFloat()) {
      sources.push_back(input);
      outputs.push_back({name.str()});
    }
  }
  mlir::OpBuilder builder(function.front().getTerminator());
  if (!sources.empty())
    for (auto [output, gradient] : llvm::zip_equal(
             outputs, GradientOp::create(builder, loss.getLoc(), loss, sources)
                          .getResults()))
      output.value = gradient;
  outputs.push_back({lossName.str(), loss});
  setOutputs(function, outputs);
}

/// Tells the trainer how the losses of a batch's parts give that of the whole.
static void describeReduction(FuncOp evaluate) {
  auto getLoss = [](FuncOp function) {
    return function.front().getTerminator()->getOperands().back();
  };
  if (isPlainSum(getLoss(evaluate)))
    setMetadata(evaluate, "reduction", "sum");
  if (!findDivisor(getLoss(evaluate)))
    return;
  FuncOp function = copyFunction(evaluate, "dlc_divisor");
  setOutputs(function, Output{"dlc.divisor", findDivisor(getLoss(function))});
  function.walk([](PrintOp op) { op.erase(); });
}

void AddLossPass::runOnOperation() {
  mlir::ModuleOp module = getOperation();
  if (module.getOps<FuncOp>().empty()) {
    module.emitError("expected the model in a function");
    return signalPassFailure();
  }
  FuncOp model = *module.getOps<FuncOp>().begin();
  bool hasOwnForms = module.lookupSymbol("step");
  if (!hasOwnForms) {
    copyFunction(model, "evaluate");
    copyFunction(model, "step");
    chooseForm(model, /*isTraining=*/false);
  }
  if (withGradients)
    copyFunction(module.lookupSymbol<FuncOp>("evaluate"), "input_gradients");

  AddLossPassOptions options = {loss,           classAxis,
                                withGradients,  llvm::to_vector(classWeights),
                                labelSmoothing, hasSoftLabels};
  for (StringRef name : {"evaluate", "step", "input_gradients"}) {
    auto function = module.lookupSymbol<FuncOp>(name);
    if (!function)
      continue;
    chooseForm(function, name == "step");
    Value value = LossBuilder(function, options).build();
    if (!value)
      return signalPassFailure();
    if (name == "input_gradients")
      giveInputGradients(function, value, model.getNumArguments());
    else
      setOutputs(function, Output{lossName.str(), value},
                 name == "evaluate" ? model.getNumResults() : 0);
  }
  if (loss == Loss::Output)
    describeReduction(module.lookupSymbol<FuncOp>("evaluate"));
}

//===----------------------------------------------------------------------===//
// Losses
//===----------------------------------------------------------------------===//

Value LossBuilder::build() {
  Loss loss = options.loss;
  Value result = loss == Loss::Output
                     ? findOwnLoss()
                     : function.front().getTerminator()->getOperand(0);
  if (result && !getElementType(result).isFloat())
    b.fail(llvm::formatv(
        "a loss needs floats, but the model's first output is '{0}'",
        result.getType()));
  if (b.hasFailed())
    return nullptr;

  Expr output(b, b.widen(result));
  if (loss == Loss::CrossEntropy) {
    result = crossEntropy(output);
  } else if (loss == Loss::MSE) {
    Expr error = output - addTarget(getElementType(output), getShape(output));
    result = error * error;
  } else if (loss != Loss::Output) {
    result =
        binaryCrossEntropy(output, loss == Loss::BinaryCrossEntropyWithLogits);
  }
  if (b.hasFailed())
    return nullptr;
  result = b.mean(b.widen(result), getAxesFrom(0, result));
  return b.convert(b.reshape(result, {}), b.getF64Type());
}

/// The last output named "loss" or "dlc.loss", or else the first that is one
/// float.
Value LossBuilder::findOwnLoss() {
  Value found;
  for (auto [output, name] : llvm::zip_equal(
           function.front().getTerminator()->getOperands(),
           getOutputNames(function).getAsValueRange<mlir::StringAttr>()))
    if (product(getShape(output)) == 1 && getElementType(output).isFloat() &&
        (!found || name == "loss" || name == lossName))
      found = output;
  if (!found)
    b.fail("no output of the model is a single float");
  return found;
}

/// An input's sizes are numbers or names, so a formula gets a name of its own.
Expr LossBuilder::addTarget(Type elementType, ArrayRef<Dim> shape) {
  Shape declared(shape);
  for (auto [axis, size] : llvm::enumerate(declared))
    if (!size.isConstant() &&
        llvm::none_of(function.getArguments(), [&](Value input) {
          return llvm::is_contained(getShape(input), size);
        }))
      size = Dim::symbol((targetName + "." + Twine(axis)).str());
  Value target =
      addInput(function, TensorType::get(declared, elementType), targetName);
  return {b, b.conform(target, shape,
                       "the target does not fit the model's output")};
}

Value LossBuilder::crossEntropy(Value output) {
  // The logarithm of a final softmax is what is wanted, and is safer so.
  auto [logits, axis] = findLogits(b, output, options.classAxis);
  if (!b.hasFailed() && (axis < 0 || getShape(logits)[axis] == 1))
    b.fail("cross_entropy needs a score for each of several classes, but the "
           "model gives " +
           toString(getShape(logits)) +
           "; for one score, use a binary cross-entropy");
  if (b.hasFailed())
    return output;
  setMetadata(function, "class_axis", Twine(axis));
  logits = b.convert(logits, getElementType(output));
  Expr x(b, logits);
  Type type = getElementType(x);
  Dim classes = getShape(x)[axis];
  Expr weights = x.lift(1);
  if (!options.classWeights.empty()) {
    b.require(Relation::Eq, std::ssize(options.classWeights), classes,
              "there must be a weight for each class");
    Value list = b.constant(
        TensorType::get(Dim(std::ssize(options.classWeights)), b.getF64Type()),
        mlir::HeapAsmResourceBlob::allocateAndCopyInferAlign(
            ArrayRef(options.classWeights)));
    weights = Expr(b, alignTo(b, list, axis, getRank(x))).to(type);
  }

  SmallVector<int64_t> all = getAxesFrom(0, x);
  Expr shifted = x - b.detach(x.reduce(Combiner::Max, axis));
  Expr total = shifted.apply(Fn::Exp).sum(axis).apply(Fn::Log);
  double smoothing = options.labelSmoothing;
  if (options.hasSoftLabels) {
    Expr shares = addTarget(type, getShape(x)) * (1 - smoothing) +
                  x.lift(smoothing) / classes;
    return (shares * weights * (total - shifted)).sum(axis);
  }

  Expr label = addLabels(x, axis), counts = ~label.equals(ignoredLabel);
  Expr isLabel = iotaAlong(b, getShape(x), axis).equals(label);
  Expr weight = options.classWeights.empty()
                    ? weights
                    : isLabel.select(weights, 0).sum(axis);
  Expr losses = (total - isLabel.select(shifted, 0).sum(axis)) * weight;
  if (smoothing != 0)
    losses = losses * (1 - smoothing) +
             (weights * (total - shifted)).sum(axis) * smoothing / classes;
  return counts.select(losses, 0).sum(all) / counts.select(weight, 0).sum(all);
}

/// With an axis of size 1 for the classes.
Expr LossBuilder::addLabels(const Expr &logits, int64_t axis) {
  Shape shape(getShape(logits));
  Dim classes = shape[axis];
  shape.erase(shape.begin() + axis);
  Expr label = insertAxis(b, addTarget(b.getI64Type(), shape), axis);
  Expr counts = ~label.equals(ignoredLabel);
  SmallVector<int64_t> all = getAxesFrom(0, logits);

  Expr given = counts.select(label, 0);
  Value least = flatten(b, given.reduce(Combiner::Min, all).atMost(0));
  Shape range = b.bindClamped(
      b.concat({least, flatten(b, given.reduce(Combiner::Max, all))}, 0),
      /*isSigned=*/true);
  b.require(Relation::Eq, range[0], 0, "a label is negative");
  b.require(Relation::Le, range[1], classes - 1,
            "a label is past the last class");

  return label;
}

Expr LossBuilder::binaryCrossEntropy(const Expr &output, bool takesLogits) {
  Expr target = addTarget(getElementType(output), getShape(output));
  Value logits = findSigmoidInput(b, output);
  if (takesLogits && logits)
    b.fail("the model ends in a sigmoid, so it gives no logits; use the loss "
           "binary_cross_entropy");
  if (takesLogits || logits) {
    Expr x = logits ? output.lift(logits).to(getElementType(output)) : output;
    return softplus(x) - x * target;
  }
  // Bounded as in PyTorch, so that a certain mistake has a finite loss.
  auto bound = [](const Expr &logarithm) { return logarithm.atLeast(-100); };
  Expr yes = bound(output.apply(Fn::Log));
  Expr no = bound((-output).apply(Fn::Log1p));
  return (target - 1) * no - target * yes;
}
