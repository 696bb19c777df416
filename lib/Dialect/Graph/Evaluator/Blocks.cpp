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
  void run(BindOp op);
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

  Symbols symbols = {{getCallNumber().asAtom()->name, 0},
                     {getRandomKey().asAtom()->name, 0}};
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
  if (isa<PrintOp>(op))
    return success();
  if (auto loop = dyn_cast<LoopOp>(op))
    return run(loop);
  if (auto bind = dyn_cast<BindOp>(op)) {
    run(bind);
    return success();
  }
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

void Interpreter::run(BindOp op) {
  for (auto [name, value] : llvm::zip_equal(
           op.getNames(), lookup(op.getInput())->getElements<int64_t>()))
    symbols[name.asAtom()->name] = std::clamp(
        value, name.asAtom()->isSigned ? -maxBoundSize : 0, maxBoundSize);
}

LogicalResult Interpreter::run(LoopOp op) {
  Tensors results;
  for (Value init : op.getInits())
    results.push_back(lookup(init)->clone());
  size_t carried = results.size();
  std::vector<Tensors> steps;

  auto limit = resolve(op, op.getSteps(), symbols);
  if (failed(limit))
    return failure();
  while (std::ssize(steps) < limit->front()) {
    symbols[op.getCounter()] = op.getReverse()
                                   ? limit->front() - 1 - std::ssize(steps)
                                   : std::ssize(steps);
    FailureOr<Tensors> yielded = run(*op.getBody(), results);
    if (failed(yielded))
      return failure();
    std::move(yielded->begin(), yielded->begin() + carried, results.begin());
    steps.push_back(std::move(*yielded));
    if (op.getCondition() &&
        substituteSymbols(*op.getCondition(), symbols) == 0)
      break;
  }

  if (op.getReverse())
    std::ranges::reverse(steps);
  for (size_t position : llvm::seq<size_t>(carried, op.getNumResults())) {
    // With no step to tell them, the sizes that only the body knows are 0.
    SmallVector<int64_t> shape = {std::ssize(steps)};
    for (auto [axis, inside, after] :
         llvm::enumerate(getShape(op.getYielded(position)),
                         getShape(op.getResult(position)).drop_front()))
      shape.push_back(
          !steps.empty() ? steps.front()[position].getShape()[axis]
          : inside == after
              ? max(substituteSymbols(after, symbols), 0).getConstantTerm()
              : 0);
    char *target =
        results.emplace_back(getElementType(op.getResult(position)), shape)
            .getMutableBytes()
            .data();
    for (const Tensors &yielded : steps)
      target = llvm::copy(yielded[position].getBytes(), target);
  }
  for (auto [result, tensor] : llvm::zip_equal(op.getResults(), results))
    live.try_emplace(result, std::move(tensor));
  return success();
}
