// Import rules for the fused layers that ONNX Runtime's optimisers write.

#include "Windows.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value importFusedConv(GraphBuilder &b, Node &node) {
  Expr x(b, convolve(b, node, node.getInput(), node.getInput(1),
                     node.getInput(2)));
  if (Value residual = node.getValue("Z"))
    x = x + b.broadcastTo(residual, getShape(x));
  if (!node.has("activation"))
    return x;

  StringRef name =
      node.getChoice("activation", {"Relu", "Sigmoid", "Tanh", "HardSwish",
                                    "LeakyRelu", "HardSigmoid", "Clip"});
  if (name == "HardSwish")
    return x * Activation{"HardSigmoid", 1.0 / 6, 0.5}.apply(b, x);
  Floats numbers = node.getFloats("activation_params");
  if (size_t needed = name == "LeakyRelu"                       ? 1
                      : name == "Clip" || name == "HardSigmoid" ? 2
                                                                : 0)
    checkLength("activation_params", numbers.size(), needed);
  numbers.resize(2);
  if (name == "Clip")
    return x.clamp(numbers[0], numbers[1]);
  return Activation{name, numbers[0], numbers[1]}.apply(b, x);
}

static Value importNhwcConv(GraphBuilder &b, Node &node) {
  Value filter =
      expectRank(b, node.getInput(1), getRank(node.getInputOfRank(3)), "W");
  return toChannelsLast(b,
                        convolve(b, node, toChannelsFirst(b, node.getInput()),
                                 toChannelsFirst(b, filter), node.getInput(2)));
}

static Value importFusedGemm(GraphBuilder &b, Node &node) {
  Expr x(b, multiplyAndAdd(b, node));
  StringRef name = node.getString("activation");
  // ONNX Runtime has no defaults for those that an activation uses.
  auto get = [&](StringRef parameter, ArrayRef<StringRef> others) {
    return llvm::is_contained(others, name) ? 0 : node.getFloat(parameter);
  };
  double alpha = get("activation_alpha",
                     {"Relu", "Sigmoid", "Tanh", "Softplus", "Softsign"});
  if (name == "Selu")
    return x.lift(Activation{"Elu", alpha}.apply(b, x)) *
           node.getFloat("activation_gamma");
  bool hasBeta = llvm::is_contained(
      {"HardSigmoid", "ScaledTanh", "ParametricSoftplus"}, name);
  return Activation{name, alpha, hasBeta ? node.getFloat("activation_beta") : 0}
      .apply(b, x);
}

static Value importGemmFastGelu(GraphBuilder &b, Node &node) {
  Expr x(b, b.matmul(node.getInput(), expectRank(b, node.getInput(1), 2, "W")));
  return approximateGelu(b, node.getInput(2) ? x + node.getInput(2) : x);
}

static Value importBiasAdd(GraphBuilder &b, Node &node) {
  return Expr(b, node.getInput()) + node.getInput(1) + node.getInput(2);
}

static Value importBiasSplitGelu(GraphBuilder &b, Node &node) {
  Expr x = expectRank(b, node.getInput(), 3, "X") +
           expectRank(b, node.getInput(1), 1, "bias");
  Dim half = floorDiv(getShape(x)[2], 2);
  b.require(Relation::Eq, half * 2, getShape(x)[2],
            "the last axis must be even");
  return x.slice(2, 0, half) * x.slice(2, half, half).apply(Fn::Gelu);
}

/// Also SkipGroupNorm.
static Value importGroupNorm(GraphBuilder &b, Node &node) {
  bool isLast = node.getFlag("channels_last");
  Expr x = expectRank(b, node.getInput(), 4, "X");
  x = isLast ? x : x.lift(toChannelsLast(b, x));
  if (Value skip = node.getValue("skip")) {
    skip = getRank(skip) == 2 ? insertAxis(b, insertAxis(b, skip, 1), 1)
           : isLast ? skip
                    : toChannelsLast(b, expectRank(b, skip, 4, "skip"));
    x = x + b.broadcastTo(skip, getShape(x));
    if (Value bias = node.getValue("bias"))
      x = x + b.broadcastTo(bias, getShape(x));
    node.setOutput(1, isLast ? x : toChannelsFirst(b, x));
  }
  auto get = [&](StringRef name) {
    return b.convert(node.getValue(name), getElementType(x));
  };
  x = x.lift(normalizeGroups(b, toChannelsFirst(b, x), node.getInt("groups"),
                             node.getFloat("epsilon"), get("gamma"),
                             get("beta")));
  if (node.getInt("activation") != 0)
    x = x * x.apply(Fn::Sigmoid);
  return isLast ? toChannelsLast(b, x) : x;
}

ArrayRef<Rule> onnx_import::getFusionRules() {
  static constexpr Rule rules[] = {
      {"com.microsoft.BiasAdd", importBiasAdd},
      {"com.microsoft.BiasSplitGelu", importBiasSplitGelu},
      {"com.microsoft.FusedConv", importFusedConv},
      {"com.microsoft.FusedGemm", importFusedGemm},
      {"com.microsoft.GemmFastGelu", importGemmFastGelu},
      {"com.microsoft.GroupNorm", importGroupNorm},
      {"com.microsoft.NhwcConv", importNhwcConv},
      {"com.microsoft.SkipGroupNorm", importGroupNorm},
  };
  return rules;
}
