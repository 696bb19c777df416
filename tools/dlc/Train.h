// The options of `--train`, and the command `dlc train`.

#ifndef DLC_TOOLS_DLC_TRAIN_H
#define DLC_TOOLS_DLC_TRAIN_H

#include "dlc/Driver/Compiler.h"

namespace dlc::tool {

class TrainingFlags {
public:
  /// Takes what is not given from the model's `train` block, and refuses what
  /// makes no sense together. A failure has been reported.
  mlir::LogicalResult applyTo(CompileOptions &options);

  llvm::cl::OptionCategory category{"Training"};

private:
  template <typename T>
  using Flag = llvm::cl::opt<T>;
  using Help = llvm::cl::desc;
  llvm::cl::cat group{category};

  Flag<bool> train{"train", Help("Make a library that also trains"), group};
  Flag<Loss> loss{"loss", Help("What to minimise"), getLossValues(), group};
  Flag<Optimizer> optimizer{"optimizer", Help("How (default: adam)"),
                            getOptimizerValues(), group};
  Flag<double> momentum{"momentum", Help("For sgd (default: 0)"), group};
  Flag<bool> nesterov{"nesterov", Help("For sgd with momentum"), group};
  Flag<double> beta1{"beta1", Help("For adam (default: 0.9)"), group};
  Flag<double> beta2{"beta2", Help("For adam (default: 0.999)"), group};
  Flag<double> epsilon{"epsilon", Help("For adam (default: 1e-8)"), group};
  Flag<double> weightDecay{"weight-decay",
                           Help("Default: 0.01 for adamw, and else 0"), group};
  Flag<double> clipNorm{
      "clip-norm", Help("The largest norm of all gradients together"), group};
  Flag<bool> sparse{
      "sparse", Help("Update only the rows of a table that have a gradient"),
      group};
  Flag<int64_t> classAxis{
      "class-axis", Help("The axis of the logits of cross_entropy"), group};
  llvm::cl::list<double> classWeights{
      "class-weights", llvm::cl::value_desc("A,B,..."),
      llvm::cl::CommaSeparated, Help("For cross_entropy"), group};
  Flag<double> labelSmoothing{"label-smoothing",
                              Help("For cross_entropy (default: 0)"), group};
  Flag<bool> softLabels{
      "soft-labels",
      Help("The target of cross_entropy is a probability for each class"),
      group};
  llvm::cl::list<std::string> rateFactors{
      "lr-factor", llvm::cl::value_desc("PATTERN=N"),
      Help("Multiply the rate of the parameters with such names"), group};
  llvm::cl::list<std::string> groupDecays{
      "group-decay", llvm::cl::value_desc("PATTERN=N"),
      Help("The weight decay of the parameters with such names"), group};
  llvm::cl::list<std::string> frozen{
      "freeze", llvm::cl::value_desc("PATTERN"),
      Help("Do not train the parameters with such names"), group};
  llvm::cl::list<std::string> unfrozen{
      "unfreeze", llvm::cl::value_desc("PATTERN"),
      Help("Train these, though frozen or not plainly weights"), group};
  Flag<bool> gradients{
      "gradients",
      Help("Add the functions gradients, update and input_gradients"), group};
};

mlir::LogicalResult printTrainingSettings(llvm::StringRef model);

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_TRAIN_H
