// The gradients of the primitives that move elements, which move them back.

#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace dlc;
using namespace dlc::graph;

std::optional<int64_t> graph::getOperandAxis(Operation *op, int64_t axis) {
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return transpose.getPermutation()[axis];
  if (!isa<ReshapeOp>(op))
    return axis;
  ArrayRef<Dim> from = getShape(op->getOperand(0)),
                to = getShape(op->getResult(0));
  for (int64_t source : llvm::seq(std::ssize(from)))
    if (from[source] == to[axis] &&
        product(from.drop_front(source)) == product(to.drop_front(axis)))
      return source;
  return std::nullopt;
}

SourceAxis graph::traceAxis(Value value, int64_t axis) {
  Operation *view = value.getDefiningOp();
  if (!isa_and_present<BroadcastOp, ReshapeOp, SliceOp, TransposeOp>(view))
    return {value, axis};
  std::optional<int64_t> earlier = getOperandAxis(view, axis);
  return earlier ? traceAxis(view->getOperand(0), *earlier)
                 : SourceAxis{value, std::nullopt};
}

void Backward::propagate(ReshapeOp op, const Expr &g) {
  add(op.getInput(), [&] { return g.reshape(getShape(op.getInput())); });
}

void Backward::propagate(TransposeOp op, const Expr &g) {
  add(op.getInput(), [&] {
    return b.transpose(g, mlir::invertPermutationVector(op.getPermutation()));
  });
}

/// A dynamic size is repeated either once or as often as the result has it.
void Backward::propagate(BroadcastOp op, const Expr &g) {
  ArrayRef<Dim> shape = getShape(op.getInput());
  Shape split;
  SmallVector<int64_t> repeats;
  for (auto [from, to] : llvm::zip_equal(shape, getShape(op))) {
    if (from != 1 || to == 1)
      split.push_back(from);
    if (from != to) {
      repeats.push_back(std::ssize(split));
      split.push_back(floorDiv(to, from));
    }
  }
  add(op.getInput(),
      [&] { return g.reshape(split).sum(repeats).reshape(shape); });
}

void Backward::propagate(SliceOp op, const Expr &g) {
  add(op.getInput(), [&] {
    Value share = g;
    Shape low(op.getStarts());
    for (auto [axis, start, step, count, size] : llvm::enumerate(
             low, op.getSteps(), getShape(op), getShape(op.getInput()))) {
      if (step == 1)
        continue;
      if (step < 0) {
        share = reverse(b, share, axis);
        start += (count - 1) * step;
      }
      Dim span = max((count - 1) * std::abs(step) + 1, 0);
      if (count != 1)
        share =
            b.sliceAxis(spread(b, share, axis, std::abs(step)), axis, 0, span);
      // An empty slice may start anywhere.
      start = min(max(start, 0), size - span);
    }
    return padTo(b, share, low, getShape(op.getInput()));
  });
}

/// The only axis that a reindex changes, if its formula uses no other.
static std::optional<int64_t> findReindexedAxis(ReindexOp op) {
  ArrayRef<Dim> from = getShape(op.getInput()), to = op.getType().getShape();
  auto changed = llvm::filter_to_vector(
      llvm::seq<unsigned>(from.size()), [&](unsigned axis) {
        return from.size() != to.size() ||
               op.getFormulas()[axis] != Dim::index(axis) ||
               from[axis] != to[axis];
      });
  if (changed.size() != 1 || from.size() != to.size() ||
      llvm::any_of(llvm::seq<unsigned>(to.size()), [&](unsigned axis) {
        return axis != changed[0] &&
               op.getFormulas()[changed[0]].usesIndex(axis);
      }))
    return std::nullopt;
  return changed[0];
}

void Backward::propagate(ReindexOp op, const Expr &g) {
  add(op.getInput(), [&] {
    if (std::optional<int64_t> axis = findReindexedAxis(op)) {
      Value positions = b.reindex(
          b.iota(getShape(op.getInput())[*axis]),
          substituteIndices(op.getFormulas()[*axis], {{*axis, Dim::index(0)}}),
          getShape(op)[*axis]);
      return b.scatter(getZeroGradient(b, op.getInput()), g, positions, *axis,
                       Combiner::Sum);
    }
    Values indices;
    for (auto [size, formula] :
         llvm::zip_equal(getShape(op.getInput()), op.getFormulas()))
      indices.push_back(b.reindex(b.iota(size), formula, getShape(op)));
    if (indices.empty())
      return Value(g.sum(getAxesFrom(0, g)).reshape({}));
    return b.scatter(getZeroGradient(b, op.getInput()), g, indices, 0,
                     Combiner::Sum);
  });
}

void Backward::propagate(PadOp op, const Expr &g) {
  ArrayRef<Dim> inner = getShape(op.getInput());
  add(op.getInput(), [&] {
    return b.slice(g, op.getLow(), SmallVector<int64_t>(inner.size(), 1),
                   inner);
  });
  add(op.getFiller(), [&] {
    Expr isInside(b, padTo(b, fill(b, b.getI1Type(), 1, inner), op.getLow(),
                           getShape(op)));
    return isInside.select(g.lift(0), g).sum(getAxesFrom(0, g)).reshape({});
  });
}

void Backward::propagate(ConcatOp op, const Expr &g) {
  Dim start;
  for (Value input : op.getInputs()) {
    const Dim &count = getShape(input)[op.getAxis()];
    add(input, [&] { return g.slice(op.getAxis(), start, count); });
    start += count;
  }
}

void Backward::propagate(GatherOp op, const Expr &g) {
  add(op.getInput(), [&] {
    return b.scatter(getZeroGradient(b, op.getInput()), g, op.getIndices(),
                     op.getAxis(), Combiner::Sum);
  });
}
