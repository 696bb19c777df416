// How a model is trained. The defaults of all front ends are these.

#ifndef DLC_SUPPORT_TRAININGCONFIG_H
#define DLC_SUPPORT_TRAININGCONFIG_H

#include "dlc/Support/LLVM.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/JSON.h"

namespace dlc {

enum class Loss : uint8_t {
  MSE,
  CrossEntropy,
  BinaryCrossEntropy,
  BinaryCrossEntropyWithLogits,
  Output
};

llvm::cl::ValuesClass getLossValues();

/// Leaves the axis of a cross-entropy's classes to be found from the graph.
inline constexpr int64_t noClassAxis = INT64_MIN;

enum class Optimizer : uint8_t { SGD, Adam, AdamW };

llvm::cl::ValuesClass getOptimizerValues();

std::optional<Loss> parseLoss(StringRef name);
std::optional<Optimizer> parseOptimizer(StringRef name);

/// "PATTERN=NUMBER", for the parameters whose names match.
struct GroupSetting {
  /// The number must be finite, and not negative.
  static std::optional<GroupSetting> parse(StringRef text);
  /// That of the last of `texts` that matches.
  static double find(ArrayRef<std::string> texts, StringRef name,
                     double fallback);
  bool matches(StringRef name) const;

  StringRef pattern;
  double number;
};

/// With PyTorch's meanings.
struct OptimizerConfig {
  double getWeightDecay() const {
    return weightDecay.value_or(kind == Optimizer::AdamW ? 0.01 : 0);
  }

  Optimizer kind = Optimizer::Adam;
  /// An argument of each step. All the others are compiled in.
  double learningRate = 1e-3;
  double momentum = 0;
  bool isNesterov = false;
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  std::optional<double> weightDecay;
  /// The largest norm of all gradients together.
  std::optional<double> clipNorm;
  /// Leaves the rows of a table that have no gradient alone.
  bool isSparse = false;
  /// For some parameters, a factor of the rate and another decay. See
  /// `GroupSetting`.
  std::vector<std::string> rateFactors, groupDecays;
};

struct TrainingConfig {
  /// Names the first setting that is out of its range.
  llvm::Error verify() const;

  std::optional<Loss> loss;
  int64_t classAxis = noClassAxis;
  /// For a cross-entropy. Soft labels are a probability for each class.
  std::vector<double> classWeights;
  double labelSmoothing = 0;
  bool hasSoftLabels = false;
  std::optional<OptimizerConfig> optimizer;
  /// Adds the functions that give gradients, and that apply them.
  bool withGradients = false;

  /// These are for whoever runs the epochs, and change no library.
  std::optional<int64_t> epochs, batchSize, patience;
  std::optional<double> validation, warmup;
  std::optional<std::string> schedule;
};

/// What is set, by the names of Python's arguments.
llvm::json::Value toJSON(const TrainingConfig &config);

} // namespace dlc

#endif // DLC_SUPPORT_TRAININGCONFIG_H
