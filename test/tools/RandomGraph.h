// Makes up valid graphs, to find what hand-written tests do not.

#ifndef DLC_TEST_TOOLS_RANDOMGRAPH_H
#define DLC_TEST_TOOLS_RANDOMGRAPH_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dlc::test {

/// Adds a function with the attributes that dlc-check reads. Its named sizes
/// are `m` and `n`. A smooth one is small, in `f64`, and has no kinks, so that
/// finite differences give its gradients.
mlir::func::FuncOp addRandomGraph(mlir::ModuleOp module, uint64_t seed,
                                  bool isSmooth);

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_RANDOMGRAPH_H
