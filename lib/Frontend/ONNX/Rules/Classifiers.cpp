// What the models of the `ai.onnx.ml` domain share.

#include "Classifiers.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

Expr onnx_import::getSamples(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Expr rows = getRank(x) == 1 ? insertAxis(b, x, 0) : expectRank(b, x, 2, "X");
  return getElementType(x).isF64() ? rows : rows.to(b.getF32Type());
}

static Ints getIntegerClasses(Node &node) {
  return node.getInts(node.has("classlabels_ints") ? "classlabels_ints"
                                                   : "classlabels_int64s");
}

mlir::ArrayAttr onnx_import::getLabels(GraphBuilder &b, Node &node) {
  SmallVector<Attribute> labels;
  for (StringRef text : node.getStrings("classlabels_strings"))
    labels.push_back(b.getStringAttr(text));
  if (labels.empty())
    for (int64_t number : getIntegerClasses(node))
      labels.push_back(b.getStringAttr(Twine(number)));
  if (labels.empty())
    refuse("there are no class labels");
  return b.getArrayAttr(labels);
}

/// The quantile of the normal distribution: Winitzki's approximation of the
/// inverse of erf, and then Newton's method.
static Expr probit(GraphBuilder &b, const Expr &probability) {
  constexpr double a = 0.147;
  Expr y = probability.to(b.getF64Type()) * 2 - 1;
  Expr log = (-y * y).apply(Fn::Log1p);
  Expr shift = log / 2 + 2 / (std::numbers::pi * a);
  Expr x = ((shift * shift - log / a).apply(Fn::Sqrt) - shift).apply(Fn::Sqrt);
  for (int step = 0; step < 2; ++step)
    x = x - (x.apply(Fn::Erf) - y.apply(Fn::Abs)) * (x * x).apply(Fn::Exp) /
                (2 * std::numbers::inv_sqrtpi);
  x = y.apply(Fn::Abs).equals(1).select(x.lift(HUGE_VAL), x);
  return (y < 0).select(-x, x) * std::numbers::sqrt2;
}

Expr onnx_import::transformScores(GraphBuilder &b, Node &node, Expr scores) {
  // TreeEnsemble numbers them, in this order.
  static constexpr StringRef names[] = {"NONE", "SOFTMAX", "LOGISTIC",
                                        "SOFTMAX_ZERO", "PROBIT"};
  int64_t number = node.getInt("post_transform");
  if (number < 0 || number >= std::ssize(names))
    refuse("there is no such 'post_transform'");
  StringRef name = node.getString("post_transform").empty()
                       ? names[number]
                       : node.getChoice("post_transform", names);
  if (name == "LOGISTIC")
    return scores.apply(Fn::Sigmoid);
  if (name == "PROBIT")
    return probit(b, scores).to(getElementType(scores));
  if (name == "SOFTMAX_ZERO") {
    Expr counts = scores.apply(Fn::Abs) > 1e-7;
    return counts.select(b.softmax(counts.select(scores, -HUGE_VAL), 1), 0);
  }
  return name == "SOFTMAX" ? scores.lift(b.softmax(scores, 1)) : scores;
}

Value onnx_import::classify(GraphBuilder &b, Node &node, Value votes,
                            Value scores) {
  mlir::ArrayAttr labels = getLabels(b, node);
  b.require(Relation::Eq, getShape(votes)[1], std::ssize(labels),
            "there must be a label for each class");
  Datum winner = flatten(b, findExtreme(b, Combiner::Max, votes, 1));
  winner.isText = !node.getStrings("classlabels_strings").empty();
  if (winner.isText)
    winner.labels = labels;
  else
    winner = b.gather(
        listSizes(b, Shape(ArrayRef<int64_t>(getIntegerClasses(node)))),
        winner.tensor, 0);
  node.setOutput(0, winner);
  node.setOutput(1, b.convert(scores, b.getF32Type()));
  return {};
}
