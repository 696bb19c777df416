// Checks gradients against finite differences.

#ifndef DLC_TEST_TOOLS_GRADIENTS_H
#define DLC_TEST_TOOLS_GRADIENTS_H

#include "dlc/Dialect/Graph/Evaluator/Tensor.h"

namespace dlc::test {

/// Makes a function give a weighted sum of its results, and then the gradient
/// of that for each argument that holds floats.
LogicalResult replaceByGradients(mlir::func::FuncOp function);

/// For such a function in `f64`, and what it gives for `arguments`.
LogicalResult
compareWithDifferences(mlir::func::FuncOp function,
                       llvm::MutableArrayRef<graph::Tensor> arguments,
                       ArrayRef<graph::Tensor> results);

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_GRADIENTS_H
