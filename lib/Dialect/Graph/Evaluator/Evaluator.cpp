// Finds the sizes of one operation, and runs its implementation.

#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "Primitives.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace dlc;
using namespace dlc::graph;

FailureOr<SmallVector<int64_t>>
graph::resolve(Operation *op, ArrayRef<Dim> dims, const Symbols &symbols) {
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
                TransposeOp, SliceOp, ReindexOp, PadOp, ConcatOp, GatherOp,
                DescendOp, ScatterOp, ReduceOp, ScanOp, SortOp, PoolOp,
                SoftmaxOp, NormalizeOp, MatMulOp, ConvOp>([&](auto primitive) {
            return compute(primitive,
                           Evaluation{operands, result, *dims, symbols});
          })
          .Default([](Operation *op) {
            return op->emitOpError("has no value to evaluate");
          });
  if (failed(computed))
    return failure();
  return result;
}
