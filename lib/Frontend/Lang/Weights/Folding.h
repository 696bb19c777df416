// Computes tensors while compiling.

#ifndef DLC_LIB_FRONTEND_LANG_WEIGHTS_FOLDING_H
#define DLC_LIB_FRONTEND_LANG_WEIGHTS_FOLDING_H

#include "Lowering/Emitter.h"
#include "dlc/Dialect/Graph/Evaluator/Tensor.h"

namespace dlc::lang {

/// Evaluates a value that follows from constants.
FailureOr<graph::Tensor> evaluateNow(Value value);
/// The same as the attribute of a constant that is the caller's own, or null.
Attribute materialize(Value value);

/// Numbers in [0, 1) for setting up. They are drawn only if they are evaluated,
/// so a weight that is loaded costs none.
Value drawLater(Emitter &b, graph::TensorType type);
/// Whether it follows from such numbers though no seed has been given, and the
/// options ask for one.
bool needsSeed(const Session &session, Value value);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_WEIGHTS_FOLDING_H
