// What the passes that make the functions of a training library share.

#ifndef DLC_LIB_DIALECT_GRAPH_TRAINING_FUNCTIONS_H
#define DLC_LIB_DIALECT_GRAPH_TRAINING_FUNCTIONS_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"

namespace dlc::graph {

/// A copy of a function at the end of its module.
mlir::func::FuncOp copyFunction(mlir::func::FuncOp function, StringRef name);

Value addInput(mlir::func::FuncOp function, Type type, StringRef name);

struct Output {
  std::string name;
  Value value;
};
/// Keeps the first `kept` outputs, and puts `outputs` after them.
void setOutputs(mlir::func::FuncOp function, ArrayRef<Output> outputs,
                unsigned kept = 0);

/// One of the trainer's own variables, which start at zero.
VariableOp getState(GraphBuilder &b, const Twine &name, TensorType type);
inline VariableOp getCounter(GraphBuilder &b, StringRef name) {
  return getState(b, name, TensorType::get({}, b.getI64Type()));
}

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_TRAINING_FUNCTIONS_H
