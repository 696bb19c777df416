// Makes up valid graphs, to find what hand-written tests do not.

#ifndef DLC_TEST_TOOLS_RANDOMGRAPH_H
#define DLC_TEST_TOOLS_RANDOMGRAPH_H

#include "Random.h"
#include "mlir/IR/BuiltinOps.h"

namespace dlc::test {

/// Adds a function with the attributes that dlc-check reads. Its named sizes
/// are `m` and `n`.
void addRandomGraph(mlir::ModuleOp module, uint64_t seed);

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_RANDOMGRAPH_H
