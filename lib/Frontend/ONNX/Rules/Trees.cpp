// Import rules for the tree ensembles of `ai.onnx.ml`.

#include "Classifiers.h"
#include "Forest.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {

/// A node as a model lists it. A child is a position in the list, or the
/// complement of a leaf's number.
struct Listed {
  Forest::Branch branch;
  std::array<int64_t, 2> children;
};

} // namespace

/// Adds children before their parents, and returns the roots' new nodes.
static Ints addTrees(Forest &forest, ArrayRef<Listed> nodes, Ints roots) {
  constexpr int64_t unseen = -1, waiting = -2;
  Ints added(nodes.size(), unseen);
  auto find = [&](int64_t child) { return child < 0 ? ~child : added[child]; };
  for (int64_t &root : roots) {
    Ints stack = {root};
    while (!stack.empty()) {
      int64_t position = stack.back();
      if (find(position) >= 0) {
        stack.pop_back();
        continue;
      }
      auto [ifTrue, ifFalse] = nodes[position].children;
      added[position] = waiting;
      if (find(ifTrue) == waiting || find(ifFalse) == waiting)
        refuse("a tree has a cycle");
      if (find(ifTrue) == unseen || find(ifFalse) == unseen)
        stack.push_back(find(ifTrue) == unseen ? ifTrue : ifFalse);
      else
        added[position] = forest.addBranch(nodes[position].branch, find(ifTrue),
                                           find(ifFalse));
    }
    root = find(root);
  }
  return roots;
}

static Floats getNumbers(Node &node, const Twine &name, size_t count) {
  Floats numbers = node.getFloats(name.str());
  checkLength(name.str(), numbers.size(), count);
  return numbers;
}

static Expr aggregate(GraphBuilder &b, const Forest &forest, Value samples,
                      ArrayRef<int64_t> roots, StringRef function) {
  Expr total = forest.predict(b, samples, roots,
                              function == "MIN"   ? Combiner::Min
                              : function == "MAX" ? Combiner::Max
                                                  : Combiner::Sum);
  return function == "AVERAGE" ? total / roots.size() : total;
}

/// In the order of ONNX's numbers for them.
static constexpr StringRef functions[] = {"AVERAGE", "SUM", "MIN", "MAX"};

static Value importTreeEnsemble(GraphBuilder &b, Node &node) {
  Expr samples = getSamples(b, node);
  Ints targets = node.getInts("leaf_targetids");
  Forest forest(getElementType(samples), std::ssize(targets),
                node.getInt("n_targets"));
  for (auto [leaf, target, weight] : llvm::enumerate(
           targets, getNumbers(node, "leaf_weights", targets.size())))
    forest.addWeight(static_cast<int64_t>(leaf), target, weight);

  Ints features = node.getInts("nodes_featureids");
  size_t count = features.size();
  auto refer = [&](int64_t child, bool isLeaf) {
    if (child < 0 ||
        std::cmp_greater_equal(child, isLeaf ? targets.size() : count))
      refuse(llvm::formatv("there is no {0} {1}", isLeaf ? "leaf" : "node",
                           child));
    return isLeaf ? ~child : child;
  };
  auto get = [&](StringRef name) {
    return node.getInts(("nodes_" + name).str(), count, 0);
  };
  Floats allMembers = node.getFloats("membership_values");
  ArrayRef<double> members = allMembers;
  SmallVector<Listed, 0> nodes;
  for (auto [feature, mode, split, isTrueIfMissing, ifTrue, isTrueLeaf, ifFalse,
             isFalseLeaf] :
       llvm::zip(features, getNumbers(node, "nodes_modes", count),
                 getNumbers(node, "nodes_splits", count),
                 get("missing_value_tracks_true"), get("truenodeids"),
                 get("trueleafs"), get("falsenodeids"), get("falseleafs"))) {
    if (!(mode >= 0 && mode <= llvm::to_underlying(Forest::Test::Member)))
      refuse("there is no such mode of a node");
    Forest::Branch branch{feature,
                          static_cast<Forest::Test>(mode),
                          {split},
                          isTrueIfMissing != 0};
    if (branch.test == Forest::Test::Member) {
      branch.values.assign(
          members.take_until([](double x) { return std::isnan(x); }));
      members = members.drop_front(
          std::min(branch.values.size() + 1, members.size()));
    }
    nodes.push_back(
        {branch, {refer(ifTrue, isTrueLeaf), refer(ifFalse, isFalseLeaf)}});
  }

  Ints roots =
      llvm::map_to_vector(node.getInts("tree_roots"),
                          [&](int64_t root) { return refer(root, false); });
  int64_t function =
      normalizeAxis(node.getInt("aggregate_function"), std::ssize(functions));
  return transformScores(b, node,
                         aggregate(b, forest, samples,
                                   addTrees(forest, nodes, roots),
                                   functions[function]));
}

/// For the two older operators, whose leaves are nodes, and whose nodes go by
/// their tree and an identifier. `kind` is "class" or "target".
static Expr predictByIdentifiers(GraphBuilder &b, Node &node, StringRef kind,
                                 ArrayRef<int64_t> columns,
                                 ArrayRef<double> weights, int64_t width) {
  SmallVector<StringRef> modes = node.getStrings("nodes_modes");
  auto get = [&](StringRef name) {
    return node.getInts(("nodes_" + name).str(), modes.size(), 0);
  };
  Ints trees = get("treeids");
  std::map<std::pair<int64_t, int64_t>, int64_t> positions;
  llvm::MapVector<int64_t, int64_t, std::map<int64_t, unsigned>> roots;
  int64_t leaves = 0;
  for (auto [position, tree, id, mode] :
       llvm::enumerate(trees, get("nodeids"), modes)) {
    int64_t reference =
        mode == "LEAF" ? ~leaves++ : static_cast<int64_t>(position);
    positions[{tree, id}] = reference;
    roots.try_emplace(tree, reference);
  }
  auto refer = [&](int64_t tree, int64_t id) {
    if (!positions.contains({tree, id}))
      refuse(llvm::formatv("tree {0} has no node {1}", tree, id));
    return positions.at({tree, id});
  };

  static constexpr StringRef tests[] = {"BRANCH_LEQ", "BRANCH_LT",
                                        "BRANCH_GTE", "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ"};
  SmallVector<Listed, 0> nodes;
  for (auto [tree, mode, feature, threshold, isTrueIfMissing, ifTrue, ifFalse] :
       llvm::zip(trees, modes, get("featureids"),
                 getNumbers(node, "nodes_values", modes.size()),
                 get("missing_value_tracks_true"), get("truenodeids"),
                 get("falsenodeids"))) {
    Listed &listed = nodes.emplace_back();
    if (mode == "LEAF")
      continue;
    if (!llvm::is_contained(tests, mode))
      refuse("there is no mode '" + mode + "' of a node");
    listed = {{feature,
               static_cast<Forest::Test>(llvm::find(tests, mode) - tests),
               {threshold},
               isTrueIfMissing != 0},
              {refer(tree, ifTrue), refer(tree, ifFalse)}};
  }

  Expr samples = getSamples(b, node);
  Forest forest(getElementType(samples), leaves, width);
  checkLength((kind + "_weights").str(), weights.size(), columns.size());
  for (auto [tree, id, column, weight] :
       llvm::zip(node.getInts((kind + "_treeids").str(), columns.size(), 0),
                 node.getInts((kind + "_nodeids").str(), columns.size(), 0),
                 columns, weights))
    if (int64_t leaf = refer(tree, id); leaf < 0)
      forest.addWeight(~leaf, column, weight);

  Expr total =
      aggregate(b, forest, samples,
                addTrees(forest, nodes, Ints(llvm::make_second_range(roots))),
                node.has("aggregate_function")
                    ? node.getChoice("aggregate_function", functions)
                    : "SUM");
  // Where one column stands for two classes, the second has the base value.
  Floats base = node.getFloats("base_values");
  if (base.size() == 1)
    base.resize(width, base.front());
  return base.empty() ? total
                      : total + makeConstant(b, getElementType(total),
                                             ArrayRef(base).take_back(width),
                                             Dim(width), "base_values");
}

static Value importTreeEnsembleRegressor(GraphBuilder &b, Node &node) {
  Expr total = predictByIdentifiers(
      b, node, "target", node.getInts("target_ids"),
      node.getFloats("target_weights"), node.getInt("n_targets"));
  return transformScores(b, node, total).to(b.getF32Type());
}

static Value importTreeEnsembleClassifier(GraphBuilder &b, Node &node) {
  int64_t classes = std::ssize(getLabels(b, node));
  Ints columns = node.getInts("class_ids");
  Floats weights = node.getFloats("class_weights");
  // With two classes, one column may hold the second's probability or its odds.
  bool isSingle = classes == 2 && llvm::all_equal(columns);
  if (isSingle)
    llvm::fill(columns, 0);
  Expr scores = predictByIdentifiers(b, node, "class", columns, weights,
                                     isSingle ? 1 : classes);
  if (isSingle) {
    bool isProbability = node.getString("post_transform") == "NONE" &&
                         llvm::all_of(weights, [](double x) { return x >= 0; });
    scores = {b, b.concat({isProbability ? 1 - scores : -scores, scores}, 1)};
  }
  return classify(b, node, scores, transformScores(b, node, scores));
}

ArrayRef<Rule> onnx_import::getTreeRules() {
  static constexpr Rule rules[] = {
      {"ai.onnx.ml.TreeEnsemble", importTreeEnsemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", importTreeEnsembleClassifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", importTreeEnsembleRegressor},
  };
  return rules;
}
