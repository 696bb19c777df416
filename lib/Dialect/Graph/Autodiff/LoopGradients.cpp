// The gradient of a loop: backpropagation through time.
//
// The backward loop has the same counter, and runs the other way. Its body is
// first built as though it could use the values of the forward one. Each such
// use then becomes a row of what the forward loop collects, or is computed
// again.

#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;

namespace dlc::graph {
class LoopReversal {
public:
  LoopReversal(Backward &outer, LoopOp forward);
  void run(ArrayRef<Value> gradients);

private:
  bool isSteady(ArrayRef<Dim> formulas) const;
  void findLocalNames();
  Dim countSteps();

  Value extend(LoopOp &loop, Value init, Value yielded, Type type);
  Value stack(Value value);
  Value takeRow(Value stacked, Value like);

  Value sumOverSteps(Value share);
  Value multiplyStacks(MatMulOp product);
  Value placeStack(PadOp pad);
  Value scatterStacks(ScatterOp scatter);
  Value accumulate(Value share);

  void provideForwardValues();

  Backward &outer;
  GraphBuilder &b;
  LoopOp forward, backward;
  Dim step, steps;
  /// The counter, and what the body binds.
  llvm::StringSet<> localNames;
};
} // namespace dlc::graph

void Backward::propagate(LoopOp op) {
  Values gradients = llvm::map_to_vector(
      op.getResults(), [&](Value result) { return sum(result); });
  if (llvm::count(gradients, Value()) == std::ssize(gradients))
    return;
  if (op.getSteps() == 0) {
    for (auto [init, gradient] : llvm::zip(op.getInits(), gradients))
      if (gradient)
        add(init, [&] { return gradient; });
    return;
  }
  for (size_t i : llvm::seq(op.getInits().size())) {
    if (op.isResized(i)) {
      b.fail("cannot differentiate a loop that changes the size of a value "
             "that it carries");
      return;
    }
  }
  // The results are about to be replaced.
  for (Value result : op.getResults())
    if (auto *found = shares.find(result); found != shares.end())
      found->second.clear();
  LoopReversal(*this, op).run(gradients);
}

LoopReversal::LoopReversal(Backward &outer, LoopOp forward)
    : outer(outer), b(outer.b), forward(forward),
      step(Dim::symbol(forward.getCounter())) {}

void LoopReversal::findLocalNames() {
  localNames.insert(forward.getCounter());
  for (BindOp op : forward.getOps<BindOp>())
    for (const Dim &name : op.getNames())
      localNames.insert(name.asAtom()->name);
}

/// Whether the formulas are the same in every step.
bool LoopReversal::isSteady(ArrayRef<Dim> formulas) const {
  bool varies = false;
  for (const Dim &formula : formulas)
    formula.forEachVariable(
        [&](const Atom &atom) { varies |= localNames.contains(atom.name); });
  return !varies;
}

Dim LoopReversal::countSteps() {
  if (!forward.getCondition())
    return forward.getSteps();
  mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(forward);
  Value none = b.sizes(Dim(0), {});
  b.setInsertionPoint(forward.getBody()->getTerminator());
  Value done = b.sizes(step + 1, {});
  b.setInsertionPointAfter(forward);
  return b.bindClamped(extend(forward, none, done, none.getType())).front();
}

void LoopReversal::run(ArrayRef<Value> gradients) {
  Backward inner(b, outer.active);
  SmallVector<std::pair<Value, Value>> given;
  for (auto [i, gradient] : llvm::enumerate(gradients))
    if (gradient && i >= forward.getInits().size())
      given.emplace_back(forward.getYielded(i), gradient);

  SmallVector<size_t> carried;
  Values inits;
  for (mlir::BlockArgument argument : forward.getBody()->getArguments()) {
    if (!outer.needs(argument))
      continue;
    Value gradient = gradients[carried.emplace_back(argument.getArgNumber())];
    inits.push_back(gradient ? gradient : getZeroGradient(b, argument));
  }
  steps = countSteps();
  backward = LoopOp::create(b, ValueRange(inits).getTypes(),
                            forward.getCounter(), steps, /*condition=*/nullptr,
                            inits, !forward.getReverse());
  {
    mlir::OpBuilder::InsertionGuard guard(b);
    mlir::Block *body =
        b.createBlock(&backward.getRegion(), {}, ValueRange(inits).getTypes(),
                      SmallVector(inits.size(), b.getLoc()));
    for (auto [i, argument] : llvm::zip_equal(carried, body->getArguments()))
      inner.add(forward.getYielded(i), [&] { return argument; });
    for (auto [yielded, gradient] : given)
      inner.add(yielded, [&] { return takeRow(gradient, yielded); });
    inner.propagate(forward.getBody()->without_terminator());
    YieldOp::create(b, llvm::map_to_vector(carried, [&](size_t i) -> Value {
                      Value argument = forward.getBody()->getArgument(i);
                      Value gradient = inner.sum(argument);
                      return gradient ? gradient : getZeroGradient(b, argument);
                    }));
  }
  if (b.hasFailed())
    return;

  // Only now, since reversing an inner loop may have named its steps.
  findLocalNames();
  b.setLoc(forward.getLoc());
  // Folding would lead past the views that `extend` gives.
  llvm::SaveAndRestore keepViews(b.keepsOperands, true);
  for (auto &[value, shares] : inner.shares)
    for (Value share : shares)
      if (!forward.getRegion().isAncestor(value.getParentRegion()))
        outer.add(value, [&] { return sumOverSteps(share); });
  provideForwardValues();
  for (auto [i, result] : llvm::zip(carried, backward.getResults()))
    outer.add(forward.getInits()[i], [&] { return result; });
}

//===----------------------------------------------------------------------===//
// More results
//===----------------------------------------------------------------------===//

/// Replaces a loop by one that also carries a value or, with no `init`,
/// collects it. Gives a view of the new result, which outlasts the next
/// replacement.
Value LoopReversal::extend(LoopOp &loop, Value init, Value yielded, Type type) {
  Operation *yield = loop.getBody()->getTerminator();
  size_t position = init ? loop.getInits().size() : loop.getNumResults();
  if (!init)
    for (size_t i : llvm::seq<size_t>(loop.getInits().size(), position))
      if (loop.getYielded(i) == yielded && loop.getResult(i).getType() == type)
        return ReshapeOp::create(b, type, loop.getResult(i));

  yield->insertOperands(position, yielded);
  SmallVector<Type> types(loop.getResultTypes());
  types.insert(types.begin() + position, type);
  Values inits = loop.getInits();
  if (init) {
    inits.push_back(init);
    loop.getBody()->addArgument(type, loop.getLoc());
  }
  mlir::OpBuilder builder(loop);
  auto longer =
      LoopOp::create(builder, loop.getLoc(), types, inits, loop->getAttrs());
  longer.getRegion().takeBody(loop.getRegion());
  for (auto [i, result] : llvm::enumerate(loop.getResults()))
    result.replaceAllUsesWith(longer.getResult(i + (i >= position)));
  std::exchange(loop, longer).erase();
  return ReshapeOp::create(b, type, loop.getResult(position));
}

/// A value in all steps, along a new first axis.
Value LoopReversal::stack(Value value) {
  TensorType type = getStackedType(steps, getTensorType(value));
  bool isForward = value.getParentBlock() == forward.getBody();
  if (!isForward && value.getParentBlock() != backward.getBody())
    return b.broadcastTo(value, type.getShape());

  if (auto transpose = value.getDefiningOp<TransposeOp>()) {
    SmallVector<int64_t> permutation = {0};
    for (int64_t axis : transpose.getPermutation())
      permutation.push_back(axis + 1);
    return b.transpose(stack(transpose.getInput()), permutation);
  }
  if (auto reshape = value.getDefiningOp<ReshapeOp>();
      reshape && isSteady(getShape(reshape.getInput())))
    return ReshapeOp::create(b, type, stack(reshape.getInput()));
  return extend(isForward ? forward : backward, nullptr, value, type);
}

Value LoopReversal::takeRow(Value stacked, Value like) {
  Shape shape = {1};
  llvm::append_range(shape, getShape(like));
  Shape starts(shape.size(), 0);
  starts.front() = step;
  return b.reshape(
      b.slice(stacked, starts, SmallVector<int64_t>(shape.size(), 1), shape),
      getShape(like));
}

//===----------------------------------------------------------------------===//
// The shares of values from outside
//===----------------------------------------------------------------------===//

Value LoopReversal::sumOverSteps(Value share) {
  Operation *op = share.getDefiningOp();
  if (!op || op->getBlock() != backward.getBody() ||
      !llvm::all_of(op->getOperands(),
                    [&](Value operand) { return isSteady(getShape(operand)); }))
    return accumulate(share);

  Value total;
  if (auto transpose = dyn_cast<TransposeOp>(op))
    total = b.transpose(sumOverSteps(transpose.getInput()),
                        transpose.getPermutation());
  else if (auto matmul = dyn_cast<MatMulOp>(op))
    total = multiplyStacks(matmul);
  else if (PadOp pad = matchPaddedShare(share))
    total = placeStack(pad);
  else if (ScatterOp scatter = matchScatteredShare(share))
    total = scatterStacks(scatter);
  else if (isa<ReshapeOp>(op) &&
           product(getShape(share)) == product(getShape(op->getOperand(0))))
    total = b.reshape(sumOverSteps(op->getOperand(0)), getShape(share));
  return total ? total : accumulate(share);
}

/// The steps become part of the depth.
Value LoopReversal::multiplyStacks(MatMulOp product) {
  if (getRank(product) != 2)
    return nullptr;
  Dim depth = steps * getShape(product.getRhs()).front();
  Value lhs = b.moveAxis(stack(product.getLhs()), 0, 1);
  lhs = b.reshape(lhs, {getShape(product).front(), depth});
  b.precision = product.getPrecisionAttr();
  return b.matmul(lhs, b.reshape(stack(product.getRhs()),
                                 {depth, getShape(product).back()}));
}

/// For a row that moves along one axis by one in each step.
Value LoopReversal::placeStack(PadOp pad) {
  Shape low(pad.getLow()), row(getShape(pad.getInput()));
  ArrayRef<Dim> whole = getShape(pad);
  auto *moving = llvm::find_if(low, [&](const Dim &x) { return !isSteady(x); });
  int64_t axis = moving - low.begin();
  if (moving == low.end() ||
      ArrayRef(withSize(row, axis, whole[axis])) != whole || row[axis] != 1)
    return nullptr;
  bool isRising = isSteady(*moving - step);
  Dim first = isRising ? *moving - step : *moving + step - (steps - 1);
  if (!isSteady(first))
    return nullptr;
  // With no step, the row may be anywhere.
  *moving = min(max(first, 0), whole[axis] - steps);

  row.erase(row.begin() + axis);
  row.insert(row.begin(), steps);
  Value rows = b.moveAxis(b.reshape(stack(pad.getInput()), row), 0, axis);
  return padTo(b, isRising ? rows : reverse(b, rows, axis), low, whole);
}

Value LoopReversal::scatterStacks(ScatterOp scatter) {
  Value updates = b.moveAxis(stack(scatter.getUpdates()), 0, scatter.getAxis());
  Values indices = llvm::map_to_vector(
      scatter.getIndices(), [&](Value index) { return stack(index); });
  return b.scatter(getZeroGradient(b, scatter), updates, indices,
                   scatter.getAxis(), Combiner::Sum);
}

Value LoopReversal::accumulate(Value share) {
  Value zero;
  {
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(backward);
    zero = getZeroGradient(b, share);
  }
  Value total = extend(backward, zero, share, share.getType());
  mlir::OpBuilder::InsertionGuard guard(b);
  Operation *yield = backward.getBody()->getTerminator();
  b.setInsertionPoint(yield);
  mlir::BlockArgument sum = backward.getBody()->getArguments().back();
  yield->setOperand(sum.getArgNumber(), b.apply(Fn::Add, {sum, share}));
  return total;
}

//===----------------------------------------------------------------------===//
// The values of the forward body
//===----------------------------------------------------------------------===//

void LoopReversal::provideForwardValues() {
  mlir::Block *from = forward.getBody(), *to = backward.getBody();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*to)))
    if (mlir::isOpTriviallyDead(&op))
      op.erase();

  llvm::SetVector<Value> needed;
  auto needOperands = [&](Operation *root) {
    root->walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (operand.getParentBlock() == from)
          needed.insert(operand);
    });
  };
  needOperands(backward);
  SmallVector<Operation *> repeated;
  for (Operation &op : llvm::reverse(*from)) {
    auto mustRepeat = [&](Value result) {
      return needed.contains(result) &&
             (isView(&op) || op.getNumOperands() + op.getNumRegions() == 0 ||
              !isSteady(getShape(result)));
    };
    if (isa<BindOp>(op) || llvm::any_of(op.getResults(), mustRepeat)) {
      repeated.push_back(&op);
      needOperands(&op);
      needed.set_subtract(op.getResults());
    }
  }

  mlir::OpBuilder::InsertionGuard guard(b);
  mlir::Block::iterator start = to->begin();
  mlir::IRMapping provided;
  for (Value value : needed) {
    b.setInsertionPoint(backward);
    Value stacked = stack(value);
    b.setInsertionPoint(to, start);
    provided.map(value, takeRow(stacked, value));
  }
  b.setInsertionPoint(to, start);
  for (Operation *op : llvm::reverse(repeated))
    b.clone(*op, provided);
  backward.walk([&](Operation *op) {
    for (mlir::OpOperand &operand : op->getOpOperands())
      operand.set(provided.lookupOrDefault(operand.get()));
  });
}
