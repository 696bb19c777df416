// Binds symbols, and runs the operations of a model in order.

#include "Primitives.h"
#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"

using namespace dlc;
using namespace dlc::graph;

using Tensors = std::vector<Tensor>;

namespace {
class Interpreter {
public:
  explicit Interpreter(Symbols symbols) : symbols(std::move(symbols)) {}

  FailureOr<Tensors> run(mlir::Block &block, ArrayRef<Tensor> arguments);

private:
  LogicalResult run(Operation *op);
  LogicalResult run(AssertOp op);
  LogicalResult run(LoopOp op);
  const Tensor *lookup(Value value) const;

  Symbols symbols;
  DenseMap<Value, const Tensor *> borrowed;
  DenseMap<Value, Tensor> live;
};
} // namespace

static FailureOr<Symbols> bindSymbols(mlir::func::FuncOp function,
                                      ArrayRef<Tensor> arguments) {
  if (arguments.size() != function.getNumArguments())
    return function.emitOpError("takes ")
           << function.getNumArguments() << " arguments, not "
           << arguments.size();

  Symbols symbols;
  for (auto [formal, actual] : llvm::zip(function.getArguments(), arguments))
    for (auto [dim, size] : llvm::zip(getShape(formal), actual.getShape()))
      if (const Atom *atom = dim.asAtom();
          atom && atom->kind == Atom::Kind::Symbol)
        symbols.try_emplace(atom->name, size);

  for (auto [formal, actual] : llvm::zip(function.getArguments(), arguments)) {
    auto expected = resolve(function, getShape(formal), symbols);
    if (failed(expected))
      return failure();
    if (actual.getShape() != ArrayRef(*expected) ||
        actual.getElementType() != getElementType(formal))
      return function.emitOpError("expects argument ")
             << formal.getArgNumber() << " to be " << getElementType(formal)
             << "[" << *expected << "], not " << actual.getElementType() << "["
             << actual.getShape() << "]";
  }
  return symbols;
}

FailureOr<Tensors> graph::evaluate(mlir::func::FuncOp function,
                                   ArrayRef<Tensor> arguments) {
  FailureOr<Symbols> symbols = bindSymbols(function, arguments);
  if (failed(symbols))
    return failure();
  return Interpreter(*symbols).run(function.front(), arguments);
}

const Tensor *Interpreter::lookup(Value value) const {
  return isa<mlir::BlockArgument>(value) ? borrowed.at(value) : &live.at(value);
}

FailureOr<Tensors> Interpreter::run(mlir::Block &block,
                                    ArrayRef<Tensor> arguments) {
  for (auto [formal, actual] : llvm::zip_equal(block.getArguments(), arguments))
    borrowed[formal] = &actual;
  DenseMap<Value, Operation *> lastUsers;
  for (Operation &op : block) {
    for (Value result : op.getResults())
      lastUsers[result] = &op;
    op.walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (operand.getParentBlock() == &block)
          lastUsers[operand] = &op;
    });
  }
  DenseMap<Operation *, SmallVector<Value>> dying;
  for (auto [value, user] : lastUsers)
    dying[user].push_back(value);

  Tensors results;
  for (Operation &op : block) {
    if (&op == block.getTerminator())
      for (Value result : op.getOperands())
        results.push_back(lookup(result)->clone());
    else if (failed(run(&op)))
      return failure();
    for (Value value : dying[&op])
      live.erase(value);
  }
  return results;
}

LogicalResult Interpreter::run(Operation *op) {
  if (auto assertion = dyn_cast<AssertOp>(op))
    return run(assertion);
  if (auto loop = dyn_cast<LoopOp>(op))
    return run(loop);
  FailureOr<Tensor> result = evaluate(
      op,
      llvm::map_to_vector(op->getOperands(),
                          [&](Value operand) { return lookup(operand); }),
      symbols);
  if (succeeded(result))
    live.try_emplace(op->getResult(0), std::move(*result));
  return result;
}

LogicalResult Interpreter::run(AssertOp op) {
  Dim lhs = substituteSymbols(op.getLhs(), symbols);
  Dim rhs = substituteSymbols(op.getRhs(), symbols);
  if (decide(op.getRelation(), lhs, rhs) == true)
    return success();
  return mlir::emitError(op.getLoc(), op.getMessage())
         << " (" << lhs << " vs " << rhs << ")";
}

LogicalResult Interpreter::run(LoopOp op) {
  size_t carried = op.getInits().size();
  Tensors results;
  for (Value init : op.getInits())
    results.push_back(lookup(init)->clone());
  for (Value stacked : op.getResults().drop_front(carried)) {
    auto shape = resolve(op, getShape(stacked), symbols);
    if (failed(shape))
      return failure();
    results.emplace_back(getElementType(stacked), *shape);
  }
  auto steps = resolve(op, op.getSteps(), symbols);
  if (failed(steps))
    return failure();

  for (int64_t step = 0; step < steps->front(); ++step) {
    symbols[op.getCounter()] = step;
    FailureOr<Tensors> yielded =
        run(*op.getBody(), ArrayRef(results).take_front(carried));
    if (failed(yielded))
      return failure();
    for (auto [position, result, value] : llvm::enumerate(results, *yielded)) {
      if (position < carried)
        result = std::move(value);
      else
        llvm::copy(value.getBytes(), result.getMutableBytes().begin() +
                                         step * value.getBytes().size());
    }
  }
  for (auto [result, tensor] : llvm::zip_equal(op.getResults(), results))
    live.try_emplace(result, std::move(tensor));
  return success();
}
