// Finds how much rounding can change a graph's results, from the graph alone.

#ifndef DLC_TEST_TOOLS_ROUNDING_H
#define DLC_TEST_TOOLS_ROUNDING_H

#include "dlc/Dialect/Graph/Evaluator/Tensor.h"

namespace dlc::test {

/// How far a result moves, at most, when the evaluator runs with the operands
/// of all that rounds off by up to two units in the last place.
double measureRounding(mlir::func::FuncOp function,
                       ArrayRef<graph::Tensor> arguments, size_t result,
                       const graph::Tensor &exact);

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_ROUNDING_H
