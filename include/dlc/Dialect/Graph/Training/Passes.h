// The passes that turn a model into one that trains.

#ifndef DLC_DIALECT_GRAPH_TRAINING_PASSES_H
#define DLC_DIALECT_GRAPH_TRAINING_PASSES_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Support/TrainingConfig.h"
#include "mlir/Pass/Pass.h"

namespace dlc::graph {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Dialect/Graph/Training/Passes.h.inc"

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_TRAINING_PASSES_H
