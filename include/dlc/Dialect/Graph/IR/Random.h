// Draws random numbers. Each is a hash of its stream, the call, the steps of
// the enclosing loops and its own position, so no state is kept, and threads do
// not change the result.

#ifndef DLC_DIALECT_GRAPH_IR_RANDOM_H
#define DLC_DIALECT_GRAPH_IR_RANDOM_H

#include "dlc/Dialect/Graph/IR/Expr.h"

namespace dlc::graph {

/// Uniform in [0, 1), as `f32` or `f64`. `stream` is an `i64` scalar.
Expr drawUniform(GraphBuilder &b, Value stream, Type type, ArrayRef<Dim> shape);

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_IR_RANDOM_H
