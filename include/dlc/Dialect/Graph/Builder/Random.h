// Draws random numbers. Each is a hash of its stream, the call, the steps of
// the enclosing loops and its own position, so no state is kept, and threads do
// not change the result.

#ifndef DLC_DIALECT_GRAPH_BUILDER_RANDOM_H
#define DLC_DIALECT_GRAPH_BUILDER_RANDOM_H

#include "dlc/Dialect/Graph/Builder/Expr.h"

namespace dlc::graph {

/// Uniform in [0, 1), as `f32` or `f64`. With a `seed` of its own, an `i64`
/// scalar, the numbers do not depend on the context's.
Expr drawUniform(GraphBuilder &b, Type type, ArrayRef<Dim> shape,
                 Value seed = nullptr);

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_BUILDER_RANDOM_H
