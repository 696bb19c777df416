// Import rules for activations.

#include "Rules.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value importRelu(GraphBuilder &b, Node &node) {
  return b.apply(Fn::Max, node.getInput(), 0);
}

static Value importClip(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  for (auto [name, fn] : {std::pair("min", Fn::Max), {"max", Fn::Min}})
    if (Value bound = node.getScalar(name))
      x = b.apply(fn, {x, b.convert(bound, getElementType(x))});
  return x;
}

static Value replaceNegative(GraphBuilder &b, Value x, Value replacement) {
  return b.apply(Fn::Select, {b.apply(Fn::Lt, x, 0), replacement, x});
}

static Value importLeakyRelu(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  return replaceNegative(b, x, b.apply(Fn::Mul, x, node.getFloat("alpha")));
}

static Value importPRelu(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Value slope = b.broadcastTo(node.getInput(1), getShape(x));
  return replaceNegative(b, x, b.apply(Fn::Mul, {x, slope}));
}

static Value importElu(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  return replaceNegative(
      b, x, b.apply(Fn::Mul, b.apply(Fn::Expm1, x), node.getFloat("alpha")));
}

static Value importSelu(GraphBuilder &b, Node &node) {
  return b.apply(Fn::Mul, importElu(b, node), node.getFloat("gamma"));
}

static Value importCelu(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  double alpha = node.getFloat("alpha");
  Value curve = b.apply(Fn::Expm1, b.apply(Fn::Div, x, alpha));
  return replaceNegative(b, x, b.apply(Fn::Mul, curve, alpha));
}

static Value hardSigmoid(GraphBuilder &b, Value x, double alpha, double beta) {
  Value line = b.apply(Fn::Add, b.apply(Fn::Mul, x, alpha), beta);
  return b.apply(Fn::Min, b.apply(Fn::Max, line, 0), 1);
}

static Value importHardSigmoid(GraphBuilder &b, Node &node) {
  return hardSigmoid(b, node.getInput(), node.getFloat("alpha"),
                     node.getFloat("beta"));
}

static Value importHardSwish(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  return b.apply(Fn::Mul, {x, hardSigmoid(b, x, 1.0 / 6, 0.5)});
}

/// `max(x, 0) + log1p(exp(-|x|))`, which cannot overflow.
static Value importSoftplus(GraphBuilder &b, Node &node) {
  Value negative = b.apply(Fn::Neg, b.apply(Fn::Abs, node.getInput()));
  return b.apply(Fn::Add, {importRelu(b, node),
                           b.apply(Fn::Log1p, b.apply(Fn::Exp, negative))});
}

static Value importGelu(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  if (node.getChoice("approximate", {"none", "tanh"}) == "none")
    return b.apply(Fn::Gelu, x);
  // (1 + tanh(y)) / 2 is sigmoid(2 * y), which does not cancel.
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  Value square = b.apply(Fn::Mul, {x, x});
  Value slope =
      b.apply(Fn::Add, b.apply(Fn::Mul, square, 0.044715 * scale), scale);
  return b.apply(Fn::Mul,
                 {x, b.apply(Fn::Sigmoid, b.apply(Fn::Mul, {x, slope}))});
}

static Value importDropout(GraphBuilder &b, Node &node) {
  auto isZero = [&](Value scalar) {
    return scalar && node.matchNumbers(scalar) == SmallVector<double>{0};
  };
  Value training = node.getScalar("training_mode");
  if (training && !isZero(training) && !isZero(node.getScalar("ratio")))
    refuse("Dropout in training mode is not supported");
  Value x = node.getInput();
  if (node.hasOutput(1)) {
    Type type = node.getVersion() < 10 ? getElementType(x) : b.getI1Type();
    node.setOutput(1, b.broadcastTo(b.scalar(type, 1), getShape(x)));
  }
  return x;
}

ArrayRef<Rule> onnx_import::getActivationRules() {
  static constexpr Rule rules[] = {
      {"Celu", importCelu},           {"Clip", importClip},
      {"Dropout", importDropout},     {"Elu", importElu},
      {"Gelu", importGelu},           {"HardSigmoid", importHardSigmoid},
      {"HardSwish", importHardSwish}, {"LeakyRelu", importLeakyRelu},
      {"PRelu", importPRelu},         {"Relu", importRelu},
      {"Selu", importSelu},           {"Softplus", importSoftplus},
  };
  return rules;
}
