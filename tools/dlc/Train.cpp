// The options of `--train`, and the command `dlc train`.

#include "Train.h"
#include "Refuse.h"
#include "llvm/Support/FileSystem.h"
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

void TrainingFlags::applyTo(CompileOptions &options) const {
  require(train,
          {&loss, &optimizer, &momentum, &nesterov, &beta1, &beta2, &epsilon,
           &weightDecay, &clipNorm, std::addressof(frozen),
           std::addressof(unfrozen), &gradients},
          "needs --train");
  if (!train)
    return;
  require(loss.getNumOccurrences(), &train, "needs a --loss");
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
  options.training = {loss,
                      {optimizer, momentum, nesterov, beta1, beta2, epsilon,
                       decaysByDefault ? 0.01 : weightDecay, clipNorm,
                       gradients}};
  options.frozen.assign(frozen.begin(), frozen.end());
  options.unfrozen.assign(unfrozen.begin(), unfrozen.end());
}

void dlc::tool::handOverTraining(char **argv) {
  SmallString<128> path(sys::fs::getMainExecutable(argv[0], nullptr));
  sys::path::remove_filename(path);
  sys::path::append(path, "dlc-train");
  execv(path.c_str(), argv + 1);
  refuse("dlc train needs the Python package; install it with pip, and use its "
         "dlc command");
}
