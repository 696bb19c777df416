// Finds the logits behind a model's output, and the axis of their classes.

#include "Logits.h"
#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "dlc/Dialect/Graph/Training/Passes.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"

using namespace dlc;
using namespace dlc::graph;

namespace {
/// The operations at the end of a model that only move and convert elements.
class Tail {
public:
  explicit Tail(Value output) : source(output) {
    while (Operation *op = source.getDefiningOp()) {
      if (!isa<ReshapeOp, TransposeOp, SliceOp, GatherOp>(op) &&
          !(matchFn(source, Fn::Cast) &&
            getElementType(op->getOperand(0)).isFloat()))
        break;
      steps.push_back(op);
      source = op->getOperand(0);
    }
  }

  /// Moves another tensor as the tail moves its source.
  Value apply(GraphBuilder &b, Value value) const;
  /// The axis of the source that an axis of the output is the whole of.
  std::optional<int64_t> findSourceAxis(int64_t axis) const;

  Value source;

private:
  /// From the output back.
  SmallVector<Operation *> steps;
};

struct Softmax {
  Value input;
  int64_t axis = 0;
};
} // namespace

Value Tail::apply(GraphBuilder &b, Value value) const {
  for (Operation *step : llvm::reverse(steps)) {
    if (isa<ElementwiseOp>(step))
      continue;
    Operation *copy = b.clone(*step);
    copy->setOperand(0, value);
    copy->getResult(0).setType(
        getTensorType(value).withShape(getShape(step->getResult(0))));
    value = copy->getResult(0);
  }
  return value;
}

std::optional<int64_t> Tail::findSourceAxis(int64_t axis) const {
  for (Operation *step : steps) {
    ArrayRef<Dim> from = getShape(step->getOperand(0)),
                  to = getShape(step->getResult(0));
    Dim size = to[axis];
    if (auto gather = dyn_cast<GatherOp>(step);
        gather && std::cmp_greater_equal(axis, gather.getAxis())) {
      axis += std::ssize(from) - std::ssize(to);
      if (axis <
          static_cast<int64_t>(gather.getAxis() + gather.getIndices().size()))
        return std::nullopt;
    } else if (std::optional<int64_t> earlier = getOperandAxis(step, axis)) {
      axis = *earlier;
    } else {
      return std::nullopt;
    }
    if (from[axis] != size)
      return std::nullopt;
  }
  return axis;
}

static ReduceOp matchRowSum(Value value, Value terms) {
  auto sum = skipBroadcast(value).getDefiningOp<ReduceOp>();
  return sum && sum.getCombiner() == Combiner::Sum &&
                 sum.getAxes().size() == 1 && sum.getInput() == terms
             ? sum
             : nullptr;
}

/// A softmax, spelled out or not, or its logarithm.
static Softmax matchSoftmax(Value value) {
  if (ElementwiseOp logarithm = matchFn(value, Fn::Log))
    value = logarithm.getOperand(0);
  if (auto softmax = value.getDefiningOp<SoftmaxOp>())
    return {softmax.getInput(), static_cast<int64_t>(softmax.getAxis())};
  if (ElementwiseOp quotient = matchFn(value, Fn::Div))
    if (ElementwiseOp power = matchFn(quotient.getOperand(0), Fn::Exp))
      if (ReduceOp sum = matchRowSum(quotient.getOperand(1), power))
        return {power.getOperand(0), sum.getAxes().front()};
  if (ElementwiseOp difference = matchFn(value, Fn::Sub))
    if (ElementwiseOp total =
            matchFn(skipBroadcast(difference.getOperand(1)), Fn::Log))
      if (auto sum = total.getOperand(0).getDefiningOp<ReduceOp>())
        if (ElementwiseOp power = matchFn(sum.getInput(), Fn::Exp);
            power && power.getOperand(0) == difference.getOperand(0) &&
            matchRowSum(sum, power))
          return {power.getOperand(0), sum.getAxes().front()};
  return {};
}

/// PyTorch has the classes on the second axis, and sequence models on the last.
static int64_t chooseClassAxis(GraphBuilder &b, ArrayRef<Dim> shape) {
  int64_t last = std::ssize(shape) - 1;
  if (last <= 1)
    return last;
  auto canBeClasses = [&](int64_t axis) {
    return shape[axis].asConstant() > 1;
  };
  if (canBeClasses(1) != canBeClasses(last))
    return canBeClasses(1) ? 1 : last;
  // Otherwise only the shape of the target can show a wrong choice.
  if (!canBeClasses(1) || llvm::all_equal(shape.drop_front()))
    b.fail("the classes of the output " + toString(shape) +
           " could be on axis 1 or on axis " + Twine(last) +
           "; say which with --class-axis (class_axis= in Python)");
  return last == 2 ? last : 1;
}

Logits graph::findLogits(GraphBuilder &b, Value output, int64_t classAxis) {
  int64_t rank = getRank(output);
  if (classAxis != noClassAxis && (classAxis < -rank || classAxis >= rank)) {
    b.fail("the output " + toString(getShape(output)) + " has no axis " +
           Twine(classAxis) + " for its classes");
    return {};
  }
  if (classAxis != noClassAxis && classAxis < 0)
    classAxis += rank;

  Tail tail(output);
  Softmax softmax = matchSoftmax(tail.source);
  if (!softmax.input)
    return {output, classAxis == noClassAxis
                        ? chooseClassAxis(b, getShape(output))
                        : classAxis};
  for (int64_t axis : llvm::seq(rank))
    if (tail.findSourceAxis(axis) == softmax.axis &&
        (classAxis == noClassAxis || classAxis == axis))
      return {tail.apply(b, softmax.input), axis};
  b.fail(classAxis == noClassAxis
             ? "the model ends in a softmax whose axis is not one of the "
               "output's; export it without the softmax"
             : "the model ends in a softmax along another axis than that of "
               "the classes");
  return {};
}

Value graph::findSigmoidInput(GraphBuilder &b, Value output) {
  Tail tail(output);
  ElementwiseOp sigmoid = matchFn(tail.source, Fn::Sigmoid);
  return sigmoid ? tail.apply(b, sigmoid.getOperand(0)) : nullptr;
}
