// Import rules that draw random numbers.

#include "dlc/Dialect/Graph/Builder/Random.h"
#include "Rules.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

Expr onnx_import::drawUniform(GraphBuilder &b, Node &node, Type type,
                              ArrayRef<Dim> shape) {
  // A seed is a float for some operators, and an integer for others.
  Value seed = node.getValue("seed");
  return graph::drawUniform(b, type, shape,
                            seed ? b.getSortKeys(seed) : nullptr);
}

static Value uniform(GraphBuilder &b, Node &node, Type type,
                     ArrayRef<Dim> shape) {
  double low = node.getFloat("low");
  return drawUniform(b, node, type, shape) * (node.getFloat("high") - low) +
         low;
}

/// By the method of Box and Muller.
static Value normal(GraphBuilder &b, Node &node, Type type,
                    ArrayRef<Dim> shape) {
  Value pairs = drawUniform(b, node, type, {2, product(shape)});
  Expr radius =
      (-2 * (1 - pick(b, pairs, 0, 0)).apply(Fn::Log)).apply(Fn::Sqrt);
  Expr x =
      radius * (pick(b, pairs, 0, 1) * (2 * std::numbers::pi)).apply(Fn::Cos);
  return (x * node.getFloat("scale") + node.getFloat("mean")).reshape(shape);
}

template <auto draw>
static Value importRandom(GraphBuilder &b, Node &node) {
  Value like = node.getInput();
  Type type =
      node.has("dtype") ? node.getElementType("dtype") : getElementType(like);
  if (!type.isFloat())
    refuse("'dtype' must be a float");
  Shape shape = like ? Shape(getShape(like)) : node.getSizes("shape");
  return b.convert(draw(b, node, type.isF64() ? type : b.getF32Type(), shape),
                   type);
}

/// As the standard's text says. Its function gives 0 with that probability.
static Value importBernoulli(GraphBuilder &b, Node &node) {
  Value chance = b.widen(node.getInput());
  return (drawUniform(b, node, getElementType(chance), getShape(chance)) <
          chance)
      .to(node.has("dtype") ? node.getElementType("dtype")
                            : getElementType(node.getInput()));
}

static Value importMultinomial(GraphBuilder &b, Node &node) {
  Expr logits = expectRank(b, node.getInput(), 2, "input").to(b.getF64Type());
  ArrayRef<Dim> shape = getShape(logits);
  Dim samples =
      requireSize(b, node.getInt("sample_size"), "'sample_size' is negative");
  Expr totals =
      insertAxis(b, b.scan(Combiner::Sum, b.softmax(logits, 1), 1), 1);
  Expr drawn = drawUniform(b, node, b.getF64Type(), {shape[0], samples, 1});
  return (totals <= drawn)
      .toIndex()
      .sum(2)
      .atMost(shape[1] - 1)
      .reshape({shape[0], samples})
      .to(node.getElementType("dtype"));
}

ArrayRef<Rule> onnx_import::getRandomRules() {
  static constexpr Rule rules[] = {
      {"Bernoulli", importBernoulli, Rule::AsStored},
      {"Multinomial", importMultinomial},
      {"RandomNormal", importRandom<normal>},
      {"RandomNormalLike", importRandom<normal>, Rule::AsStored},
      {"RandomUniform", importRandom<uniform>},
      {"RandomUniformLike", importRandom<uniform>, Rule::AsStored},
  };
  return rules;
}
