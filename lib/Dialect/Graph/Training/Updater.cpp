// The formulas of the optimisers.

#include "Updater.h"
#include "Functions.h"

using namespace dlc;
using namespace dlc::graph;

Updater::Updater(GraphBuilder &b, const AddUpdatesPassOptions &options,
                 Value rate)
    : b(b), options(options) {
  Value counter = getCounter(b, "step");
  Expr step = Expr(b, counter) + 1, size(b, rate);
  AssignOp::create(b, step, counter);
  auto getBias = [&](double beta) {
    if (options.optimizer == Optimizer::SGD)
      return size.lift(1);
    return 1 - size.lift(beta).apply(Fn::Pow, step.to(b.getF64Type()));
  };
  // As one tensor they are stored here, before any kernel that updates.
  for (Type type : {b.getF32Type(), b.getF64Type()})
    factors[type] =
        stack(b, {(size / getBias(options.beta1)).to(type),
                  (1 / getBias(options.beta2).apply(Fn::Sqrt)).to(type),
                  size.to(type)});
}

void Updater::clip(llvm::MutableArrayRef<Gradient> gradients) {
  if (options.clipNorm == 0)
    return;
  Expr total(b, b.scalar(b.getF64Type(), 0));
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
  auto get = [&](Factor factor) {
    return pick(b, factors.at(type), 0, factor);
  };
  auto getSlot = [&](StringRef kind) -> Value {
    VariableOp slot =
        getState(b, kind + "." + variable.getName(), variable.getType());
    slot.setOrderAttr(variable.getOrderAttr());
    return slot;
  };

  double decay = GroupSetting::find(options.groupDecays, variable.getName(),
                                    options.weightDecay);
  double rateFactor =
      GroupSetting::find(options.rateFactors, variable.getName(), 1);
  Expr stepSize = get(StepSize) * rateFactor;
  bool isDecoupled = options.optimizer == Optimizer::AdamW;
  if (decay != 0 && !isDecoupled)
    g = g + read(variable) * decay;

  if (options.optimizer == Optimizer::SGD) {
    if (options.momentum != 0) {
      Expr velocity = change(getSlot("momentum"), [&](const Expr &old) {
        return old * options.momentum + g;
      });
      g = options.isNesterov ? g + velocity * options.momentum : velocity;
    }
    change(variable, [&](const Expr &w) { return w - g * stepSize; });
    return;
  }

  Expr mean = change(getSlot("mean"), [&](const Expr &old) {
    return old + (g - old) * (1 - options.beta1);
  });
  Expr square = change(getSlot("square"), [&](const Expr &old) {
    return old * options.beta2 + g * g * (1 - options.beta2);
  });
  change(variable, [&](Expr w) {
    if (decay != 0 && isDecoupled)
      w = w * (1 - get(Rate) * (rateFactor * decay));
    Expr root = square.apply(Fn::Sqrt) * get(RootScale) + options.epsilon;
    return w - mean / root * stepSize;
  });
}
