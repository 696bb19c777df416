// Runs the graph dialect as plainly as possible. This folds constants, and is
// the oracle for generated code: sums and scalar functions are computed in
// double precision, and rounded once.

#ifndef DLC_DIALECT_GRAPH_EVALUATOR_EVALUATOR_H
#define DLC_DIALECT_GRAPH_EVALUATOR_EVALUATOR_H

#include "dlc/Dialect/Graph/Evaluator/Tensor.h"

namespace dlc::graph {

/// The result of a primitive. What would fail a call, such as an index out of
/// range, is reported at the operation. A constant gives a view.
FailureOr<Tensor> evaluate(Operation *op, ArrayRef<const Tensor *> operands,
                           const llvm::StringMap<int64_t> &symbols = {});

/// The results of a model, with its symbols bound by the arguments' shapes.
FailureOr<std::vector<Tensor>> evaluate(mlir::func::FuncOp function,
                                        ArrayRef<Tensor> arguments);

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_EVALUATOR_EVALUATOR_H
