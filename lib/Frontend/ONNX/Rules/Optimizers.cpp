// Import rules for the operators that take one step of an optimiser.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {
/// What an optimiser knows of one tensor. The gradient includes the L2 penalty.
struct Step {
  Expr rate, count, weights, gradient;
  SmallVector<Expr, 2> state;
};
} // namespace

/// After the rate and the count of steps come all weights, all gradients, and
/// so on for each of `states`. `update` gives the new weights and states.
static Value updateEach(GraphBuilder &b, Node &node, size_t states,
                        function_ref<SmallVector<Value>(const Step &)> update) {
  ArrayRef<Value> inputs = node.getInputs().drop_front(2);
  size_t tensors = node.getNumOutputs() / (1 + states);
  if (node.getNumOutputs() != tensors * (1 + states) ||
      inputs.size() != tensors * (2 + states))
    refuse(llvm::formatv("each tensor needs {0} inputs and {1} outputs",
                         2 + states, 1 + states));
  Value first;
  for (size_t tensor : llvm::seq(tensors)) {
    Expr x(b, inputs[tensor]);
    auto get = [&](size_t kind) {
      return Expr(b, inputs[kind * tensors + tensor]).to(getElementType(x));
    };
    Step step{Expr(b, node.getScalar("R")).to(getElementType(x)),
              Expr(b, node.getScalar("T")).to(getElementType(x)), x,
              x * node.getFloat("norm_coefficient") + get(1)};
    for (size_t state : llvm::seq(states))
      step.state.push_back(get(2 + state));
    for (auto [kind, result] : llvm::enumerate(update(step))) {
      node.setOutput(kind * tensors + tensor, result);
      first = first ? first : result;
    }
  }
  return first;
}

static Value importAdagrad(GraphBuilder &b, Node &node) {
  return updateEach(b, node, 1, [&](const Step &s) -> SmallVector<Value> {
    Expr rate = s.rate / (s.count * node.getFloat("decay_factor") + 1);
    Expr squares = s.state[0] + s.gradient * s.gradient;
    Expr root = squares.apply(Fn::Sqrt) + node.getFloat("epsilon");
    return {s.weights - rate * s.gradient / root, squares};
  });
}

static Value importAdam(GraphBuilder &b, Node &node) {
  double alpha = node.getFloat("alpha"), beta = node.getFloat("beta");
  return updateEach(b, node, 2, [&](const Step &s) -> SmallVector<Value> {
    Expr mean = s.state[0] * alpha + s.gradient * (1 - alpha);
    Expr squares = s.state[1] * beta + s.gradient * s.gradient * (1 - beta);
    Expr count = s.count.to(b.getF64Type());
    auto findBias = [&](double decay) {
      return (1 - count.lift(decay).apply(Fn::Pow, count))
          .to(getElementType(mean));
    };
    Expr rate = (count > 0).select(
        s.rate * findBias(beta).apply(Fn::Sqrt) / findBias(alpha), s.rate);
    Expr root = squares.apply(Fn::Sqrt) + node.getFloat("epsilon");
    return {(s.weights - rate * mean / root) *
                (1 - node.getFloat("norm_coefficient_post")),
            mean, squares};
  });
}

static Value importMomentum(GraphBuilder &b, Node &node) {
  bool isNesterov =
      node.getChoice("mode", {"standard", "nesterov"}) == "nesterov";
  double alpha = node.getFloat("alpha");
  return updateEach(b, node, 1, [&](const Step &s) -> SmallVector<Value> {
    Expr beta = (s.count > 0).select(s.rate.lift(node.getFloat("beta")), 1);
    Expr velocity = s.state[0] * alpha + s.gradient * beta;
    Expr direction = isNesterov ? s.gradient + velocity * alpha : velocity;
    return {s.weights - s.rate * direction, velocity};
  });
}

ArrayRef<Rule> onnx_import::getOptimizerRules() {
  static constexpr Rule rules[] = {
      {"ai.onnx.preview.training.Adagrad", importAdagrad},
      {"ai.onnx.preview.training.Adam", importAdam},
      {"ai.onnx.preview.training.Momentum", importMomentum},
  };
  return rules;
}
