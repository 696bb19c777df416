// Recognises layer norm, softmax and GELU in the forms that exporters write.

#include "dlc/Dialect/Graph/Builder/Expr.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

#include <numbers>

namespace dlc::graph {
#define GEN_PASS_DEF_RAISEPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

/// Whether all elements are `expected`, as nearly as their type can say.
static bool isSplatOf(Value value, double expected) {
  std::optional<double> actual = matchSplat(value);
  double tolerance = getElementType(value).isF64() ? 3e-16 : 1.2e-7;
  return actual && std::abs(*actual - expected) <= tolerance * expected;
}

//===----------------------------------------------------------------------===//
// Along rows
//===----------------------------------------------------------------------===//

/// A reduction that is broadcast back along the very axes that it reduced.
/// Were those dropped, a reshape would stand in between.
static ReduceOp matchReduction(Value value, Combiner combiner) {
  auto op = skipBroadcast(value).getDefiningOp<ReduceOp>();
  return op && op.getCombiner() == combiner ? op : nullptr;
}

static bool isCount(Value value, const Dim &count) {
  if (std::optional<int64_t> constant = count.asConstant())
    return matchSplat(value) == static_cast<double>(*constant);
  while (isa_and_present<BroadcastOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  ElementwiseOp converted = matchFn(value, Fn::Cast);
  auto sizes =
      converted ? converted.getOperand(0).getDefiningOp<SizesOp>() : nullptr;
  return sizes && sizes.getValues() == ArrayRef(count);
}

static Dim countReduced(ReduceOp op) {
  Dim count = 1;
  for (int64_t axis : op.getAxes())
    count *= getShape(op.getInput())[axis];
  return count;
}

/// The sum behind a mean.
static ReduceOp matchMean(Value value) {
  ElementwiseOp quotient = matchFn(skipBroadcast(value), Fn::Div);
  ReduceOp sum = quotient
                     ? matchReduction(quotient.getOperand(0), Combiner::Sum)
                     : nullptr;
  return sum && isCount(quotient.getOperand(1), countReduced(sum)) ? sum
                                                                   : nullptr;
}

/// Applies a primitive of one axis to the adjacent axes of a reduction.
static Value applyAlong(ReduceOp reduction, GraphBuilder &builder,
                        function_ref<Value(Value, int64_t)> apply) {
  ArrayRef<int64_t> axes = reduction.getAxes();
  Value input = reduction.getInput();
  if (axes.empty() || axes.back() - axes.front() + 1 != std::ssize(axes) ||
      !getElementType(input).isFloat())
    return nullptr;
  Shape rows(getShape(input).take_front(axes.front()));
  rows.push_back(countReduced(reduction));
  llvm::append_range(rows, getShape(input).drop_front(axes.back() + 1));
  return builder.reshape(apply(builder.reshape(input, rows), axes.front()),
                         getShape(input));
}

/// d / sqrt(mean(d * d) + epsilon), where d = x - mean(x)
static Value raiseLayerNorm(ElementwiseOp op, GraphBuilder &builder) {
  if (op.getFn() != Fn::Div)
    return nullptr;
  ElementwiseOp centred = matchFn(op.getOperand(0), Fn::Sub);
  ElementwiseOp root = matchFn(skipBroadcast(op.getOperand(1)), Fn::Sqrt);
  if (!centred || !root)
    return nullptr;

  std::optional<double> epsilon;
  Value variance = matchOther(root.getOperand(0), Fn::Add, [&](Value value) {
    epsilon = matchSplat(value);
    return epsilon.has_value();
  });
  ReduceOp mean = matchMean(centred.getOperand(1));
  ReduceOp squares = variance ? matchMean(variance) : nullptr;
  if (!epsilon || !mean || !squares ||
      mean.getInput() != centred.getOperand(0) ||
      mean.getAxes() != squares.getAxes())
    return nullptr;

  // Exporters may write the difference twice.
  auto isCentred = [&](Value value) {
    ElementwiseOp other = matchFn(value, Fn::Sub);
    return other && llvm::equal(other.getInputs(), centred.getInputs());
  };
  if (!isCentred(matchOther(squares.getInput(), Fn::Mul, isCentred)))
    return nullptr;
  return applyAlong(mean, builder, [&](Value rows, int64_t axis) {
    return builder.normalize(rows, axis, *epsilon);
  });
}

/// The max(x), if `sum` is that of exp(x - max(x)) over the same axes.
static ReduceOp matchShiftedSum(ReduceOp sum) {
  ElementwiseOp power = sum ? matchFn(sum.getInput(), Fn::Exp) : nullptr;
  ElementwiseOp shifted =
      power ? matchFn(power.getOperand(0), Fn::Sub) : nullptr;
  ReduceOp peak =
      shifted ? matchReduction(shifted.getOperand(1), Combiner::Max) : nullptr;
  return peak && peak.getInput() == shifted.getOperand(0) &&
                 sum.getAxes() == peak.getAxes()
             ? peak
             : nullptr;
}

/// In a log-softmax, the 1 of the largest term would swamp the others, and so
/// make the likeliest class certain. It is left out of the sum instead.
static Value refineLogSum(ElementwiseOp op, GraphBuilder &builder) {
  ReduceOp sum = op.getFn() == Fn::Log
                     ? matchReduction(op.getOperand(0), Combiner::Sum)
                     : nullptr;
  ReduceOp peak = matchShiftedSum(sum);
  // A gradient needs the terms as they are.
  if (!peak || !sum.getInput().hasOneUse())
    return nullptr;

  // The sums share no terms, which would be stored.
  Expr x(builder, peak.getInput()), gap = peak.getResult() - x;
  Expr others = gap.equals(0).select(x.lift(0), (-gap).apply(Fn::Exp));
  Expr peaks = x.equals(peak.getResult()).to(getElementType(x));
  Expr rest = others.sum(sum.getAxes()) + (peaks.sum(sum.getAxes()) - 1);
  return builder.broadcastTo(rest.apply(Fn::Log1p), getShape(op));
}

/// e / sum(e), where e = exp(x - max(x)). Without the maximum the graph would
/// overflow where softmax does not, so that form is left alone.
static Value raiseSoftmax(ElementwiseOp op, GraphBuilder &builder) {
  if (op.getFn() != Fn::Div)
    return nullptr;
  ReduceOp sum = matchReduction(op.getOperand(1), Combiner::Sum);
  ReduceOp peak = matchShiftedSum(sum);
  if (!peak || sum.getInput() != op.getOperand(0))
    return nullptr;
  return applyAlong(peak, builder, [&](Value rows, int64_t axis) {
    return builder.softmax(rows, axis);
  });
}

//===----------------------------------------------------------------------===//
// GELU
//===----------------------------------------------------------------------===//

/// The x of 1 + erf(x / sqrt(2)).
static Value matchGate(Value value) {
  ElementwiseOp erf = matchFn(
      matchOther(value, Fn::Add, [](Value one) { return isSplatOf(one, 1); }),
      Fn::Erf);
  if (!erf)
    return nullptr;
  if (ElementwiseOp quotient = matchFn(erf.getOperand(0), Fn::Div))
    return isSplatOf(quotient.getOperand(1), std::numbers::sqrt2)
               ? quotient.getOperand(0)
               : nullptr;
  return matchOther(erf.getOperand(0), Fn::Mul, [](Value scale) {
    return isSplatOf(scale, 1 / std::numbers::sqrt2);
  });
}

/// x * 0.5 * (1 + erf(x / sqrt(2))), with the factors in any order
static Value raiseGelu(ElementwiseOp op, GraphBuilder &builder) {
  if (op.getFn() != Fn::Mul)
    return nullptr;
  for (unsigned side : {0, 1}) {
    ElementwiseOp inner = matchFn(op.getOperand(side), Fn::Mul);
    if (!inner)
      continue;
    std::array<Value, 3> factors = {inner.getOperand(0), inner.getOperand(1),
                                    op.getOperand(1 - side)};
    for (Value factor : factors)
      if (Value x = matchGate(factor); x && llvm::is_contained(factors, x) &&
                                       llvm::any_of(factors, [&](Value half) {
                                         return half != x &&
                                                isSplatOf(half, 0.5);
                                       }))
        return builder.apply(Fn::Gelu, x);
  }
  return nullptr;
}

namespace {
struct RaisePass : graph::impl::RaisePassBase<RaisePass> {
  void runOnOperation() override {
    if (failed(applyRules(getOperation(), raiseLayerNorm, raiseSoftmax,
                          refineLogSum, raiseGelu)))
      signalPassFailure();
  }
};
} // namespace
