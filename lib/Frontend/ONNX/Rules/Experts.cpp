// The import rule for a mixture of experts. Each expert runs once, on just the
// tokens that chose it.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// For each token and expert, whether it is chosen, and its weight.
static std::pair<Expr, Expr> route(GraphBuilder &b, Node &node, Value logits) {
  ArrayRef<Dim> shape = getShape(logits);
  int64_t count = node.getInt("k");
  b.require(Relation::Le, 1, count, "'k' must be positive");
  b.require(Relation::Le, count, shape[1], "'k' exceeds the number of experts");
  Expr isChosen(b, b.scatter(fill(b, b.getI1Type(), 0, shape),
                             b.scalar(b.getI1Type(), 1),
                             {iotaAlong(b, shape, 0),
                              b.sort(logits, count, /*isDescending=*/true)},
                             0));
  if (node.getFlag("normalize_routing_weights"))
    logits = isChosen.select(logits, -HUGE_VAL);
  return {isChosen, {b, b.softmax(logits, 1)}};
}

/// Layer "fc1", "fc2" or "fc3" of an expert.
static Expr applyLayer(GraphBuilder &b, Node &node, const std::string &layer,
                       const Dim &expert, Value x) {
  std::string name = layer + "_experts_weights";
  Expr y(b, b.matmul(x, b.transpose(
                            pick(b, expectRank(b, node.getValue(name), 3, name),
                                 0, expert),
                            {1, 0})));
  name = layer + "_experts_bias";
  if (Value bias = node.getValue(name))
    y = y + pick(b, expectRank(b, bias, 2, name), 0, expert);
  return y;
}

static Expr applySwiGLU(Node &node, Expr gate, Expr linear) {
  if (node.has("swiglu_limit")) {
    double limit = node.getFloat("swiglu_limit");
    gate = gate.atMost(limit);
    linear = linear.clamp(-limit, limit);
  }
  return gate * (gate * node.getFloat("activation_alpha")).apply(Fn::Sigmoid) *
         (linear + node.getFloat("activation_beta"));
}

static Expr applyExpert(GraphBuilder &b, Node &node, const Dim &expert,
                        Value x) {
  StringRef activation = node.getChoice(
      "activation_type", {"relu", "gelu", "silu", "swiglu", "identity"});
  Expr hidden = applyLayer(b, node, "fc1", expert, x);
  Dim half = floorDiv(getShape(hidden)[1], 2);
  int64_t fusion = node.getInt("swiglu_fusion");
  if (activation == "swiglu" && fusion == 1) {
    hidden = applySwiGLU(node, {b, b.sliceAxis(hidden, 1, 0, half, 2)},
                         {b, b.sliceAxis(hidden, 1, 1, half, 2)});
  } else if (activation == "swiglu") {
    refuse("of SwiGLU, only the interleaved form is supported");
  } else {
    if (activation == "relu")
      hidden = hidden.atLeast(0);
    else if (activation == "gelu")
      hidden = {b, approximateGelu(b, hidden)};
    else if (activation == "silu")
      hidden = hidden * hidden.apply(Fn::Sigmoid);
    if (node.has("fc3_experts_weights"))
      hidden = hidden * applyLayer(b, node, "fc3", expert, x);
  }
  return applyLayer(b, node, "fc2", expert, hidden);
}

static Value importMoE(GraphBuilder &b, Node &node) {
  for (StringRef name : {"use_sparse_mixer", "swiglu_limit_after_activation"})
    if (node.getFlag(name))
      refuse("'" + name + "' is not supported");
  ArrayRef<Dim> shape = getShape(node.getInputOfRank(2));
  Dim tokens = product(shape.drop_back());
  Value x = b.reshape(node.getInput(), {tokens, shape.back()});
  Dim experts =
      getShape(expectRank(b, node.getInput(2), 3, "fc1_experts_weights"))
          .front();
  for (Value weights : node.getInputs().drop_front(2))
    if (weights && getRank(weights) > 0)
      b.require(Relation::Eq, getShape(weights).front(), experts,
                "the weights are for different numbers of experts");
  auto [isChosen, weights] = route(
      b, node,
      b.conform(node.getInput(1), {tokens, experts},
                "'router_probs' must have a score for each token and expert"));

  auto addExpert = [&](const Dim &expert, ValueRange sums) {
    Value rows = findNonZero(b, pick(b, isChosen, 1, expert)).front();
    Expr y = applyExpert(b, node, expert, b.gather(x, rows, 0)) *
             b.gather(weights.slice(1, expert, 1), rows, 0);
    return GraphBuilder::Values{
        b.scatter(sums.front(), y, rows, 0, Combiner::Sum)};
  };
  return b.reshape(
      b.loop(experts, fill(b, getElementType(x), 0, getShape(x)), addExpert)
          .front(),
      shape);
}

ArrayRef<Rule> onnx_import::getExpertRules() {
  static constexpr Rule rules[] = {
      {"com.microsoft.MoE", importMoE},
  };
  return rules;
}
