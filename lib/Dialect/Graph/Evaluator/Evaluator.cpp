// Binds symbols, and runs each operation's implementation.

#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "Primitives.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace dlc;
using namespace dlc::graph;

using Symbols = llvm::StringMap<int64_t>;

static FailureOr<SmallVector<int64_t>>
resolve(Operation *op, ArrayRef<Dim> dims, const Symbols &symbols) {
  SmallVector<int64_t> values;
  for (const Dim &dim : dims) {
    std::optional<int64_t> value = substituteSymbols(dim, symbols).asConstant();
    if (!value)
      return op->emitOpError("needs the value of ") << dim;
    values.push_back(*value);
  }
  return values;
}

ArrayRef<Dim> graph::getSymbolicAttribute(Operation *op) {
  return llvm::TypeSwitch<Operation *, ArrayRef<Dim>>(op)
      .Case([](SizesOp sizes) { return sizes.getValues(); })
      .Case([](SliceOp slice) { return slice.getStarts(); })
      .Case([](PadOp pad) { return pad.getLow(); })
      .Default(ArrayRef<Dim>());
}

LogicalResult graph::compute(SizesOp, Evaluation e) {
  llvm::copy(e.dims, e.result.getMutableElements<int64_t>().begin());
  return success();
}

LogicalResult graph::compute(IotaOp, Evaluation e) {
  auto elements = e.result.getMutableElements<int64_t>();
  std::iota(elements.begin(), elements.end(), int64_t());
  return success();
}

FailureOr<Tensor> graph::evaluate(Operation *op,
                                  ArrayRef<const Tensor *> operands,
                                  const Symbols &symbols) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return Tensor::view(constant);
  if (!isa<GraphDialect>(op->getDialect()) || op->getNumResults() != 1)
    return op->emitOpError("has no value to evaluate");
  return evaluateAs(getElementType(op->getResult(0)), op, operands, symbols);
}

FailureOr<Tensor> graph::evaluateAs(Type elementType, Operation *op,
                                    ArrayRef<const Tensor *> operands,
                                    const Symbols &symbols) {
  auto shape = resolve(op, getShape(op->getResult(0)), symbols);
  auto dims = resolve(op, getSymbolicAttribute(op), symbols);
  if (failed(shape) || failed(dims))
    return failure();
  if (llvm::any_of(*shape, [](int64_t size) { return size < 0; }))
    return op->emitOpError("has a negative size: [") << *shape << "]";

  Tensor result(elementType, *shape);
  LogicalResult computed =
      llvm::TypeSwitch<Operation *, LogicalResult>(op)
          .Case<SizesOp, IotaOp, ElementwiseOp, ReshapeOp, BroadcastOp,
                TransposeOp, SliceOp, PadOp, ConcatOp, GatherOp, ReduceOp,
                PoolOp, SoftmaxOp, NormalizeOp, MatMulOp, ConvOp>(
              [&](auto primitive) {
                return compute(primitive, Evaluation{operands, result, *dims});
              });
  if (failed(computed))
    return failure();
  return result;
}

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

static LogicalResult check(AssertOp op, const Symbols &symbols) {
  Dim lhs = substituteSymbols(op.getLhs(), symbols);
  Dim rhs = substituteSymbols(op.getRhs(), symbols);
  if (decide(op.getRelation(), lhs, rhs) == true)
    return success();
  return mlir::emitError(op.getLoc(), op.getMessage())
         << " (" << lhs << " vs " << rhs << ")";
}

FailureOr<std::vector<Tensor>> graph::evaluate(mlir::func::FuncOp function,
                                               ArrayRef<Tensor> arguments) {
  FailureOr<Symbols> symbols = bindSymbols(function, arguments);
  if (failed(symbols))
    return failure();

  DenseMap<Value, Operation *> lastUsers;
  for (Operation &op : function.front())
    for (Value operand : op.getOperands())
      lastUsers[operand] = &op;

  DenseMap<Value, Tensor> live;
  auto lookup = [&](Value value) -> const Tensor * {
    if (auto argument = dyn_cast<mlir::BlockArgument>(value))
      return &arguments[argument.getArgNumber()];
    return &live.at(value);
  };
  for (Operation &op : function.front().without_terminator()) {
    if (auto assertion = dyn_cast<AssertOp>(op)) {
      if (failed(check(assertion, *symbols)))
        return failure();
      continue;
    }
    FailureOr<Tensor> result =
        evaluate(&op, llvm::map_to_vector(op.getOperands(), lookup), *symbols);
    if (failed(result))
      return failure();
    live.try_emplace(op.getResult(0), std::move(*result));
    for (Value operand : op.getOperands())
      if (lastUsers.at(operand) == &op)
        live.erase(operand);
  }

  std::vector<Tensor> results;
  for (Value result : function.front().getTerminator()->getOperands())
    results.push_back(lookup(result)->clone());
  return results;
}
