// Repeats a group or instance norm with its channels last.

#include "GroupNorms.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"

using namespace dlc;
using namespace dlc::graph;

static bool isPerGroup(Value value) {
  return getShape(skipBroadcast(value)).back() == 1;
}

/// Looks through arithmetic with numbers for each group.
static NormalizeOp findNorm(Value value) {
  while (auto step = value.getDefiningOp<ElementwiseOp>()) {
    auto others =
        llvm::filter_to_vector(step.getInputs(), std::not_fn(isPerGroup));
    if (others.size() != 1)
      return nullptr;
    value = others.front();
  }
  return value.getDefiningOp<NormalizeOp>();
}

TransposeOp graph::matchGroupNorm(ReshapeOp end) {
  NormalizeOp norm =
      getRank(end.getInput()) == 3 ? findNorm(end.getInput()) : nullptr;
  auto start = norm ? norm.getInput().getDefiningOp<ReshapeOp>() : nullptr;
  auto transpose =
      start ? start.getInput().getDefiningOp<TransposeOp>() : nullptr;
  if (!transpose || norm.getAxis() != 2 || getRank(end) < 3 ||
      getShape(transpose) != getShape(end) ||
      getShape(norm)[0] != getShape(end)[0])
    return nullptr;
  std::optional<int64_t> groups = getShape(norm)[1].asConstant();
  SmallVector<int64_t> moving = getAxesFrom(0, end);
  std::rotate(moving.begin() + 1, moving.end() - 1, moving.end());
  bool isGrouped = groups > 0 && mod(getShape(end)[1], *groups) == 0;
  return isGrouped && transpose.getPermutation() == ArrayRef(moving) ? transpose
                                                                     : nullptr;
}

Value graph::normalizeChannelsLast(ReshapeOp end, GraphBuilder &builder) {
  Expr x(builder, matchGroupNorm(end).getInput());
  ArrayRef<Dim> shape = getShape(x);
  int64_t last = getRank(x) - 1;
  Dim groups = getShape(end.getInput())[1],
      members = floorDiv(shape.back(), groups);
  // From [batch or 1, groups or 1, 1].
  auto toChannels = [&](Value numbers) {
    Shape spread(shape.size(), 1);
    spread.front() = getShape(numbers).front();
    spread.back() = shape.back();
    return x.lift(builder.reshape(
        builder.broadcastTo(numbers, {spread.front(), groups, members}),
        spread));
  };
  auto getMean = [&](Expr terms) {
    // Rows first, which threads divide as they did when they wrote them.
    if (last > 2)
      terms = terms.sum(llvm::to_vector(llvm::seq<int64_t>(2, last)));
    Expr sums = terms.sum(1).reshape({shape.front(), groups, members}).sum(2);
    return sums / (members * product(shape.slice(1, last - 1)));
  };

  Expr mean = toChannels(getMean(x));
  // With the other sign, it is computed again and not stored.
  Expr deviation = mean - x;
  Expr variance = getMean(deviation * deviation) +
                  findNorm(end.getInput()).getEpsilon().convertToDouble();
  Value normalized = (x - mean) * toChannels(1 / variance.apply(Fn::Sqrt));

  auto repeat = [&](auto &self, Value value) -> Value {
    if (value.getDefiningOp<NormalizeOp>())
      return normalized;
    auto step = value.getDefiningOp<ElementwiseOp>();
    auto inputs = llvm::map_to_vector(step.getInputs(), [&](Value input) {
      return isPerGroup(input)
                 ? builder.broadcastTo(toChannels(skipBroadcast(input)), shape)
                 : self(self, input);
    });
    return ElementwiseOp::create(builder, step.getType().withShape(shape),
                                 step.getFn(), inputs);
  };
  return repeat(repeat, end.getInput());
}
