// The passes that turn a model into one that trains.

#ifndef DLC_DIALECT_GRAPH_TRAINING_PASSES_TD
#define DLC_DIALECT_GRAPH_TRAINING_PASSES_TD

include "mlir/Pass/PassBase.td"

def AddLossPass : Pass<"graph-add-loss", "::mlir::ModuleOp"> {
  let summary = "Make the functions that compute a model's loss";
  let description = [{
    Copies the first function to `@evaluate`, which also gives the loss, and to
    `@step`, which gives nothing else; a front end may bring its own two. Only `@step` is in training form, assigns to
    variables, and draws its random numbers from the seed and the count of steps.

    The classes of a cross-entropy lie along the axis of a final softmax, which is
    looked through. Without one they lie along the second axis or the last, and
    the pass fails if a target of one shape would fit both.

    If a model's own loss is a mean, `@dlc_divisor` gives what it divides by. The
    trainer weights the parts of a batch with that.
  }];
  let options = [
    Option<"loss", "loss", "Loss", "Loss::MSE", "The loss", "getLossValues()">,
    Option<"classAxis", "class-axis", "int64_t", "noClassAxis",
           "The axis of the logits of a cross-entropy">,
    Option<"withGradients", "gradients", "bool", "false",
           "Also make `@input_gradients`">,
    ListOption<"classWeights", "class-weights", "double", "For a cross-entropy">,
    Option<"labelSmoothing", "label-smoothing", "double", "0", "For a cross-entropy">,
    Option<"hasSoftLabels", "soft-labels", "bool", "false",
           "The target of a cross-entropy is a probability for each class">
  ];
}

def AddUpdatesPass : Pass<"graph-add-updates", "::mlir::ModuleOp"> {
  let summary = "Make `@step` differentiate its loss and update the variables";
  let description = [{
    The formulas are PyTorch's, and the learning rate is a new last argument.
    The call fails before anything is assigned if the loss or an update would not
    be finite. A gradient that is a product, and larger than its operands, is
    bounded by those and computed only after the check, fused with its update.

    A large table that is only gathered from is updated just in the rows that
    have a gradient, if that gives the same result: with plain SGD. With
    `sparse`, every such table is, and its other rows do not move.
  }];
  let options = [
    Option<"optimizer", "optimizer", "Optimizer", "OptimizerConfig().kind",
           "The optimiser", "getOptimizerValues()">,
    Option<"momentum", "momentum", "double", "0", "For SGD">,
    Option<"isNesterov", "nesterov", "bool", "false", "For SGD">,
    Option<"beta1", "beta1", "double", "OptimizerConfig().beta1", "For Adam">,
    Option<"beta2", "beta2", "double", "OptimizerConfig().beta2", "For Adam">,
    Option<"epsilon", "epsilon", "double", "OptimizerConfig().epsilon", "For Adam">,
    Option<"weightDecay", "weight-decay", "double", "0", "The decay">,
    Option<"clipNorm", "clip-norm", "double", "0",
           "The largest norm of all gradients together, or 0 for any">,
    Option<"isSparse", "sparse", "bool", "false",
           "Leave the rows of a table that have no gradient alone">,
    Option<"withGradients", "gradients", "bool", "false",
           "Also make the step's two parts, `@gradients` and `@update`">,
    ListOption<"rateFactors", "lr-factors", "std::string",
               "PATTERN=NUMBER: factors of the rate, by the variables' names">,
    ListOption<"groupDecays", "group-decays", "std::string",
               "PATTERN=NUMBER: other decays, by the variables' names">
  ];
}

#endif // DLC_DIALECT_GRAPH_TRAINING_PASSES_TD
