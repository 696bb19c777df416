// The implementation of each primitive. Each fills in a zeroed result, which
// has the right shape.

#ifndef DLC_LIB_DIALECT_GRAPH_EVALUATOR_PRIMITIVES_H
#define DLC_LIB_DIALECT_GRAPH_EVALUATOR_PRIMITIVES_H

#include "dlc/Dialect/Graph/Evaluator/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace dlc::graph {

using Symbols = llvm::StringMap<int64_t>;

/// The values of some formulas of `op`.
FailureOr<SmallVector<int64_t>> resolve(Operation *op, ArrayRef<Dim> dims,
                                        const Symbols &symbols);

/// As `evaluate`, but movement works on elements of any type, whatever the
/// operation says.
FailureOr<Tensor> evaluateAs(Type elementType, Operation *op,
                             ArrayRef<const Tensor *> operands,
                             const llvm::StringMap<int64_t> &symbols);

/// The values, starts or amounts of padding, for a primitive that has them.
ArrayRef<Dim> getSymbolicAttribute(Operation *op);

struct Evaluation {
  ArrayRef<const Tensor *> operands;
  Tensor &result;
  /// The values of the operation's symbolic attribute, if it has one.
  ArrayRef<int64_t> dims;
  const Symbols &symbols;

  const Tensor &getInput() const { return *operands.front(); }
};

LogicalResult compute(SizesOp op, Evaluation e);
LogicalResult compute(IotaOp op, Evaluation e);
LogicalResult compute(ElementwiseOp op, Evaluation e);

LogicalResult compute(ReshapeOp op, Evaluation e);
LogicalResult compute(BroadcastOp op, Evaluation e);
LogicalResult compute(TransposeOp op, Evaluation e);
LogicalResult compute(SliceOp op, Evaluation e);
LogicalResult compute(ReindexOp op, Evaluation e);
LogicalResult compute(PadOp op, Evaluation e);
LogicalResult compute(ConcatOp op, Evaluation e);
LogicalResult compute(GatherOp op, Evaluation e);
LogicalResult compute(DescendOp op, Evaluation e);

LogicalResult compute(ScatterOp op, Evaluation e);
LogicalResult compute(ReduceOp op, Evaluation e);
LogicalResult compute(ScanOp op, Evaluation e);
LogicalResult compute(SortOp op, Evaluation e);
LogicalResult compute(PoolOp op, Evaluation e);
LogicalResult compute(SoftmaxOp op, Evaluation e);
LogicalResult compute(NormalizeOp op, Evaluation e);
LogicalResult compute(MatMulOp op, Evaluation e);
LogicalResult compute(ConvOp op, Evaluation e);

/// Puts element `[i, j, ...]` at `offset + i * strides[0] + j * ...`.
struct Layout {
  int64_t offset = 0;
  SmallVector<int64_t> strides;

  static Layout rowMajor(ArrayRef<int64_t> shape) {
    return {0, mlir::computeStrides(shape)};
  }
  /// Row-major, and the same element for any index along an axis of size 1.
  static Layout repeating(ArrayRef<int64_t> shape) {
    Layout layout = rowMajor(shape);
    for (auto [stride, size] : llvm::zip_equal(layout.strides, shape))
      stride = size == 1 ? 0 : stride;
    return layout;
  }
  void advance(size_t axis, int64_t count) { offset += strides[axis] * count; }
};

/// Calls `visit` with the two positions of each element of `shape`, in
/// row-major order.
template <typename Visit>
void forEachPosition(ArrayRef<int64_t> shape, const Layout &first,
                     const Layout &second, Visit &&visit) {
  auto walk = [&](auto &self, size_t axis, int64_t a, int64_t b) -> void {
    int64_t stepA = first.strides[axis];
    int64_t stepB = second.strides[axis];
    bool isLast = axis + 1 == shape.size();
    for (int64_t i : llvm::seq(shape[axis])) {
      if (isLast)
        visit(a + i * stepA, b + i * stepB);
      else
        self(self, axis + 1, a + i * stepA, b + i * stepB);
    }
  };
  if (shape.empty())
    visit(first.offset, second.offset);
  else
    walk(walk, 0, first.offset, second.offset);
}

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_EVALUATOR_PRIMITIVES_H
