// Decision trees in the one form that dlc runs.

#include "Forest.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

Forest::Forest(Type featureType, int64_t leaves, int64_t targets)
    : type(featureType), leaves(leaves), targets(targets) {
  if (targets < 1 || !llvm::isInt<31>(targets) ||
      !llvm::isInt<31>(leaves * targets))
    refuse("the number of targets is out of range");
  weights.assign(leaves * targets, NAN);
  heights.assign(leaves, 0);
  features.assign(leaves, 0);
  thresholds.assign(leaves, 0);
  for (int64_t leaf : llvm::seq(leaves))
    children.append(3, static_cast<double>(leaf));
}

void Forest::addWeight(int64_t leaf, int64_t target, double weight) {
  if (target < 0 || target >= targets)
    refuse(llvm::formatv("there is no target or class {0}", target));
  double &total = weights[leaf * targets + target];
  total = std::isnan(total) ? weight : total + weight;
}

int64_t Forest::addNode(int64_t feature, double threshold,
                        std::array<int64_t, 3> next) {
  features.push_back(static_cast<double>(feature));
  thresholds.push_back(threshold);
  llvm::append_range(children, next);
  heights.push_back(
      1 + std::max({heights[next[0]], heights[next[1]], heights[next[2]]}));
  return std::ssize(heights) - 1;
}

/// The largest feature that is not above `value`, and the largest below it.
double Forest::roundDown(double value) const {
  auto single = static_cast<float>(value);
  return type.isF64()      ? value
         : single <= value ? single
                           : std::nextafter(single, -INFINITY);
}

double Forest::getBelow(double value) const {
  return roundDown(std::nextafter(value, -HUGE_VAL));
}

/// A binary search: up to each bound, the feature leads to that outcome, and
/// beyond them all to the last.
int64_t Forest::addSearch(int64_t feature, ArrayRef<double> bounds,
                          ArrayRef<int64_t> outcomes, int64_t ifMissing) {
  if (bounds.empty())
    return outcomes.front();
  size_t middle = bounds.size() / 2;
  int64_t low =
      addSearch(feature, bounds.take_front(middle), outcomes, ifMissing);
  int64_t high = addSearch(feature, bounds.drop_front(middle + 1),
                           outcomes.drop_front(middle + 1), ifMissing);
  return addNode(feature, bounds[middle], {low, high, ifMissing});
}

int64_t Forest::addBranch(Branch branch, int64_t ifTrue, int64_t ifFalse) {
  auto &[feature, test, values, isTrueIfMissing] = branch;
  if (!llvm::isUInt<31>(feature))
    refuse(llvm::formatv("there is no feature {0}", feature));
  int64_t ifMissing =
      isTrueIfMissing || test == Test::NotEqual ? ifTrue : ifFalse;
  if (test == Test::NotEqual)
    std::swap(ifTrue, ifFalse);
  auto pickIf = [&](std::initializer_list<Test> tests) {
    return llvm::is_contained(tests, test) ? ifTrue : ifFalse;
  };
  int64_t below = pickIf({Test::LessEqual, Test::Less});
  int64_t above = pickIf({Test::GreaterEqual, Test::Greater});
  int64_t equal =
      test == Test::Less || test == Test::Greater ? ifFalse : ifTrue;

  // No feature compares with NaN, and none is below minus infinity.
  llvm::erase_if(values, [](double value) { return std::isnan(value); });
  llvm::sort(values);
  Floats bounds;
  Ints outcomes;
  for (double value : values) {
    if (below != equal && value != -HUGE_VAL) {
      bounds.push_back(getBelow(value));
      outcomes.push_back(below);
    }
    if (above != equal || bounds.empty()) {
      bounds.push_back(roundDown(value));
      outcomes.push_back(equal);
    }
  }
  outcomes.push_back(values.empty() ? ifFalse : above);
  return bounds.empty() ? addNode(feature, 0, {ifFalse, ifFalse, ifMissing})
                        : addSearch(feature, bounds, outcomes, ifMissing);
}

Expr Forest::predict(GraphBuilder &b, Value samples, ArrayRef<int64_t> roots,
                     Combiner combiner) const {
  Dim count = std::ssize(heights);
  Type index = b.getI32Type();
  Value featureOf = makeConstant(b, index, features, count, "features");
  Value thresholdOf = makeConstant(b, type, thresholds, count, "thresholds");
  Value childOf = makeConstant(b, index, children, count * 3, "children");

  int64_t depth = 0;
  for (int64_t root : roots)
    depth = std::max(depth, heights[root]);
  Shape shape = {getShape(samples).front(), std::ssize(roots)};
  Value nodes = b.broadcastTo(listSizes(b, Shape(roots)).to(index), shape);
  nodes =
      b.loop(depth, nodes, [&](const Dim &, ValueRange reached) {
         Expr node(b, reached[0]);
         Expr x(b,
                b.gather(samples,
                         {iotaAlong(b, shape, 0), b.gather(featureOf, node, 0)},
                         0));
         Expr way = x.equals(x).select(
             (x > b.gather(thresholdOf, node, 0)).to(index), 2);
         return GraphBuilder::Values{b.gather(childOf, node * 3 + way, 0)};
       }).front();

  Floats given = weights;
  double none = combiner == Combiner::Sum   ? 0
                : combiner == Combiner::Min ? HUGE_VAL
                                            : -HUGE_VAL;
  std::ranges::replace_if(given, [](double x) { return std::isnan(x); }, none);
  Value table = makeConstant(b, type, given, {leaves, targets}, "weights");
  Expr total = pick(b, b.reduce(combiner, b.gather(table, nodes, 0), 1), 1, 0);
  return combiner == Combiner::Sum ? total
                                   : (~total.equals(none)).select(total, 0);
}
