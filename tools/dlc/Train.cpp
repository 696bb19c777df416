// The options of `--train`.

#include "Train.h"
#include "Refuse.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

static void require(bool holds, ArrayRef<const cl::Option *> options,
                    StringRef need) {
  for (const cl::Option *option : options)
    if (!holds && option->getNumOccurrences())
      refuse("--" + option->ArgStr + " " + need);
}

static FailureOr<TrainingConfig> readConfig(StringRef model) {
  mlir::MLIRContext context;
  return isLanguageFile(model) ? readTrainBlock(model, context)
                               : TrainingConfig();
}

mlir::LogicalResult dlc::tool::printTrainingSettings(StringRef model) {
  FailureOr<TrainingConfig> config = readConfig(model);
  if (succeeded(config))
    outs() << toJSON(*config) << '\n';
  return config;
}

mlir::LogicalResult TrainingFlags::applyTo(CompileOptions &options) {
  require(train,
          {&loss, &optimizer, &momentum, &nesterov, &beta1, &beta2, &epsilon,
           &weightDecay, &clipNorm, std::addressof(frozen),
           std::addressof(unfrozen), &gradients, &sparse, &classAxis,
           std::addressof(classWeights), &labelSmoothing, &softLabels,
           std::addressof(rateFactors), std::addressof(groupDecays)},
          "needs --train");
  if (!train)
    return mlir::success();
  FailureOr<TrainingConfig> config = readConfig(options.model);
  if (failed(config))
    return mlir::failure();
  // The block's settings are those of its own optimiser.
  if (optimizer.getNumOccurrences() || !config->optimizer)
    config->optimizer.emplace();
  auto take = [](const auto &flag, auto &setting) {
    if (flag.getNumOccurrences())
      setting = flag.getValue();
  };
  OptimizerConfig &own = *config->optimizer;
  take(loss, config->loss);
  take(classAxis, config->classAxis);
  take(gradients, config->withGradients);
  take(optimizer, own.kind);
  take(momentum, own.momentum);
  take(nesterov, own.isNesterov);
  take(beta1, own.beta1);
  take(beta2, own.beta2);
  take(epsilon, own.epsilon);
  take(weightDecay, own.weightDecay);
  take(clipNorm, own.clipNorm);
  take(sparse, own.isSparse);
  take(labelSmoothing, config->labelSmoothing);
  take(softLabels, config->hasSoftLabels);
  config->classWeights = classWeights;
  own.rateFactors = rateFactors;
  own.groupDecays = groupDecays;

  require(
      config->loss == Loss::CrossEntropy,
      {&classAxis, std::addressof(classWeights), &labelSmoothing, &softLabels},
      "is for --loss cross_entropy");
  bool isSGD = own.kind == Optimizer::SGD;
  require(isSGD, {&momentum, &nesterov}, "is for --optimizer sgd");
  require(!isSGD, {&beta1, &beta2, &epsilon},
          "is for --optimizer adam or adamw");
  options.training = *config;
  options.import.frozen.assign(frozen.begin(), frozen.end());
  options.import.unfrozen.assign(unfrozen.begin(), unfrozen.end());
  return mlir::success();
}
