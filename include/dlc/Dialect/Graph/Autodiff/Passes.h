// The passes for a model that takes gradients.

#ifndef DLC_DIALECT_GRAPH_AUTODIFF_PASSES_H
#define DLC_DIALECT_GRAPH_AUTODIFF_PASSES_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc::graph {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Dialect/Graph/Autodiff/Passes.h.inc"

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_AUTODIFF_PASSES_H
