// Recognises attention, whatever scales and masks the exporter put into it.

#ifndef DLC_LIB_CONVERSION_GRAPHTOKERNEL_ATTENTION_H
#define DLC_LIB_CONVERSION_GRAPHTOKERNEL_ATTENTION_H

#include "dlc/Conversion/Passes.h"
#include "dlc/Dialect/Graph/IR/GraphOps.h"

namespace dlc {

/// `matmul(softmax(f(matmul(q, k))), v)`, where nothing else needs
/// the scores or the weights. These may be rounded, and have NaN turned into 0.
struct Attention {
  static std::optional<Attention> match(graph::MatMulOp product,
                                        const FusionOptions &options);

  graph::MatMulOp scores;
  graph::SoftmaxOp softmax;
  /// The type that the model casts the weights to, if any.
  Type rounding;
  bool isGuarded = false;
  /// From the first product to the weights.
  SmallVector<Operation *> members;
};

} // namespace dlc

#endif // DLC_LIB_CONVERSION_GRAPHTOKERNEL_ATTENTION_H
