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

mlir::LogicalResult TrainingFlags::addDefaults(StringRef model) {
  mlir::MLIRContext context;
  auto settings = readTrainingSettings(model, context);
  if (failed(settings))
    return mlir::failure();
  SmallVector<cl::Option *> flags = {&loss};
  // The block's other settings are those of its own optimiser.
  if (!optimizer.getNumOccurrences())
    flags.append({&optimizer, &momentum, &nesterov, &beta1, &beta2, &epsilon,
                  &weightDecay, &clipNorm, &sparse});
  for (cl::Option *flag : flags)
    if (auto found = settings->find(flag->ArgStr.str());
        found != settings->end() && !flag->getNumOccurrences())
      flag->addOccurrence(0, flag->ArgStr, found->second);
  return mlir::success();
}

mlir::LogicalResult dlc::tool::printTrainingSettings(StringRef model) {
  mlir::MLIRContext context;
  auto settings = readTrainingSettings(model, context);
  if (failed(settings))
    return mlir::failure();
  json::OStream json(outs());
  json.object([&] {
    for (const auto &[name, value] : *settings)
      json.attribute(name, value);
  });
  outs() << '\n';
  return mlir::success();
}

mlir::LogicalResult TrainingFlags::applyTo(CompileOptions &options) {
  require(train,
          {&loss, &optimizer, &momentum, &nesterov, &beta1, &beta2, &epsilon,
           &weightDecay, &clipNorm, std::addressof(frozen),
           std::addressof(unfrozen), &gradients, &sparse, &classAxis},
          "needs --train");
  if (!train)
    return mlir::success();
  if (isLanguageFile(options.model) && failed(addDefaults(options.model)))
    return mlir::failure();
  require(loss.getNumOccurrences(), &train, "needs a --loss");
  require(loss == graph::Loss::CrossEntropy, &classAxis,
          "is for --loss cross_entropy");
  bool isSGD = optimizer == graph::Optimizer::SGD;
  require(isSGD, {&momentum, &nesterov}, "is for --optimizer sgd");
  require(!isSGD, {&beta1, &beta2, &epsilon},
          "is for --optimizer adam or adamw");
  require(momentum > 0, &nesterov, "needs a --momentum");
  for (const Flag<double> *share : {&momentum, &beta1, &beta2})
    require(*share >= 0 && *share < 1, share,
            "must be at least 0, and less than 1");
  for (const Flag<double> *amount : {&epsilon, &clipNorm})
    require(*amount > 0 && std::isfinite(*amount), amount, "must be positive");
  require(weightDecay >= 0 && std::isfinite(weightDecay), &weightDecay,
          "cannot be negative");

  bool decaysByDefault =
      optimizer == graph::Optimizer::AdamW && !weightDecay.getNumOccurrences();
  options.training = {
      {loss, classAxis.getNumOccurrences() ? classAxis : graph::noClassAxis,
       gradients},
      {optimizer, momentum, nesterov, beta1, beta2, epsilon,
       decaysByDefault ? 0.01 : weightDecay, clipNorm, sparse, gradients}};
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
