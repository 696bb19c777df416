// Bufferisation: gives each materialised value its place in a buffer.

#include "Storage.h"
#include "dlc/Dialect/Graph/IR/Segments.h"
#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Runtime/ProgramABI.h"
#include "mlir/IR/Builders.h"

using namespace dlc;
using namespace dlc::graph;

namespace {

/// The limits on materialising a value directly in part of another buffer.
struct Conditions {
  /// The segment from which the place exists.
  size_t segment = 0;
  /// A scatter writes over it.
  bool isOverwritten = false;
};

} // namespace

static bool isResized(Value value) {
  auto loop = value.getDefiningOp<LoopOp>();
  return loop && loop.isResized(cast<mlir::OpResult>(value).getResultNumber());
}

/// A reshape of a model's input can stay where that is, which nothing writes.
static Storage findPlace(Value value, const StorageMap &storage,
                         mlir::OpBuilder &builder) {
  auto reshape = value.getDefiningOp<ReshapeOp>();
  auto input =
      reshape ? dyn_cast<mlir::BlockArgument>(reshape.getInput()) : nullptr;
  if (!input || isa<LoopOp>(input.getOwner()->getParentOp()) ||
      storage.at(input).twin)
    return allocate(value, builder);
  return Storage::getDense(storage.at(input).buffer, getShape(value));
}

void dlc::assignStorage(mlir::Block &graph, const FusionPlan &plan,
                        ArrayRef<std::pair<Value, Storage>> outputs,
                        mlir::OpBuilder &builder, StorageMap &storage) {
  Segments<BindOp> segments(graph);
  DenseMap<Value, Conditions> placed;
  auto offer = [&](Value value, const Storage &place, Conditions conditions) {
    conditions.segment =
        std::max({conditions.segment, segments.find(getShape(value)),
                  segments.find(place.offset), segments.find(place.strides)});
    if (storage.contains(value) || isResized(value) ||
        !segments.startsBefore(conditions.segment, value.getDefiningOp()) ||
        (conditions.isOverwritten && !value.hasOneUse()) ||
        (place.firstRow && value.getDefiningOp<LoopOp>()))
      return;
    storage[value] = place;
    placed[value] = conditions;
  };

  for (const auto &[value, place] : outputs)
    offer(value, place, {});
  for (Operation &op : llvm::reverse(graph)) {
    for (Value value : op.getResults()) {
      if (isResized(value))
        storage[value] = Storage::getDense(
            program::GrowableOp::create(builder, value.getLoc(),
                                        getBufferType(value)),
            getShape(value));
      else if (plan.isMaterialized(value) && !storage.contains(value))
        storage[value] = findPlace(value, storage, builder);
      bool reshapesStored = isa<ReshapeOp>(op) && plan.isMaterialized(value) &&
                            plan.isMaterialized(op.getOperand(0));
      if (!reshapesStored && !isAssembled(&op))
        continue;
      Conditions conditions = placed.lookup(value);
      conditions.segment =
          std::max(conditions.segment, segments.find(getShape(value)));
      conditions.isOverwritten |= isa<ScatterOp>(op);
      for (const auto &[piece, place] : getPieces(&op, storage.at(value)))
        offer(piece, place, conditions);
    }
  }
}

Storage dlc::allocate(Value tensor, mlir::OpBuilder &builder) {
  Value buffer =
      program::AllocOp::create(builder, tensor.getLoc(), getBufferType(tensor),
                               getTensorType(tensor).getNumElements(), {});
  return Storage::getDense(buffer, getShape(tensor));
}

SmallVector<std::pair<Value, Storage>> dlc::getPieces(Operation *op,
                                                      const Storage &whole) {
  if (auto pad = dyn_cast<PadOp>(op))
    return {{pad.getInput(), whole.getPart(pad.getLow())}};

  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    Storage piece = Storage::getDense(whole.buffer, getShape(reshape));
    if (whole.strides != piece.strides)
      return {};
    piece = Storage::getDense(whole.buffer, getShape(reshape.getInput()));
    piece.offset = whole.offset;
    return {{reshape.getInput(), piece}};
  }
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return {{scatter.getInput(), whole}};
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

Storage Storage::getState(Value buffer, ArrayRef<Dim> shape, StateAttr state,
                          bool hasRows) {
  Shape room(shape);
  if (state.getAxis() >= 0)
    room[state.getAxis()] = max(room[state.getAxis()], getStateCapacity());
  Storage place = getDense(buffer, room);
  if (hasRows) {
    place.strides.front() *= 1 - isOnSequences();
    place.firstRow = 0;
  }
  return place;
}

Storage Storage::getPart(ArrayRef<Dim> corner) const {
  Storage part{buffer, offset, strides};
  for (auto [position, stride] : llvm::zip_equal(corner, strides))
    part.offset += position * stride;
  if (firstRow)
    part.firstRow = *firstRow + corner.front();
  return part;
}

Dim Storage::locate(ArrayRef<Dim> index) const {
  Storage part = getPart(index);
  if (!firstRow)
    return part.offset;
  Dim entry = *part.firstRow * isOnSequences() * sizeof(int64_t);
  return part.offset + loadWord(getRowTable() + entry) *
                           (dlc::rowOffsetUnit /
                            getByteWidth(kernel::getElementType(buffer)));
}
