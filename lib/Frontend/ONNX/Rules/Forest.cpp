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
}

void Forest::addWeight(int64_t leaf, int64_t target, double weight) {
  if (target < 0 || target >= targets)
    refuse(llvm::formatv("there is no target or class {0}", target));
  double &total = weights[leaf * targets + target];
  total = std::isnan(total) ? weight : total + weight;
}

int64_t Forest::addSplit(const Split &split) {
  splits.push_back(split);
  return leaves + std::ssize(splits) - 1;
}

/// The largest feature that is not above `value`.
double Forest::roundDown(double value) const {
  auto single = static_cast<float>(value);
  return type.isF64()      ? value
         : single <= value ? single
                           : std::nextafter(single, -INFINITY);
}

/// A binary search: up to each bound, the feature leads to that outcome, and
/// beyond them all to the last. NaN goes towards `ifMissing`.
int64_t Forest::addSearch(Column column, ArrayRef<double> bounds,
                          ArrayRef<int64_t> outcomes, int64_t ifMissing) {
  if (bounds.empty())
    return outcomes.front();
  size_t middle = bounds.size() / 2;
  ArrayRef<int64_t> below = outcomes.take_front(middle + 1);
  int64_t low = addSearch(column, bounds.take_front(middle), below, ifMissing);
  int64_t high = addSearch(column, bounds.drop_front(middle + 1),
                           outcomes.drop_front(middle + 1), ifMissing);
  column.kind = llvm::is_contained(below, ifMissing) ? Column::MissingLow
                                                     : Column::MissingHigh;
  return addSplit({column, bounds[middle], 0, {low, high}});
}

int64_t Forest::addComparison(Branch branch, int64_t ifTrue, int64_t ifFalse) {
  auto &[feature, test, values, isTrueIfMissing] = branch;
  auto pickIf = [&](std::initializer_list<Test> tests) {
    return llvm::is_contained(tests, test) ? ifTrue : ifFalse;
  };
  int64_t below = pickIf({Test::LessEqual, Test::Less});
  int64_t above = pickIf({Test::GreaterEqual, Test::Greater});
  int64_t equal =
      test == Test::Less || test == Test::Greater ? ifFalse : ifTrue;

  Floats bounds;
  Ints outcomes;
  for (double value : values) {
    if (below != equal) {
      bounds.push_back(value == -HUGE_VAL
                           ? NAN
                           : roundDown(std::nextafter(value, -HUGE_VAL)));
      outcomes.push_back(below);
    }
    if (above != equal) {
      bounds.push_back(roundDown(value));
      outcomes.push_back(equal);
    }
  }
  outcomes.push_back(values.empty() ? ifFalse : above);
  // Only NaN is above infinity.
  if (values.empty() && isTrueIfMissing) {
    bounds.push_back(HUGE_VAL);
    outcomes.push_back(ifTrue);
  }
  return addSearch({.feature = feature}, bounds, outcomes,
                   isTrueIfMissing ? ifTrue : ifFalse);
}

/// A binary search for the word, and then a test of its bits.
int64_t Forest::addCategories(const Branch &branch, ArrayRef<double> members,
                              int64_t ifTrue, int64_t ifFalse) {
  Floats bounds;
  Ints outcomes;
  while (!members.empty()) {
    int64_t first = llvm::divideFloorSigned(std::lround(members.front()),
                                            categoriesPerWord) *
                    categoriesPerWord;
    auto last = static_cast<double>(first + categoriesPerWord - 1);
    uint32_t bits = uint32_t{branch.isTrueIfMissing} << categoriesPerWord;
    for (; !members.empty() && members.front() <= last; members.consume_front())
      bits |= uint32_t{1} << (std::lround(members.front()) - first);
    bounds.push_back(last);
    outcomes.push_back(addSplit({{Column::Categories, branch.feature, first},
                                 0,
                                 bits,
                                 {ifFalse, ifTrue}}));
  }
  return addSearch({.feature = branch.feature}, ArrayRef(bounds).drop_back(),
                   outcomes, outcomes.front());
}

/// Whether two nodes give the same weights, as far as `budget` nodes show.
bool Forest::areAlike(int64_t first, int64_t second, int64_t &budget) const {
  auto areSame = [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  };
  if (first == second)
    return true;
  if (isLeaf(first) || isLeaf(second))
    return isLeaf(first) && isLeaf(second) &&
           std::ranges::equal(getWeights(first), getWeights(second), areSame);
  const Split &x = getSplit(first), &y = getSplit(second);
  return --budget > 0 && x.column == y.column && areSame(x.bound, y.bound) &&
         x.categories == y.categories &&
         areAlike(x.children[0], y.children[0], budget) &&
         areAlike(x.children[1], y.children[1], budget);
}

int64_t Forest::addBranch(Branch branch, int64_t ifTrue, int64_t ifFalse) {
  if (!llvm::isUInt<31>(branch.feature))
    refuse(llvm::formatv("there is no feature {0}", branch.feature));
  if (branch.test == Test::NotEqual) {
    std::swap(ifTrue, ifFalse);
    branch.isTrueIfMissing = false;
  }
  // No feature compares with NaN.
  Floats &values = branch.values;
  llvm::erase_if(values, [](double value) { return std::isnan(value); });
  if (branch.test < Test::Equal)
    return addComparison(branch, ifTrue, ifFalse);

  // Converters write a set as a chain of equalities, each with a copy of the
  // same subtree.
  constexpr size_t maxChain = 1024;
  if (auto next = memberships.find(ifFalse); next != memberships.end()) {
    const auto &[other, otherIfTrue, otherIfFalse] = next->second;
    if (int64_t budget = 2048; other.feature == branch.feature &&
                               other.values.size() < maxChain &&
                               areAlike(ifTrue, otherIfTrue, budget)) {
      llvm::append_range(values, other.values);
      branch.isTrueIfMissing |= other.isTrueIfMissing;
      ifFalse = otherIfFalse;
    }
  }
  llvm::sort(values);
  values.erase(llvm::unique(values), values.end());
  auto isCategory = [](double x) {
    return x == std::floor(x) && std::abs(x) < 0x1p23;
  };
  int64_t node = !values.empty() && llvm::all_of(values, isCategory)
                     ? addCategories(branch, values, ifTrue, ifFalse)
                     : addComparison(branch, ifTrue, ifFalse);
  if (node != ifTrue && node != ifFalse)
    memberships[node] = {branch, ifTrue, ifFalse};
  return node;
}
