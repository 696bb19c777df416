// The passes that turn a model into one that trains.

#ifndef DLC_DIALECT_GRAPH_TRAINING_PASSES_H
#define DLC_DIALECT_GRAPH_TRAINING_PASSES_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc::graph {

enum class Loss : uint8_t {
  MSE,
  CrossEntropy,
  BinaryCrossEntropy,
  BinaryCrossEntropyWithLogits,
  Output
};

inline llvm::cl::ValuesClass getLossValues() {
  return llvm::cl::values(
      clEnumValN(Loss::MSE, "mse", "Mean squared error"),
      clEnumValN(Loss::CrossEntropy, "cross_entropy", "Of logits and labels"),
      clEnumValN(Loss::BinaryCrossEntropy, "binary_cross_entropy",
                 "Of probabilities"),
      clEnumValN(Loss::BinaryCrossEntropyWithLogits,
                 "binary_cross_entropy_with_logits", "Of logits"),
      clEnumValN(Loss::Output, "output", "The model's own scalar output"));
}

/// Leaves the axis of a cross-entropy's classes to be found from the graph.
inline constexpr int64_t noClassAxis = INT64_MIN;

enum class Optimizer : uint8_t { SGD, Adam, AdamW };

inline llvm::cl::ValuesClass getOptimizerValues() {
  return llvm::cl::values(
      clEnumValN(Optimizer::SGD, "sgd", "Gradient descent, with any momentum"),
      clEnumValN(Optimizer::Adam, "adam", "Adam"),
      clEnumValN(Optimizer::AdamW, "adamw", "Adam with decoupled decay"));
}

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Dialect/Graph/Training/Passes.h.inc"

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_TRAINING_PASSES_H
