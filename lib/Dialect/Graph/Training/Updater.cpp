// The formulas of the optimisers.

#include "Updater.h"
#include "Functions.h"

using namespace dlc;
using namespace dlc::graph;

Updater::Updater(GraphBuilder &b, const AddUpdatesPassOptions &options,
                 Value rate)
    : b(b), options(options), rate(b, rate) {
  Value counter = getCounter(b, "step");
  Expr step = Expr(b, counter) + 1;
  AssignOp::create(b, step, counter);
  if (options.optimizer == Optimizer::SGD)
    return;
  auto getBias = [&](double beta) {
    return 1 - this->rate.lift(beta).apply(Fn::Pow, step.to(b.getF64Type()));
  };
  // As one tensor they are stored, and no kernel takes the powers again.
  corrections = stack(b, {this->rate / getBias(options.beta1),
                          1 / getBias(options.beta2).apply(Fn::Sqrt)});
}

void Updater::clip(llvm::MutableArrayRef<Gradient> gradients) {
  if (options.clipNorm == 0)
    return;
  Expr total = rate.lift(0);
  for (const Gradient &gradient : gradients) {
    Expr g(b, gradient.values);
    total =
        total + (g * g).sum(getAxesFrom(0, g)).reshape({}).to(b.getF64Type());
  }
  Expr scale = (options.clipNorm / (total.apply(Fn::Sqrt) + 1e-6)).atMost(1);
  for (Gradient &gradient : gradients)
    gradient.values =
        scale.to(getElementType(gradient.values)) * gradient.values;
}

void Updater::update(const Gradient &gradient) {
  VariableOp variable = gradient.variable;
  Type type = getElementType(variable);
  Expr g(b, gradient.values);
  std::optional<Expr> isTouched;
  if (gradient.isLazy)
    isTouched =
        (~g.equals(0)).to(type).reduce(Combiner::Max, getAxesFrom(1, g)) > 0;

  auto read = [&](Value whole) {
    return Expr(b, gradient.rows ? b.gather(whole, gradient.rows, 0) : whole);
  };
  auto change = [&](Value whole, function_ref<Expr(const Expr &)> formula) {
    Expr old = read(whole), next = formula(old);
    Value stored = isTouched ? isTouched->select(next, old) : next;
    AssignOp::create(
        b, gradient.rows ? b.scatter(whole, stored, gradient.rows, 0) : stored,
        whole);
    return next;
  };
  auto getSlot = [&](StringRef kind) -> Value {
    VariableOp slot =
        getState(b, kind + "." + variable.getName(), variable.getType());
    slot.setOrderAttr(variable.getOrderAttr());
    return slot;
  };

  bool isDecoupled = options.optimizer == Optimizer::AdamW;
  if (options.weightDecay != 0 && !isDecoupled)
    g = g + read(variable) * options.weightDecay;

  if (options.optimizer == Optimizer::SGD) {
    if (options.momentum != 0) {
      Expr velocity = change(getSlot("momentum"), [&](const Expr &old) {
        return old * options.momentum + g;
      });
      g = options.isNesterov ? g + velocity * options.momentum : velocity;
    }
    change(variable, [&](const Expr &w) { return w - g * rate.to(type); });
    return;
  }

  Expr mean = change(getSlot("mean"), [&](const Expr &old) {
    return old + (g - old) * (1 - options.beta1);
  });
  Expr square = change(getSlot("square"), [&](const Expr &old) {
    return old * options.beta2 + g * g * (1 - options.beta2);
  });
  change(variable, [&](Expr w) {
    if (options.weightDecay != 0 && isDecoupled)
      w = w * (1 - rate * options.weightDecay).to(type);
    Expr scales = Expr(b, corrections).to(type);
    Expr root =
        square.apply(Fn::Sqrt) * pick(b, scales, 0, 1) + options.epsilon;
    return w - mean / root * pick(b, scales, 0, 0);
  });
}
