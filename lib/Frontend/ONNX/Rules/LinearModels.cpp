// Import rules for the linear models and support vector machines of
// `ai.onnx.ml`.

#include "Classifiers.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

using Values = GraphBuilder::Values;

/// A list of numbers as a matrix with `rows` rows, in the type of `like`.
static Expr getMatrix(GraphBuilder &b, Node &node, StringRef name, int64_t rows,
                      Value like) {
  Floats numbers = node.getFloats(name);
  if (rows < 1 || numbers.empty())
    refuse("'" + name + "' is empty");
  return makeConstant(b, getElementType(like), numbers,
                      {rows, std::ssize(numbers) / rows}, name);
}

static Expr multiplyRows(GraphBuilder &b, Value x, Value rows) {
  return {b, b.matmul(x, b.transpose(rows, {1, 0}))};
}

static Expr applyLinear(GraphBuilder &b, Node &node, int64_t count,
                        StringRef offsets) {
  Expr x = getSamples(b, node);
  x = multiplyRows(b, x, getMatrix(b, node, "coefficients", count, x));
  return node.has(offsets)
             ? x + b.broadcastTo(getMatrix(b, node, offsets, 1, x), getShape(x))
             : x;
}

/// A single score stands for the second of two classes.
static Expr addFirstClass(GraphBuilder &b, const Expr &scores) {
  return getShape(scores)[1] == 1 ? Expr(b, b.concat({-scores, scores}, 1))
                                  : scores;
}

static Value importLinearRegressor(GraphBuilder &b, Node &node) {
  return transformScores(
             b, node,
             applyLinear(b, node, node.getInt("targets"), "intercepts"))
      .to(b.getF32Type());
}

static Value importLinearClassifier(GraphBuilder &b, Node &node) {
  int64_t classes = std::ssize(getLabels(b, node));
  int64_t count = node.has("intercepts")
                      ? std::ssize(node.getFloats("intercepts"))
                      : classes;
  Expr scores = applyLinear(b, node, count, "intercepts");
  if (classes == 2)
    scores = addFirstClass(b, scores);
  return classify(b, node, scores, transformScores(b, node, scores));
}

//===----------------------------------------------------------------------===//
// Support vector machines
//===----------------------------------------------------------------------===//

/// The kernel of each sample and each of `count` support vectors.
static Expr applyKernel(GraphBuilder &b, Node &node, int64_t count) {
  Expr x = getSamples(b, node);
  Expr vectors = getMatrix(b, node, "support_vectors", count, x);
  Floats parameters = node.getFloats("kernel_params");
  parameters.resize(3);
  StringRef kind =
      node.getChoice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "RBF") {
    // Expanding the square would lose small distances between large vectors.
    x = x.lift(
        b.conform(x, withSize(getShape(x), 1, getShape(vectors)[1]),
                  "the samples and the support vectors have different widths"));
    Expr difference = insertAxis(b, x, 2) - b.transpose(vectors, {1, 0});
    return (pick(b, (difference * difference).sum(1), 1, 0) * -parameters[0])
        .apply(Fn::Exp);
  }
  x = multiplyRows(b, x, vectors);
  if (kind == "LINEAR")
    return x;
  x = x * parameters[0] + parameters[1];
  return kind == "POLY" ? x.apply(Fn::Pow, parameters[2]) : x.apply(Fn::Tanh);
}

static Value importSVMRegressor(GraphBuilder &b, Node &node) {
  int64_t count = node.getInt("n_supports");
  Expr y =
      count > 0 ? applyKernel(b, node, count) : applyLinear(b, node, 1, "rho");
  if (count > 0)
    y = multiplyRows(b, y, getMatrix(b, node, "coefficients", 1, y)) +
        getMatrix(b, node, "rho", 1, y);
  if (node.getFlag("one_class"))
    y = (y > 0).select(y.lift(1), -1);
  return transformScores(b, node, y).to(b.getF32Type());
}

/// Each class's probability, from those of winning against each other class, as
/// [samples, classes, classes]. This is the second method of Wu, Lin and Weng
/// (2004). Its answers depend on where it stops, so it stops where LIBSVM does.
static Value couplePairs(GraphBuilder &b, const Expr &wins) {
  Dim samples = getShape(wins)[0];
  int64_t count = getShape(wins)[1].getConstantTerm();
  Expr losses(b, b.moveAxis(wins, 1, 2));
  Expr own(b, b.iota(count));
  Expr q = insertAxis(b, own, 1).equals(own).select((losses * losses).sum(2),
                                                    -losses * wins);
  auto getExcess = [&](const Expr &p) {
    Expr pull = pick(b, (q * insertAxis(b, p, 1)).sum(2), 2, 0);
    return pull - (pull * p).sum(1);
  };

  auto improve = [&](const Dim &, ValueRange start) {
    Expr p(b, start[0]);
    Expr isOpen = getExcess(p).apply(Fn::Abs).reduce(Combiner::Max, 1) >=
                  0.005 / static_cast<double>(count);
    Value swept =
        b.loop(count, p, [&](const Dim &i, ValueRange current) {
           Expr p(b, current[0]);
           Expr change =
               -getExcess(p).slice(1, i, 1) / pick(b, q, 1, i).slice(1, i, 1);
           return Values{(p + own.equals(i).select(change, 0)) / (change + 1)};
         }).front();
    b.continueIf(b.bind(isOpen.reduce(Combiner::Max, 0)).front());
    return Values{isOpen.select(swept, p)};
  };
  Value even = fill(b, getElementType(wins), 1 / static_cast<double>(count),
                    {samples, count});
  return b.loop(std::max<int64_t>(100, count), even, improve).front();
}

static Value importSVMClassifier(GraphBuilder &b, Node &node) {
  int64_t classes = std::ssize(getLabels(b, node));
  Ints counts = node.getInts("vectors_per_class");
  if (counts.empty()) {
    Expr scores = applyLinear(b, node, classes, "rho");
    return classify(b, node, scores, transformScores(b, node, scores));
  }
  checkLength("vectors_per_class", counts.size(), classes);
  if (llvm::any_of(counts,
                   [](int64_t count) { return !llvm::isUInt<31>(count); }))
    refuse("'vectors_per_class' is out of range");

  // What the vectors of each class say against each other class.
  Expr kernel = applyKernel(b, node, llvm::sum_of(counts));
  Expr weights = getMatrix(b, node, "coefficients", classes - 1, kernel);
  b.require(Relation::Eq, getShape(weights)[1], getShape(kernel)[1],
            "each vector needs its coefficients");
  SmallVector<Value> parts;
  int64_t start = 0;
  for (int64_t count : counts) {
    parts.push_back(multiplyRows(b, kernel.slice(1, start, count),
                                 weights.slice(1, start, count)));
    start += count;
  }

  Shape forFirst, forSecond, pairOf(classes * classes, 0);
  for (int64_t i : llvm::seq(classes)) {
    for (int64_t j : llvm::seq(i + 1, classes)) {
      pairOf[i * classes + j] = pairOf[j * classes + i] = std::ssize(forFirst);
      forFirst.push_back(i * (classes - 1) + j - 1);
      forSecond.push_back(j * (classes - 1) + i);
    }
  }
  Value all = b.concat(parts, 1);
  auto take = [&](ArrayRef<Dim> columns) {
    return Expr(b, b.gather(all, listSizes(b, columns), 1));
  };
  Expr decisions =
      take(forFirst) + take(forSecond) + getMatrix(b, node, "rho", 1, all);

  // From how often the first of each pair wins, how often each class beats
  // each.
  Expr other(b, b.iota(classes));
  auto toWins = [&](Value firstWins) {
    Expr share(b, b.gather(firstWins, b.sizes(pairOf, {classes, classes}), 1));
    Expr own = insertAxis(b, other, 1);
    return (own < other).select(share, (own > other).select(1 - share, 0));
  };
  Value votes = pick(b, toWins((decisions > 0).toIndex()).sum(2), 2, 0);
  if (node.getFloats("prob_a").empty())
    return classify(b, node, votes,
                    transformScores(b, node, addFirstClass(b, decisions)));

  constexpr double least = 1e-7;
  Expr odds = decisions * getMatrix(b, node, "prob_a", 1, all) +
              getMatrix(b, node, "prob_b", 1, all);
  Expr probabilities(
      b, couplePairs(
             b, toWins((-odds).apply(Fn::Sigmoid).clamp(least, 1 - least))));
  return classify(b, node, votes, transformScores(b, node, probabilities));
}

ArrayRef<Rule> onnx_import::getLinearModelRules() {
  static constexpr Rule rules[] = {
      {"ai.onnx.ml.LinearClassifier", importLinearClassifier},
      {"ai.onnx.ml.LinearRegressor", importLinearRegressor},
      {"ai.onnx.ml.SVMClassifier", importSVMClassifier},
      {"ai.onnx.ml.SVMRegressor", importSVMRegressor},
  };
  return rules;
}
