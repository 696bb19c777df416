// Import rules for activations.

#include "Rules.h"
#include "dlc/Dialect/Graph/IR/Constants.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

Value Activation::apply(GraphBuilder &b, Value input) const {
  Expr x(b, input);
  if (name.equals_insensitive("Sigmoid"))
    return x.apply(Fn::Sigmoid);
  if (name.equals_insensitive("Tanh"))
    return x.apply(Fn::Tanh);
  if (name.equals_insensitive("Relu"))
    return x.atLeast(0);
  if (name.equals_insensitive("Affine"))
    return x * alpha + beta;
  if (name.equals_insensitive("LeakyRelu"))
    return (x < 0).select(x * alpha, x);
  if (name.equals_insensitive("ThresholdedRelu"))
    return (x > alpha).select(x, 0);
  if (name.equals_insensitive("ScaledTanh"))
    return (x * beta).apply(Fn::Tanh) * alpha;
  if (name.equals_insensitive("HardSigmoid"))
    return (x * alpha + beta).clamp(0, 1);
  if (name.equals_insensitive("Elu"))
    return (x < 0).select(x.apply(Fn::Expm1) * alpha, x);
  if (name.equals_insensitive("Softsign"))
    return x / (x.apply(Fn::Abs) + 1);
  if (name.equals_insensitive("Softplus"))
    return softplus(x);
  if (name == "ParametricSoftplus")
    return softplus(x * beta) * alpha;
  refuse("there is no activation '" + name + "'");
}

static Value importRelu(GraphBuilder &b, Node &node) {
  return b.apply(Fn::Max, node.getInput(), 0);
}

/// At a bound, PyTorch's clamp passes the whole gradient, and its activations
/// none, as a maximum does here. Its older exporter does not say which it was.
static Value importClip(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput()), low(b, node.getScalar("min")),
      high(b, node.getScalar("max"));
  StringRef origin = node.getTorchOperator();
  bool isActivation =
      origin.empty()
          ? low && high && matchSplat(low) == 0 && matchSplat(high) == 6
          : origin == "relu6" || origin == "hardtanh";
  if (low) {
    low = low.to(getElementType(x));
    x = isActivation ? x.apply(Fn::Max, low) : (x < low).select(low, x);
  }
  if (high) {
    high = high.to(getElementType(x));
    x = isActivation ? x.apply(Fn::Min, high) : (x > high).select(high, x);
  }
  return x;
}

/// And zero, which so gets the slope of the replacement, as in PyTorch.
static Value replaceNegative(GraphBuilder &b, Value x, Value replacement) {
  return (Expr(b, x) <= 0).select(replacement, x);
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

/// The standard's function would cut `bias` to an integer for integers.
static Value importShrink(GraphBuilder &b, Node &node) {
  Expr given(b, node.getInput());
  Type type = getElementType(given);
  Expr x = given.to(type.isFloat() ? type : b.getF64Type());
  auto shift = [&](double amount) {
    Expr sum = x + amount;
    if (type.isFloat())
      return sum;
    // In integers, which a double may not hold, and rounded towards zero.
    return (sum < 0).select(given + std::ceil(amount),
                            given + std::floor(amount));
  };
  double bias = node.getFloat("bias"), bound = node.getFloat("lambd");
  return (x < -bound).select(shift(bias), (x > bound).select(shift(-bias), 0));
}

static Value importSoftplus(GraphBuilder &b, Node &node) {
  return softplus({b, node.getInput()});
}

Value onnx_import::approximateGelu(GraphBuilder &b, Value x) {
  // (1 + tanh(y)) / 2 is sigmoid(2 * y), which does not cancel.
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  Value square = b.apply(Fn::Mul, {x, x});
  Value slope =
      b.apply(Fn::Add, b.apply(Fn::Mul, square, 0.044715 * scale), scale);
  return b.apply(Fn::Mul,
                 {x, b.apply(Fn::Sigmoid, b.apply(Fn::Mul, {x, slope}))});
}

static Value importGelu(GraphBuilder &b, Node &node) {
  if (node.getChoice("approximate", {"none", "tanh"}) == "none")
    return b.apply(Fn::Gelu, node.getInput());
  return approximateGelu(b, node.getInput());
}

static Value importBiasGelu(GraphBuilder &b, Node &node) {
  return b.apply(Fn::Gelu, b.apply(Fn::Add, node.getInputs()));
}

static Value importFastGelu(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput());
  return approximateGelu(b, node.getInput(1) ? x + node.getInput(1) : x);
}

static Value importQuickGelu(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput());
  return x * (x * node.getFloat("alpha", 1.702)).apply(Fn::Sigmoid);
}

static Value importDropout(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput());
  Type type = getElementType(x);
  Expr keeps = fill(b, b.getI1Type(), 1, getShape(x));
  Value training =
      node.isTrainable() ? b.isTraining() : node.getScalar("training_mode");
  Value given = training ? node.getScalar("ratio") : nullptr;
  auto isZero = [&](Value x) { return x && node.matchNumbers(x) == Floats{0}; };
  if (training && !isZero(training) && !isZero(given)) {
    Expr ratio(b, given ? b.convert(given, type) : x.lift(0.5));
    Expr drawn = drawUniform(b, node, type, getShape(x)) >= ratio;
    keeps = drawn.lift(training).select(drawn, keeps);
    x = drawn.lift(training).select(x * drawn.to(type) * (1 / (1 - ratio)), x);
  }
  if (node.hasOutput(1))
    node.setOutput(1, node.getVersion() < 10 ? keeps.to(type) : keeps);
  return x;
}

ArrayRef<Rule> onnx_import::getActivationRules() {
  static constexpr Rule rules[] = {
      {"Celu", importCelu},
      {"Clip", importClip},
      {"Dropout", importDropout},
      {"Elu", importElu},
      {"Gelu", importGelu},
      {"HardSigmoid", importHardSigmoid},
      {"HardSwish", importHardSwish},
      {"LeakyRelu", importLeakyRelu},
      {"PRelu", importPRelu},
      {"Relu", importRelu},
      {"Selu", importSelu},
      {"Shrink", importShrink},
      {"Softplus", importSoftplus},
      {"com.microsoft.BiasGelu", importBiasGelu},
      {"com.microsoft.FastGelu", importFastGelu},
      {"com.microsoft.Gelu", importGelu},
      {"com.microsoft.QuickGelu", importQuickGelu},
  };
  return rules;
}
