// The options of `--train`, and the command `dlc train`.

#include "Train.h"
#include "Refuse.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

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
           std::addressof(unfrozen), &gradients, &sparse, &classAxis},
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

  require(config->loss == Loss::CrossEntropy, &classAxis,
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

void dlc::tool::handOverTraining(char **argv) {
  SmallString<128> path(sys::fs::getMainExecutable(argv[0], nullptr));
  sys::path::remove_filename(path);
  sys::path::append(path, "dlc-train");
  execv(path.c_str(), argv + 1);
  refuse("dlc train needs the Python package; install it with pip, and use its "
         "dlc command");
}
