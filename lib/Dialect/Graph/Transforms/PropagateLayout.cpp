// Pushes transposes towards the outputs until they cancel.

#include "GroupNorms.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Iterators.h"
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
  /// The operations on which some later convolution or pool depends.
  DenseSet<Operation *> beforeWindows;
};
} // namespace

void PropagateLayoutPass::runOnOperation() {
  beforeWindows.clear();
  getOperation().walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>(
      [&](Operation *op) {
        if (isa<ConvOp, PoolOp>(op) || beforeWindows.contains(op))
          for (Value operand : op->getOperands())
            beforeWindows.insert(operand.getDefiningOp());
      });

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

static bool movesChannelsLast(TransposeOp op) {
  SmallVector<int64_t> moving = getAxesFrom(0, op);
  std::rotate(moving.begin() + 1, moving.begin() + 2, moving.end());
  return op.getPermutation() == ArrayRef(moving);
}

/// Pools each channel as an image of its own, with vectors along its rows.
static Value poolChannelsFirst(PoolOp op, TransposeOp transpose,
                               GraphBuilder &builder) {
  auto toPlanes = [](ArrayRef<Dim> channelsLast) {
    Shape shape(channelsLast);
    shape.front() *= std::exchange(shape.back(), 1);
    return shape;
  };
  Value x =
      builder.reshape(transpose.getInput(), toPlanes(getShape(transpose)));
  if (auto pad = op.getInput().getDefiningOp<PadOp>()) {
    if (toPlanes(getShape(pad)).front() != getShape(x).front())
      return nullptr;
    x = PadOp::create(builder, pad.getType().withShape(toPlanes(getShape(pad))),
                      x, pad.getFiller(), pad.getLow());
  }
  x = builder.pool(op.getCombiner(), x, op.getWindow(), op.getStrides(),
                   op.getDilations());
  return builder.reshape(
      x, mlir::applyPermutation(getShape(op), mlir::invertPermutationVector(
                                                  transpose.getPermutation())));
}

/// A convolution with a window of one element is a product of its filter and
/// the input as it was before the channels moved. Null for any other.
static Value convolveChannelsFirst(ConvOp op, TransposeOp transpose,
                                   GraphBuilder &builder) {
  ArrayRef<Dim> filter = getShape(op.getFilter());
  Shape shape(getShape(transpose.getInput()));
  if (!getElementType(op).isFloat() || product(filter.drop_back(2)) != 1 ||
      llvm::product_of(op.getStrides()) != 1)
    return nullptr;

  Dim channels = filter.end()[-2];
  Value weights = builder.reshape(
      op.getFilter(),
      {channels, op.getGroups(), floorDiv(filter.back(), op.getGroups())});
  Value pixels = builder.reshape(transpose.getInput(),
                                 {shape[0], op.getGroups(), channels,
                                  product(ArrayRef(shape).drop_front(2))});
  shape[1] = filter.back();
  builder.precision = op.getPrecisionAttr();
  return builder.reshape(
      builder.matmul(builder.moveAxis(weights, 0, 2), pixels), shape);
}

/// Returns the operation that does the work of `op` afterwards, if it is new
/// or `op` itself.
Operation *PropagateLayoutPass::moveTransposePast(Operation *op) {
  GraphBuilder builder(op->getLoc(), op);
  Value moved;
  Value replacement;
  if (auto second = dyn_cast<TransposeOp>(op)) {
    replacement = builder.transpose(second.getInput(), second.getPermutation());
  } else if (isa<ConvOp, PoolOp>(op)) {
    // With no window before it or after it, nothing repays a change of layout.
    Value input = op->getOperand(0);
    if (auto pad = input.getDefiningOp<PadOp>(); pad && isa<PoolOp>(op))
      input = pad.getInput();
    auto transpose = input.getDefiningOp<TransposeOp>();
    if (transpose && movesChannelsLast(transpose) &&
        !channelsLast.contains(transpose.getInput()) &&
        !beforeWindows.contains(op))
      moved = isa<ConvOp>(op)
                  ? convolveChannelsFirst(cast<ConvOp>(op), transpose, builder)
                  : poolChannelsFirst(cast<PoolOp>(op), transpose, builder);
    if (moved)
      replacement = builder.transpose(moved, transpose.getPermutation());
  } else if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    TransposeOp transpose = matchGroupNorm(reshape);
    if (transpose && channelsLast.contains(transpose.getInput())) {
      channelsLast.insert(moved = normalizeChannelsLast(reshape, builder));
      replacement = builder.transpose(moved, transpose.getPermutation());
    }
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
          isa_and_present<ConstantOp, ParameterOp, VariableOp, BroadcastOp>(
              operand.getDefiningOp());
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
      .Case([&](ReindexOp op) -> Value {
        if (getRank(op) != getRank(op.getInput()))
          return nullptr;
        IndexMap axes;
        for (auto [axis, old] : llvm::enumerate(permutation))
          axes[axis] = Dim::index(old);
        auto formulas = llvm::map_to_vector(
            reorder(op.getFormulas()), [&](const Dim &formula) {
              return substituteIndices(formula, axes);
            });
        return builder.reindex(restore(op.getInput()), formulas,
                               getType().getShape());
      })
      .Case([&](PadOp op) -> Value {
        // The copy that pads for a window is the place to change layout.
        if (llvm::any_of(op->getUsers(), llvm::IsaPred<ConvOp, PoolOp>))
          return nullptr;
        return PadOp::create(builder, getType(), restore(op.getInput()),
                             op.getFiller(), reorder(op.getLow()));
      })
      .Case([&](GatherOp op) -> Value {
        if (op.getIndices().size() != 1 || getRank(op.getIndices()[0]) != 1)
          return nullptr;
        return builder.gather(restore(op.getInput()), op.getIndices(),
                              permutation[op.getAxis()]);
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
