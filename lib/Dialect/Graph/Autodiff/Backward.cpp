// Finds the values that need gradients, visits them, and adds up their shares.

#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::graph;

/// A weight that a loop only looks at gets one share after it, and not one in
/// each step. With static shapes a view is valid even if no step runs.
static void hoistStaticViews(LoopOp loop) {
  for (Operation &op : llvm::make_early_inc_range(*loop.getBody())) {
    auto slice = dyn_cast<SliceOp>(op);
    if (isa<ReshapeOp, TransposeOp, SliceOp>(op) &&
        op.getOperand(0).getParentBlock() != loop.getBody() &&
        asConstants(getShape(op.getOperand(0))) &&
        asConstants(getShape(op.getResult(0))) &&
        (!slice || asConstants(slice.getStarts())))
      op.moveBefore(loop);
  }
}

static bool passesGradient(Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    if (llvm::is_contained({Fn::Bitcast, Fn::Floor, Fn::Ceil, Fn::Round},
                           elementwise.getFn()))
      return false;
  return !isa<DetachOp>(op) && op->getNumResults() == 1 &&
         getElementType(op->getResult(0)).isFloat();
}

static void findActive(llvm::iterator_range<mlir::Block::iterator> ops,
                       DenseSet<Value> &active) {
  auto isActive = [&](Value value) { return active.contains(value); };
  for (Operation &op : ops) {
    auto loop = dyn_cast<LoopOp>(op);
    if (!loop) {
      if (passesGradient(&op) && llvm::any_of(op.getOperands(), isActive))
        active.insert(op.getResult(0));
      continue;
    }
    for (size_t known = -1;
         std::exchange(known, active.size()) != active.size();) {
      for (auto [i, init, argument] :
           llvm::enumerate(loop.getInits(), loop.getBody()->getArguments()))
        if (isActive(init) || isActive(loop.getYielded(i)))
          active.insert_range(ArrayRef<Value>{argument, loop.getResult(i)});
      findActive(*loop.getBody(), active);
    }
    for (auto [i, result] : llvm::enumerate(loop.getResults()))
      if (isActive(loop.getYielded(i)))
        active.insert(result);
  }
}

Values graph::differentiate(GraphBuilder &b, Value loss, ValueRange sources) {
  for (Operation &op :
       llvm::make_range(b.getBlock()->begin(), b.getInsertionPoint()))
    op.walk(hoistStaticViews);
  auto ops = llvm::make_range(b.getBlock()->begin(), b.getInsertionPoint());
  DenseSet<Value> active(llvm::from_range, sources);
  for (Value source : sources)
    if (source.getParentBlock() != b.getBlock())
      findActive(*source.getParentBlock(), active);
  Values earlier = llvm::filter_to_vector(active, [&](Value value) {
    return !llvm::is_contained(sources, value) &&
           (value.getParentRegion()->isProperAncestor(
                b.getBlock()->getParent()) ||
            llvm::is_contained(b.getBlock()->getArguments(), value));
  });
  findActive(ops, active);

  Backward backward(b, active);
  backward.add(
      loss, [&] { return fill(b, getGradientType(loss), 1, getShape(loss)); });
  Location loc = b.getLoc();
  backward.propagate(ops);
  b.setLoc(loc);
  if (llvm::any_of(earlier, [&](Value value) { return backward.sum(value); }))
    b.fail("a gradient within a loop or a branch cannot follow what was "
           "computed before it; compute all of the loss there");
  return llvm::map_to_vector(
      sources, [&](Value source) { return backward.sum(source); });
}

void Backward::propagate(llvm::iterator_range<mlir::Block::iterator> ops) {
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(llvm::reverse(ops)))) {
    if (b.hasFailed())
      return;
    b.setLoc(op->getLoc());
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](LoopOp loop) { propagate(loop); })
        .Case<ElementwiseOp, ReshapeOp, BroadcastOp, TransposeOp, SliceOp,
              ReindexOp, PadOp, ConcatOp, GatherOp, ScatterOp, ReduceOp, ScanOp,
              SoftmaxOp, NormalizeOp, MatMulOp, PoolOp, ConvOp>(
            [&](auto primitive) {
              if (Value g = sum(primitive))
                propagate(primitive, Expr(b, g));
            });
  }
}

//===----------------------------------------------------------------------===//
// Shares
//===----------------------------------------------------------------------===//

Type graph::getGradientType(Value value) {
  Type type = getElementType(value);
  return isStorageOnly(type) ? mlir::Float32Type::get(value.getContext())
                             : type;
}

Expr graph::getZeroGradient(GraphBuilder &b, Value value) {
  return fill(b, getGradientType(value), 0, getShape(value));
}

PadOp graph::matchPaddedShare(Value share) {
  auto pad = share.getDefiningOp<PadOp>();
  return pad && matchSplat(pad.getFiller()) == 0.0 ? pad : nullptr;
}

ScatterOp graph::matchScatteredShare(Value share) {
  auto scatter = share.getDefiningOp<ScatterOp>();
  return scatter && scatter.getCombiner() == Combiner::Sum &&
                 matchSplat(scatter.getInput()) == 0.0
             ? scatter
             : nullptr;
}

void Backward::add(Value value, function_ref<Value()> buildShare) {
  if (!needs(value))
    return;
  // A rule may arrive at other formulas for the same sizes.
  Value share = buildShare();
  int64_t rank = getRank(value);
  shares[value].push_back(b.slice(
      share, Shape(rank, 0), SmallVector<int64_t>(rank, 1), getShape(value)));
}

/// Replaces pads that together cover an axis by a concat of their operands.
static void joinPieces(GraphBuilder &b, Values &shares, int64_t axis) {
  ArrayRef<Dim> whole = getShape(shares.front());
  Values rest = shares, pieces;
  for (Dim end = 0; end != whole[axis];) {
    auto *next = llvm::find_if(rest, [&](Value share) {
      PadOp pad = matchPaddedShare(share);
      return pad && pad.getLow()[axis] == end &&
             ArrayRef(withSize(getShape(pad.getInput()), axis, whole[axis])) ==
                 whole;
    });
    if (next == rest.end())
      return;
    end +=
        getShape(pieces.emplace_back(matchPaddedShare(*next).getInput()))[axis];
    rest.erase(next);
  }
  if (pieces.empty())
    return;
  shares = rest;
  shares.push_back(b.concat(pieces, axis));
}

Value Backward::sum(Value value) {
  auto *found = shares.find(value);
  if (found == shares.end() || found->second.empty())
    return nullptr;
  Values &terms = found->second;
  for (int64_t axis : llvm::seq(getRank(value)))
    joinPieces(b, terms, axis);

  Value total;
  for (Value share : terms)
    if (!matchScatteredShare(share))
      total = total ? b.apply(Fn::Add, {total, share}) : share;
  for (Value share : terms)
    if (ScatterOp rows = matchScatteredShare(share))
      total = total ? b.scatter(total, rows.getUpdates(), rows.getIndices(),
                                rows.getAxis(), Combiner::Sum)
                    : share;
  terms = {total};
  return total;
}
