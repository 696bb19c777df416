// Pushes transposes towards the outputs until they cancel.

#include "Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace dlc::graph {
#define GEN_PASS_DEF_PROPAGATELAYOUTPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

namespace {
/// Repeats an operation in the layout that one operand had before a transpose.
class Relayout {
public:
  Relayout(GraphBuilder &builder, ArrayRef<int64_t> permutation)
      : builder(builder), permutation(permutation),
        inverse(mlir::invertPermutationVector(permutation)) {}

  /// Null if the operation depends on its layout.
  Value repeat(Operation *op);

private:
  template <typename T>
  SmallVector<T> reorder(ArrayRef<T> perAxis) const {
    return mlir::applyPermutation(perAxis, inverse);
  }
  Value restore(Value value);

  GraphBuilder &builder;
  ArrayRef<int64_t> permutation;
  SmallVector<int64_t> inverse;
};

class PropagateLayoutPass
    : public graph::impl::PropagateLayoutPassBase<PropagateLayoutPass> {
  void runOnOperation() override;
  Operation *moveTransposePast(Operation *op);
  TransposeOp chooseTranspose(Operation *op);

  /// The values that have the layout of a convolution or a pool.
  DenseSet<Value> channelsLast;
};
} // namespace

void PropagateLayoutPass::runOnOperation() {
  channelsLast.clear();
  getOperation().walk([&](Operation *op) {
    op = moveTransposePast(op);
    if (!op || isa<TransposeOp, ReshapeOp>(op))
      return;
    if (isa<ConvOp, PoolOp>(op) ||
        llvm::any_of(op->getOperands(), [&](Value operand) {
          return channelsLast.contains(operand);
        }))
      channelsLast.insert_range(op->getResults());
  });
  // Erases the transposes that nothing reads any more.
  if (failed(applyRules(getOperation())))
    signalPassFailure();
}

/// Returns the operation that does the work of `op` afterwards, if it is new
/// or `op` itself.
Operation *PropagateLayoutPass::moveTransposePast(Operation *op) {
  GraphBuilder builder(op->getLoc(), op);
  Value moved;
  Value replacement;
  if (auto second = dyn_cast<TransposeOp>(op)) {
    replacement = builder.transpose(second.getInput(), second.getPermutation());
  } else if (TransposeOp transpose = chooseTranspose(op)) {
    moved = Relayout(builder, transpose.getPermutation()).repeat(op);
    if (moved)
      replacement = builder.transpose(moved, transpose.getPermutation());
  }
  if (!replacement)
    return op;
  op->replaceAllUsesWith(ValueRange(replacement));
  op->erase();
  return moved ? moved.getDefiningOp() : nullptr;
}

/// Channels-last is kept even if other operands must change to it. Any other
/// transpose moves only where that is free.
TransposeOp PropagateLayoutPass::chooseTranspose(Operation *op) {
  TransposeOp chosen;
  bool isFree = isa<ElementwiseOp>(op);
  for (Value operand : op->getOperands()) {
    auto transpose = operand.getDefiningOp<TransposeOp>();
    if (!transpose) {
      isFree &=
          isa_and_present<ConstantOp, BroadcastOp>(operand.getDefiningOp());
      continue;
    }
    if (channelsLast.contains(transpose.getInput()))
      return transpose;
    isFree &= !chosen || chosen.getPermutation() == transpose.getPermutation();
    chosen = transpose;
  }
  return isFree ? chosen : nullptr;
}

Value Relayout::restore(Value value) {
  Value source = builder.transpose(skipBroadcast(value), inverse);
  return builder.broadcastTo(source, reorder(getShape(value)));
}

Value Relayout::repeat(Operation *op) {
  auto restoreAll = [&] {
    return llvm::map_to_vector(op->getOperands(),
                               [&](Value value) { return restore(value); });
  };
  auto getType = [&] {
    TensorType type = getTensorType(op->getResult(0));
    return type.withShape(reorder(type.getShape()));
  };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](ElementwiseOp op) {
        return ElementwiseOp::create(builder, getType(), op.getFn(),
                                     restoreAll());
      })
      .Case([&](ConcatOp op) {
        return builder.concat(restoreAll(), permutation[op.getAxis()]);
      })
      .Case([&](SliceOp op) {
        return builder.slice(restore(op.getInput()), reorder(op.getStarts()),
                             reorder(op.getSteps()), getType().getShape());
      })
      .Case([&](PadOp op) -> Value {
        // The copy that pads for a window is the place to change layout.
        if (llvm::any_of(op->getUsers(), llvm::IsaPred<ConvOp, PoolOp>))
          return nullptr;
        return PadOp::create(builder, getType(), restore(op.getInput()),
                             op.getFiller(), reorder(op.getLow()));
      })
      .Case([&](ReduceOp op) {
        SmallVector<int64_t> axes = llvm::map_to_vector(
            op.getAxes(), [&](int64_t axis) { return permutation[axis]; });
        llvm::sort(axes);
        return builder.reduce(op.getCombiner(), restore(op.getInput()), axes);
      })
      .Case([&](SoftmaxOp op) {
        return builder.softmax(restore(op.getInput()),
                               permutation[op.getAxis()]);
      })
      .Case([&](NormalizeOp op) {
        return builder.normalize(restore(op.getInput()),
                                 permutation[op.getAxis()],
                                 op.getEpsilon().convertToDouble());
      })
      .Default(Value());
}
