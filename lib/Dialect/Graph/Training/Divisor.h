// Finds what a model's own loss is a mean over, so that the losses and
// gradients of a batch's parts can be combined into those of the whole.

#ifndef DLC_LIB_DIALECT_GRAPH_TRAINING_DIVISOR_H
#define DLC_LIB_DIALECT_GRAPH_TRAINING_DIVISOR_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"

namespace dlc::graph {

/// What a sum is divided by to give `loss`, such as the number of labels that
/// count. Null if `loss` has another form, or training changes the divisor.
Value findDivisor(Value loss);

/// Whether `loss` is a sum over a dynamic number of terms, and not their mean.
bool isPlainSum(Value loss);

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_TRAINING_DIVISOR_H
