// Fails a step before it assigns anything, unless all that it would is finite.

#include "FiniteCheck.h"

#include <limits>

using namespace dlc;
using namespace dlc::graph;

/// The largest magnitude, or NaN, as an `f64` scalar. The bits of magnitudes
/// are ordered as they are, and integers have the cheaper maximum.
Expr FiniteCheck::findPeak(Value tensor) {
  while (isa_and_present<BroadcastOp, ReindexOp, ReshapeOp, TransposeOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  Type type = getElementType(tensor);
  Expr bits(b, b.bitcast(flatten(b, tensor).apply(Fn::Abs),
                         b.getIntegerType(type.getIntOrFloatBitWidth())));
  return bits.lift(b.bitcast(bits.reduce(Combiner::Max, 0), type))
      .to(b.getF64Type())
      .reshape({});
}

/// Adam squares a gradient. A step of SGD cannot overflow a finite weight while
/// it is less than the last place of the largest float.
void FiniteCheck::addBound(const Expr &bound, Type gradientType) {
  auto getLimit = [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    return options.optimizer == Optimizer::SGD
               ? Limits::max() * Limits::epsilon() / 16 * (1 - options.momentum)
               : std::sqrt(Limits::max()) / 2;
  };
  shares.push_back(bound /
                   (gradientType.isF64() ? getLimit(0.) : getLimit(0.F)));
}

void FiniteCheck::addGradient(Value gradient) {
  addBound(findPeak(gradient), getElementType(gradient));
}

void FiniteCheck::addProduct(MatMulOp product) {
  Expr lhs = findPeak(product.getLhs());
  addBound(lhs * findPeak(product.getRhs()) * getShape(product.getLhs()).back(),
           getElementType(product));
}

/// A model may keep an infinity on purpose, as the start of a running minimum.
void FiniteCheck::addStatistic(Value next, Value variable) {
  if (!getElementType(next).isFloat())
    return;
  Expr wasFinite = Expr(b, b.widen(variable)).apply(Fn::Abs) < HUGE_VAL;
  shares.push_back(findPeak(wasFinite.select(b.widen(next), 0)) * 0);
}

static double findLargest(ArrayRef<std::string> settings, double largest) {
  for (StringRef text : settings)
    largest = std::max(
        largest, GroupSetting::parse(text).value_or(GroupSetting()).number);
  return largest;
}

void FiniteCheck::require(Value loss) {
  Expr size = rate.apply(Fn::Abs) * findLargest(options.rateFactors, 1);
  // Adam's step is a small multiple of the rate, whatever the gradient.
  constexpr double maxRate = 1e24;
  Expr worst = stack(b, shares).reduce(Combiner::Max, 0).reshape({});
  if (options.optimizer == Optimizer::SGD)
    worst = worst * size.atLeast(1);
  Expr isFinite = loss ? Expr(b, loss).reshape({}).apply(Fn::Abs) < HUGE_VAL
                       : size.lift(b.scalar(b.getI1Type(), 1));
  Shape holds = b.bind(stack(
      b, {isFinite, (worst < 1) & (size < maxRate),
          size * findLargest(options.groupDecays, options.weightDecay) <= 2}));
  for (auto [name, cause] : llvm::zip_equal(
           holds,
           ArrayRef<StringRef>{"the loss is NaN or infinite",
                               "a gradient or an update is NaN or too large",
                               "the learning rate times the weight decay is "
                               "above 2, at which weights grow without bound"}))
    b.require(Relation::Eq, name, 1, cause + ", so no step was taken.");
}
