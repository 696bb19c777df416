// Gives each stored value of a graph its place in a buffer.

#include "Storage.h"
#include "mlir/IR/Builders.h"

using namespace dlc;
using namespace dlc::graph;

void dlc::assignStorage(mlir::Block &graph, const FusionPlan &plan,
                        ArrayRef<std::pair<Value, Storage>> outputs,
                        mlir::OpBuilder &builder, StorageMap &storage) {
  storage.insert_range(outputs);
  for (Operation &op : llvm::reverse(graph)) {
    for (Value value : op.getResults()) {
      if (plan.isStored(value) && !storage.contains(value))
        storage[value] = allocate(value, builder);
      if (isAssembled(&op))
        storage.insert_range(getPieces(&op, storage.at(value)));
    }
  }
}

Storage dlc::allocate(Value tensor, mlir::OpBuilder &builder) {
  Value buffer = program::AllocOp::create(
      builder, tensor.getLoc(), kernel::BufferType::get(getScalarType(tensor)),
      getTensorType(tensor).getNumElements(), {});
  return Storage::getDense(buffer, getShape(tensor));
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
