// How a model is trained: the names and the ranges of the settings.

#include "dlc/Support/TrainingConfig.h"
#include "llvm/Support/GlobPattern.h"

using namespace dlc;

/// These two are in the order of their enumerations.
static const std::initializer_list<llvm::cl::OptionEnumValue> losses = {
    clEnumValN(Loss::MSE, "mse", "Mean squared error"),
    clEnumValN(Loss::CrossEntropy, "cross_entropy", "Of logits and labels"),
    clEnumValN(Loss::BinaryCrossEntropy, "binary_cross_entropy",
               "Of probabilities"),
    clEnumValN(Loss::BinaryCrossEntropyWithLogits,
               "binary_cross_entropy_with_logits", "Of logits"),
    clEnumValN(Loss::Output, "output", "The model's own scalar output")};
static const std::initializer_list<llvm::cl::OptionEnumValue> optimizers = {
    clEnumValN(Optimizer::SGD, "sgd", "Gradient descent, with any momentum"),
    clEnumValN(Optimizer::Adam, "adam", "Adam"),
    clEnumValN(Optimizer::AdamW, "adamw", "Adam with decoupled decay")};

llvm::cl::ValuesClass dlc::getLossValues() { return losses; }
llvm::cl::ValuesClass dlc::getOptimizerValues() { return optimizers; }

template <typename Enum>
static std::optional<Enum> parse(ArrayRef<llvm::cl::OptionEnumValue> values,
                                 StringRef name) {
  for (const llvm::cl::OptionEnumValue &value : values)
    if (value.Name == name)
      return static_cast<Enum>(value.Value);
  return std::nullopt;
}

std::optional<Loss> dlc::parseLoss(StringRef name) {
  return parse<Loss>(losses, name);
}

std::optional<Optimizer> dlc::parseOptimizer(StringRef name) {
  return parse<Optimizer>(optimizers, name);
}

std::optional<GroupSetting> GroupSetting::parse(StringRef text) {
  auto [pattern, digits] = text.rsplit('=');
  double number = 0;
  if (digits.getAsDouble(number) || number < 0 || !std::isfinite(number))
    return std::nullopt;
  return GroupSetting{pattern, number};
}

bool GroupSetting::matches(StringRef name) const {
  auto glob = llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
  return name == pattern || (glob && glob->match(name));
}

double GroupSetting::find(ArrayRef<std::string> texts, StringRef name,
                          double fallback) {
  for (StringRef text : llvm::reverse(texts))
    if (std::optional<GroupSetting> setting = parse(text);
        setting && setting->matches(name))
      return setting->number;
  return fallback;
}

llvm::Error TrainingConfig::verify() const {
  if (!loss)
    return llvm::createStringError("--train needs a --loss");
  OptimizerConfig own = optimizer.value_or(OptimizerConfig());
  if (own.isNesterov && own.momentum <= 0)
    return llvm::createStringError("--nesterov needs a --momentum");
  for (auto [name, share] : {std::pair("momentum", own.momentum),
                             {"beta1", own.beta1},
                             {"beta2", own.beta2}})
    if (!(share >= 0 && share < 1))
      return llvm::createStringError("--%s must be at least 0, and less than 1",
                                     name);
  for (auto [name, amount] : {std::pair("epsilon", own.epsilon),
                              {"clip-norm", own.clipNorm.value_or(1)}})
    if (amount <= 0 || !std::isfinite(amount))
      return llvm::createStringError("--%s must be positive", name);
  if (own.getWeightDecay() < 0 || !std::isfinite(own.getWeightDecay()))
    return llvm::createStringError("--weight-decay cannot be negative");
  for (const std::string &text :
       llvm::concat<std::string>(own.rateFactors, own.groupDecays))
    if (!GroupSetting::parse(text))
      return llvm::createStringError(
          "'%s' must look like PATTERN=NUMBER, with no negative number",
          text.c_str());
  if (!(labelSmoothing >= 0 && labelSmoothing <= 1))
    return llvm::createStringError("--label-smoothing must be from 0 to 1");
  if (llvm::any_of(classWeights, [](double weight) {
        return weight < 0 || !std::isfinite(weight);
      }))
    return llvm::createStringError("--class-weights cannot be negative");
  return llvm::Error::success();
}

llvm::json::Value dlc::toJSON(const TrainingConfig &config) {
  llvm::json::Object json;
  auto add = [&](const char *name, auto value) {
    if (llvm::json::Value given(std::move(value)); !given.getAsNull())
      json[name] = std::move(given);
  };
  if (config.loss)
    add("loss", ArrayRef(losses)[static_cast<size_t>(*config.loss)].Name);
  if (const std::optional<OptimizerConfig> &own = config.optimizer) {
    add("optimizer", ArrayRef(optimizers)[static_cast<size_t>(own->kind)].Name);
    add("lr", own->learningRate);
    add("weight_decay", own->getWeightDecay());
    add("clip_norm", own->clipNorm);
    add("sparse", own->isSparse);
    if (own->kind == Optimizer::SGD) {
      add("momentum", own->momentum);
      add("nesterov", own->isNesterov);
    } else {
      add("betas", llvm::json::Array{own->beta1, own->beta2});
      add("eps", own->epsilon);
    }
  }
  add("epochs", config.epochs);
  add("batch_size", config.batchSize);
  add("patience", config.patience);
  add("validation", config.validation);
  add("warmup", config.warmup);
  add("schedule", config.schedule);
  return json;
}
