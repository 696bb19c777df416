// Reverse-mode differentiation.
//
// Operations are visited last to first. Each takes the gradient of its result,
// and gives each operand a *share*. The gradient of a value is the sum of its
// shares, and has its shape.
//
// A share is always a whole tensor, but its operation shows its structure: that
// of a slice is a pad with zeros, that of a gather a scatter into zeros, and
// that of a weight a product. Whoever adds shares up looks at those, and can
// leave the dense form dead. So the shares of an LSTM's four gates become one
// concat, and the products of all its steps become one product.

#ifndef DLC_DIALECT_GRAPH_AUTODIFF_BACKWARD_H
#define DLC_DIALECT_GRAPH_AUTODIFF_BACKWARD_H

#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "llvm/ADT/MapVector.h"

namespace dlc::graph {

using Values = SmallVector<Value>;

/// Builds the gradient of a scalar for each of `sources`, or null where it is
/// zero. A failure is the builder's.
Values differentiate(GraphBuilder &b, Value loss, ValueRange sources);

/// fp16 and bf16 are only for storage, so theirs is `f32`.
Type getGradientType(Value value);
Expr getZeroGradient(GraphBuilder &b, Value value);

/// These two are null unless `share` has that structure.
PadOp matchPaddedShare(Value share);
ScatterOp matchScatteredShare(Value share);

/// The axis of its first operand that an axis of the result of `op` runs along.
/// None if a reshape merges or splits it.
std::optional<int64_t> getOperandAxis(Operation *op, int64_t axis);

/// An axis of the tensor that some views look at.
struct SourceAxis {
  Value source;
  /// None if a reshape merges or splits it.
  std::optional<int64_t> axis;
};
SourceAxis traceAxis(Value value, int64_t axis);

class Backward {
public:
  /// `active` holds the values that depend on a source.
  Backward(GraphBuilder &b, const DenseSet<Value> &active)
      : b(b), active(active) {}

  bool needs(Value value) const { return active.contains(value); }
  /// Builds the share only if the value needs one.
  void add(Value value, function_ref<Value()> buildShare);
  /// Null if the value has no share.
  Value sum(Value value);

  /// Visits these operations from the last to the first.
  void propagate(llvm::iterator_range<mlir::Block::iterator> ops);

private:
  // ElementGradients.cpp
  bool isNorm(ElementwiseOp op) const;
  void propagate(ElementwiseOp op, const Expr &g);

  // MovementGradients.cpp
  void propagate(ReshapeOp op, const Expr &g);
  void propagate(BroadcastOp op, const Expr &g);
  void propagate(TransposeOp op, const Expr &g);
  void propagate(SliceOp op, const Expr &g);
  void propagate(ReindexOp op, const Expr &g);
  void propagate(PadOp op, const Expr &g);
  void propagate(ConcatOp op, const Expr &g);
  void propagate(GatherOp op, const Expr &g);

  // ReductionGradients.cpp
  void propagate(ScatterOp op, const Expr &g);
  void propagate(ReduceOp op, const Expr &g);
  void propagate(ScanOp op, const Expr &g);
  void propagate(SoftmaxOp op, const Expr &g);
  void propagate(NormalizeOp op, const Expr &g);
  void propagate(MatMulOp op, const Expr &g);

  // WindowGradients.cpp
  void propagate(PoolOp op, const Expr &g);
  void propagate(ConvOp op, const Expr &g);

  // LoopGradients.cpp
  friend class LoopReversal;
  void propagate(LoopOp op);

  GraphBuilder &b;
  const DenseSet<Value> &active;
  llvm::MapVector<Value, Values> shares;
};

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_AUTODIFF_BACKWARD_H
