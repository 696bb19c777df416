// Gives each stored value of a graph its place in a buffer.

#include "Storage.h"
#include "mlir/IR/Builders.h"

using namespace dlc;
using namespace dlc::graph;

DenseMap<Value, Storage> dlc::assignStorage(mlir::Block &graph,
                                            const FusionPlan &plan,
                                            ValueRange inputsAndOutputs,
                                            mlir::OpBuilder &builder) {
  DenseMap<Value, Storage> storage;
  auto placeDensely = [&](Value value, Value buffer) {
    storage.try_emplace(value, Storage::getDense(buffer, getShape(value)));
  };
  auto getBufferType = [](Value value) {
    return kernel::BufferType::get(getScalarType(value));
  };

  for (auto [input, buffer] : llvm::zip(graph.getArguments(), inputsAndOutputs))
    placeDensely(input, buffer);
  // Constants that share their data share a buffer, which then owns it.
  DenseMap<std::pair<Attribute, Type>, Value> constants;
  for (ConstantOp op : graph.getOps<ConstantOp>()) {
    Value &buffer = constants[{op.getValue(), getBufferType(op)}];
    if (!buffer)
      buffer = program::ConstantOp::create(builder, op.getLoc(),
                                           getBufferType(op), op.getValue(),
                                           /*offset=*/nullptr);
    placeDensely(op, buffer);
  }
  for (auto [output, buffer] :
       llvm::zip(graph.getTerminator()->getOperands(),
                 inputsAndOutputs.drop_front(graph.getNumArguments())))
    placeDensely(output, buffer);

  for (Operation &op : llvm::reverse(graph)) {
    for (Value value : op.getResults()) {
      if (plan.isStored(value) && !storage.contains(value))
        placeDensely(value, program::AllocOp::create(
                                builder, op.getLoc(), getBufferType(value),
                                getTensorType(value).getNumElements(), {}));
      if (isAssembled(&op))
        storage.insert_range(getPieces(&op, storage.at(value)));
    }
  }
  return storage;
}

SmallVector<std::pair<Value, Storage>> dlc::getPieces(Operation *op,
                                                      const Storage &whole) {
  if (auto pad = dyn_cast<PadOp>(op))
    return {{pad.getInput(), whole.getPart(pad.getLow())}};

  auto concat = cast<ConcatOp>(op);
  SmallVector<std::pair<Value, Storage>> pieces;
  Shape corner(concat.getType().getRank(), 0);
  for (Value input : concat.getInputs()) {
    pieces.emplace_back(input, whole.getPart(corner));
    corner[concat.getAxis()] += getShape(input)[concat.getAxis()];
  }
  return pieces;
}

Storage Storage::getDense(Value buffer, ArrayRef<Dim> shape) {
  Shape strides;
  for (size_t axis : llvm::seq(shape.size()))
    strides.push_back(product(shape.drop_front(axis + 1)));
  return {buffer, 0, strides};
}

Dim Storage::locate(ArrayRef<Dim> index) const {
  Dim result = offset;
  for (auto [position, stride] : llvm::zip_equal(index, strides))
    result += position * stride;
  return result;
}

Type dlc::getScalarType(Value tensor) {
  Type type = getElementType(tensor);
  if (!type.isUnsignedInteger())
    return type;
  return mlir::IntegerType::get(type.getContext(),
                                type.getIntOrFloatBitWidth());
}
