// Import rules that draw random numbers. Each number is a hash of its stream,
// the call, the steps of the enclosing loops and its own position, so no state
// is kept, and threads do not change the result.

#include "Rules.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// The output function of SplitMix64 (Steele, Lea and Flood), at `counter`.
static Expr hash(const Expr &key, const auto &counter) {
  auto word = [](uint64_t bits) { return Dim(static_cast<int64_t>(bits)); };
  Expr x = key + (key.lift(counter) + 1) * word(0x9e3779b97f4a7c15);
  x = (x ^ x.apply(Fn::Shr, 30)) * word(0xbf58476d1ce4e5b9);
  x = (x ^ x.apply(Fn::Shr, 27)) * word(0x94d049bb133111eb);
  return x ^ x.apply(Fn::Shr, 31);
}

Expr onnx_import::drawUniform(GraphBuilder &b, Node &node, Type type,
                              ArrayRef<Dim> shape) {
  // A seed is a float for some operators, and an integer for others.
  Value seed = node.getValue("seed");
  Expr key(b, seed ? b.getSortKeys(seed)
                   : b.sizes(Dim(~node.takeRandomStream()), {}));
  key = hash(hash(key, 0), getCallNumber());
  for (const Dim &counter : b.getCounters())
    key = hash(key, counter);
  int digits = type.isF64() ? 53 : 24;
  Expr bits = hash(key, b.iota(product(shape))).apply(Fn::Shr, 64 - digits);
  return (bits.to(type) * std::ldexp(1, -digits)).reshape(shape);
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
      {"Multinomial", importMultinomial},
      {"RandomNormal", importRandom<normal>},
      {"RandomNormalLike", importRandom<normal>, Rule::AsStored},
      {"RandomUniform", importRandom<uniform>},
      {"RandomUniformLike", importRandom<uniform>, Rule::AsStored},
  };
  return rules;
}
