// Writes a forest as a table of nodes, and builds the graph that runs it.

#include "Forest.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// The trees of one step should stay in cache while all rows pass through them.
static constexpr int64_t maxNodesInStep = 1 << 14;
/// So many descend side by side.
static constexpr int64_t treesInTile = 8;
/// Bounds the memory for the leaves that a row reaches.
static constexpr int64_t maxTreesInStep = 64;

class Forest::Encoder {
public:
  Encoder(const Forest &forest, GraphBuilder &b, ArrayRef<int64_t> roots,
          double none);

  Expr predict(Value samples, Combiner combiner);

private:
  void findLiveSplits(ArrayRef<int64_t> roots);
  std::optional<std::vector<Ints>> sortByTarget(ArrayRef<int64_t> roots) const;
  uint64_t getBits(double number) const;
  uint64_t getOperand(int64_t node) const;
  void write(int64_t node, uint64_t address);
  Value makeTable(ArrayRef<uint64_t> words, ArrayRef<Dim> shape);
  Value makeKeys(Value samples);

  const Forest &forest;
  GraphBuilder &b;
  /// The weight that changes no total.
  double none;
  /// The trees of each target, and the leaves hold their weights. If a tree has
  /// several targets, there is one group, and its leaves hold their numbers.
  std::vector<Ints> groups;
  bool holdsWeights = false;
  /// Where the children of each split lie; 0 for one that no root leads to.
  std::vector<uint64_t> pairs;
  std::map<Column, uint64_t> columns = {{Column(), 0}};
  int64_t columnBits = 0;
  Type real, word;
  std::vector<uint64_t> nodes;
};

Forest::Encoder::Encoder(const Forest &forest, GraphBuilder &b,
                         ArrayRef<int64_t> roots, double none)
    : forest(forest), b(b), none(none) {
  findLiveSplits(roots);
  std::optional<std::vector<Ints>> sorted = sortByTarget(roots);
  holdsWeights = sorted.has_value();
  groups = sorted.value_or(std::vector{Ints(roots)});
}

/// Node 0 is a tree with no weights, and the roots follow it.
void Forest::Encoder::findLiveSplits(ArrayRef<int64_t> roots) {
  pairs.assign(forest.splits.size(), 0);
  uint64_t count = 1 + roots.size();
  for (Ints waiting(llvm::reverse(roots)); !waiting.empty();) {
    int64_t node = waiting.pop_back_val();
    if (forest.isLeaf(node) || pairs[node - forest.leaves] != 0)
      continue;
    pairs[node - forest.leaves] = std::exchange(count, count + 2);
    columns[forest.getSplit(node).column];
    llvm::append_range(waiting, forest.getSplit(node).children);
  }
  nodes.resize(2 * count);
  for (auto [number, column] : llvm::enumerate(columns))
    column.second = number;
  columnBits = llvm::Log2_64_Ceil(columns.size());
  bool isWide = forest.type.isF64() || !llvm::isUInt<31>(count << columnBits);
  real = isWide ? Type(b.getF64Type()) : b.getF32Type();
  word = b.getIntegerType(isWide ? 64 : 32);
}

/// Boosted trees have one target each, and as many for each target.
std::optional<std::vector<Ints>>
Forest::Encoder::sortByTarget(ArrayRef<int64_t> roots) const {
  constexpr int64_t noTarget = -1, several = -2;
  auto merge = [](int64_t x, int64_t y) {
    return x == noTarget ? y : y == noTarget || y == x ? x : several;
  };
  Ints targetOf(forest.leaves, noTarget);
  for (auto [position, weight] : llvm::enumerate(forest.weights))
    if (int64_t &target = targetOf[position / forest.targets];
        !std::isnan(weight))
      target = merge(target, static_cast<int64_t>(position % forest.targets));
  for (const Split &split : forest.splits)
    targetOf.push_back(
        merge(targetOf[split.children[0]], targetOf[split.children[1]]));

  std::vector<Ints> sorted(forest.targets);
  for (int64_t root : roots) {
    if (targetOf[root] == several)
      return std::nullopt;
    Ints &group = sorted[std::max<int64_t>(targetOf[root], 0)];
    group.push_back(root);
    if (group.size() * sorted.size() > 2 * roots.size())
      return std::nullopt;
  }
  return sorted;
}

uint64_t Forest::Encoder::getBits(double number) const {
  return real.isF64() ? std::bit_cast<uint64_t>(number)
                      : std::bit_cast<uint32_t>(static_cast<float>(number));
}

/// The node -1 is the leaf with no weights.
uint64_t Forest::Encoder::getOperand(int64_t node) const {
  if (forest.isLeaf(node) && !holdsWeights)
    return node + 1;
  if (forest.isLeaf(node)) {
    ArrayRef<double> given =
        node < 0 ? ArrayRef<double>() : forest.getWeights(node);
    given = given.drop_while([](double weight) { return std::isnan(weight); });
    return getBits(given.empty() ? none : given.front());
  }
  const Split &split = forest.getSplit(node);
  if (split.column.kind == Column::Categories)
    return split.categories;
  if (std::isnan(split.bound))
    return 0;
  return split.bound < 0 ? ~getBits(split.bound)
                         : getBits(-std::abs(split.bound));
}

/// A leaf is its own child, and has the column whose keys are 0.
void Forest::Encoder::write(int64_t node, uint64_t address) {
  uint64_t link = address << (columnBits + 1);
  if (!forest.isLeaf(node)) {
    const Split &split = forest.getSplit(node);
    bool goesOn = !forest.isLeaf(std::ranges::max(split.children));
    link =
        (pairs[node - forest.leaves] << columnBits | columns.at(split.column))
            << 1 |
        goesOn;
  }
  nodes[2 * address] = link;
  nodes[2 * address + 1] = getOperand(node);
}

Value Forest::Encoder::makeTable(ArrayRef<uint64_t> words,
                                 ArrayRef<Dim> shape) {
  Tensor table(word, std::ssize(words));
  if (word.isInteger(64))
    llvm::copy(words, table.getMutableElements<uint64_t>().begin());
  else
    llvm::copy(words, table.getMutableElements<uint32_t>().begin());
  return b.constant(TensorType::get(shape, word), std::move(table).takeBlob());
}

Value Forest::Encoder::makeKeys(Value samples) {
  auto list = [&](auto Column::*member) {
    return listSizes(b, llvm::map_to_vector(columns, [&](const auto &column) {
                       return Dim(column.first.*member);
                     }));
  };
  Expr kind = list(&Column::kind).to(word);
  Expr x = Expr(b, b.gather(samples, list(&Column::feature), 1)).to(real);
  Expr isNumber = x.equals(x), zero = kind.lift(0);
  // Adding 0 makes both zeros the positive one.
  Expr negated(b, b.bitcast(-(x + 0), word)), bits(b, b.bitcast(x, word));
  Expr keys =
      isNumber.select((x < 0).select(bits ^ -1, negated),
                      (~kind.equals(+Column::MissingHigh)).select(zero, -1));
  if (columns.rbegin()->first.kind == Column::Categories) {
    Expr place = x - list(&Column::firstCategory).to(real);
    Expr isMember = x.equals(x.apply(Fn::Floor)) & (place >= 0) &
                    (place < categoriesPerWord);
    Expr bit = kind.lift(1).apply(
        Fn::Shl, isNumber.select(place, categoriesPerWord).to(word));
    keys = kind.equals(+Column::Categories)
               .select((isMember | ~isNumber).select(bit, 0), keys);
  }
  return kind.equals(+Column::Nothing).select(zero, keys);
}

Expr Forest::Encoder::predict(Value samples, Combiner combiner) {
  int64_t trees = 1;
  for (const Ints &group : groups)
    trees = std::max(trees, std::ssize(group));
  int64_t perStep = std::clamp<int64_t>(
      llvm::alignTo(trees * maxNodesInStep / (std::ssize(nodes) / 2),
                    treesInTile),
      treesInTile, holdsWeights ? INT64_MAX : maxTreesInStep);
  int64_t steps = llvm::divideCeil(trees, perStep);
  perStep = steps == 1
                ? trees
                : llvm::alignTo(llvm::divideCeil(trees, steps), treesInTile);

  write(-1, 0);
  for (auto [number, pair] : llvm::enumerate(pairs))
    for (size_t side = 0; pair != 0 && side < 2; ++side)
      write(forest.splits[number].children[side], pair + side);
  int64_t width = std::ssize(groups) * perStep;
  std::vector<uint64_t> starts(steps * width, 0);
  uint64_t address = 1;
  for (auto [target, group] : llvm::enumerate(groups))
    for (auto [i, root] : llvm::enumerate(group))
      write(root, starts[i / perStep * width + target * perStep + i % perStep] =
                      address++);

  Value keys = makeKeys(samples), roots = makeTable(starts, {steps, width});
  Value table = makeTable(nodes, {std::ssize(nodes) / 2, 2});
  auto sets = columns.lower_bound({Column::Categories, 0, INT64_MIN});
  Value weights;
  if (!holdsWeights) {
    Floats given(forest.targets, none);
    for (double weight : forest.weights)
      given.push_back(std::isnan(weight) ? none : weight);
    weights = makeConstant(b, forest.type, given,
                           {forest.leaves + 1, forest.targets}, "weights");
  }
  Shape shape = {getShape(samples).front(), forest.targets};
  auto takeStep = [&](const Dim &step) {
    Expr reached(
        b, DescendOp::create(
               b, keys, table, pick(b, roots, 0, step), columnBits,
               sets == columns.end()
                   ? nullptr
                   : b.getI64IntegerAttr(static_cast<int64_t>(sets->second))));
    if (weights)
      return Expr(b, b.gather(weights, reached, 0))
          .reduce(combiner, 1)
          .reshape(shape);
    return Expr(b, b.bitcast(reached, real))
        .to(forest.type)
        .reshape({shape[0], shape[1], perStep})
        .reduce(combiner, 2)
        .reshape(shape);
  };
  if (steps == 1)
    return takeStep(0);
  auto addStep = [&](const Dim &step, ValueRange total) {
    return GraphBuilder::Values{
        takeStep(step).apply(getFn(combiner), total[0])};
  };
  return {b, b.loop(steps, fill(b, forest.type, none, shape), addStep).front()};
}

Expr Forest::predict(GraphBuilder &b, Value samples, ArrayRef<int64_t> roots,
                     Combiner combiner) const {
  double none = combiner == Combiner::Sum   ? 0
                : combiner == Combiner::Min ? HUGE_VAL
                                            : -HUGE_VAL;
  Expr total = Encoder(*this, b, roots, none).predict(samples, combiner);
  return combiner == Combiner::Sum ? total
                                   : (~total.equals(none)).select(total, 0);
}
