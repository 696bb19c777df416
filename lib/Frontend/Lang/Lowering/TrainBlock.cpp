// Evaluates the settings of a `train` block.

#include "TrainBlock.h"

#include <charconv>

using namespace dlc;
using namespace dlc::lang;

static constexpr StringRef wholeSettings[] = {"batch_size", "epochs",
                                              "patience"};
static constexpr StringRef knownSettings[] = {
    "batch_size", "epochs",   "loss",       "optimizer",
    "patience",   "schedule", "validation", "warmup"};

static std::string getFlagName(StringRef name) {
  std::string flag = name == "eps" ? "epsilon" : name.str();
  llvm::replace(flag, '_', '-');
  return flag;
}

static std::string spellNumber(Emitter &b, const Object &number) {
  if (number.is<Dim>())
    return std::to_string(b.toInteger(number));
  if (!std::isfinite(b.toNumber(number)))
    b.refuse("a setting cannot be " + describe(number));
  std::array<char, 32> text{};
  std::to_chars(text.begin(), text.end() - 1, b.toNumber(number));
  return text.data();
}

static void addOptimizer(Emitter &b, const Object &value,
                         TrainingSettings &settings) {
  const Scope *optimizer = value.is<Scope *>() ? value.get<Scope *>() : nullptr;
  if (!optimizer ||
      !llvm::is_contained({"sgd", "adam", "adamw"}, optimizer->model) ||
      optimizer->parent != b.session.prelude)
    b.refuse("expected sgd(...), adam(...) or adamw(...), not " +
             describe(value));
  settings["optimizer"] = optimizer->model;
  for (const auto &[name, member] : optimizer->variables) {
    if (member.is<Truth>() && b.toFlag(member))
      settings[getFlagName(name)] = "true";
    else if (!member.is<Truth, None>() && name != "self")
      settings[getFlagName(name)] = spellNumber(b, member);
  }
}

TrainBlock::TrainBlock(Interpreter &interpreter, const Train &train,
                       Scope *file, Scope *model) {
  Emitter &b = interpreter.b;
  for (const Expression &setting : train.settings) {
    try {
      Emitter::At at(b, setting);
      StringRef name = setting.token;
      if (!llvm::is_contained(knownSettings, name))
        b.refuse("there is no setting '" + name + "'" +
                 (name == "lr"
                      ? "; give it to the optimizer, as in adam(lr=0.01)"
                      : suggest(name, knownSettings)));
      if (settings.contains(getFlagName(name)))
        b.refuse("'" + name + "' is given twice");

      const Expression &given = setting[0];
      Emitter::At atValue(b, given);
      if (name == "loss" && given.is(Expression::Kind::Name)) {
        if (llvm::is_contained(builtInLosses, given.token) &&
            !file->findOwn(given.token) && !model->findOwn(given.token)) {
          settings["loss"] = given.token;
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
        settings["loss"] = "output";
      } else if (name == "optimizer") {
        addOptimizer(b,
                     value.is<Callable>() ? interpreter.call(value, {}, given)
                                          : value,
                     settings);
      } else if (name == "schedule") {
        settings["schedule"] = b.expect<StringRef>(value, "a name in quotes");
      } else {
        settings[getFlagName(name)] = llvm::is_contained(wholeSettings, name)
                                          ? std::to_string(b.toInteger(value))
                                          : spellNumber(b, value);
      }
    } catch (const Abandoned &) {
      continue;
    }
  }
}
