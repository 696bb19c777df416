// Finds the logits behind a model's output, and the axis of their classes.

#ifndef DLC_LIB_DIALECT_GRAPH_TRAINING_LOGITS_H
#define DLC_LIB_DIALECT_GRAPH_TRAINING_LOGITS_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"

namespace dlc::graph {

struct Logits {
  /// In the shape of the output.
  Value values;
  int64_t classAxis;
};

/// The input of a final softmax, or else the output itself. `classAxis` is the
/// user's, or `noClassAxis`. A failure is the builder's.
Logits findLogits(GraphBuilder &b, Value output, int64_t classAxis);

/// The input of a final sigmoid, in the shape of the output; or null.
Value findSigmoidInput(GraphBuilder &b, Value output);

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_TRAINING_LOGITS_H
