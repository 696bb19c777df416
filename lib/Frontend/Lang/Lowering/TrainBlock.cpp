// Evaluates the settings of a `train` block.

#include "TrainBlock.h"
#include "llvm/ADT/StringSet.h"

using namespace dlc;
using namespace dlc::lang;

static constexpr StringRef knownSettings[] = {
    "batch_size", "epochs",   "loss",       "optimizer",
    "patience",   "schedule", "validation", "warmup"};

static double toFinite(Emitter &b, const Object &number) {
  if (!std::isfinite(b.toNumber(number)))
    b.refuse("a setting cannot be " + describe(number));
  return b.toNumber(number);
}

static OptimizerConfig readOptimizer(Emitter &b, const Object &value) {
  const Scope *optimizer = value.is<Scope *>() ? value.get<Scope *>() : nullptr;
  if (!optimizer || !parseOptimizer(optimizer->model) ||
      optimizer->parent != b.session.prelude)
    b.refuse("expected sgd(...), adam(...) or adamw(...), not " +
             describe(value));
  OptimizerConfig config{*parseOptimizer(optimizer->model)};
  for (const auto &[name, member] : optimizer->variables) {
    auto readNumber = [&](StringRef own, auto &setting) {
      if (name == own && !member.template is<None>())
        setting = toFinite(b, member);
    };
    readNumber("lr", config.learningRate);
    readNumber("momentum", config.momentum);
    readNumber("beta1", config.beta1);
    readNumber("beta2", config.beta2);
    readNumber("eps", config.epsilon);
    readNumber("weight_decay", config.weightDecay);
    readNumber("clip_norm", config.clipNorm);
    if (name == "nesterov" || name == "sparse")
      (name == "sparse" ? config.isSparse : config.isNesterov) =
          b.toFlag(member);
  }
  return config;
}

TrainBlock::TrainBlock(Interpreter &interpreter, const Train &train,
                       Scope *file, Scope *model) {
  Emitter &b = interpreter.b;
  llvm::StringSet<> seen;
  for (const Expression &setting : train.settings) {
    try {
      Emitter::At at(b, setting);
      StringRef name = setting.token;
      if (!llvm::is_contained(knownSettings, name))
        b.refuse("there is no setting '" + name + "'" +
                 (name == "lr"
                      ? "; give it to the optimizer, as in adam(lr=0.01)"
                      : suggest(name, knownSettings)));
      if (!seen.insert(name).second)
        b.refuse("'" + name + "' is given twice");

      const Expression &given = setting[0];
      Emitter::At atValue(b, given);
      if (name == "loss" && given.is(Expression::Kind::Name)) {
        if (llvm::is_contained(builtInLosses, given.token) &&
            !file->findOwn(given.token) && !model->findOwn(given.token)) {
          config.loss = parseLoss(given.token);
          continue;
        }
        SmallVector<StringRef> known(ArrayRef<StringRef>{builtInLosses});
        for (Scope *scope : {model, file})
          llvm::append_range(known, llvm::make_first_range(scope->variables));
        if (!model->findOwn(given.token) && !file->find(given.token))
          b.refuse("there is no loss '" + given.token + "'" +
                   suggest(given.token, known));
      }

      bool isMethod = name == "loss" && given.is(Expression::Kind::Name) &&
                      model->findOwn(given.token);
      Object value = interpreter.evaluateIn(isMethod ? model : file, given);
      if (name == "loss") {
        loss = b.expect<Callable>(value, "a function");
        lossPlace = given;
        config.loss = Loss::Output;
      } else if (name == "optimizer") {
        config.optimizer = readOptimizer(
            b,
            value.is<Callable>() ? interpreter.call(value, {}, given) : value);
      } else if (name == "schedule") {
        config.schedule = b.expect<StringRef>(value, "a name in quotes");
      } else if (name == "validation" || name == "warmup") {
        (name == "warmup" ? config.warmup : config.validation) =
            toFinite(b, value);
      } else {
        (name == "epochs"     ? config.epochs
         : name == "patience" ? config.patience
                              : config.batchSize) = b.toInteger(value);
      }
    } catch (const Abandoned &) {
      continue;
    }
  }
}
