// Finds which rows of an image a kernel writes, and which the next one reads.

#include "Layer.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
using program::Launch;

std::optional<Layer> Layer::match(Launch launch) {
  ForOp nest = launch.function.getNest();
  auto reductions = nest.getOps<Nest>();
  if (launch.op.getCondition() || nest.getOrdered() || nest.getSchedule() ||
      nest.getIndices().size() < 4 || !llvm::hasSingleElement(reductions) ||
      !isa<DotOp, ReduceOp>(*reductions.begin()) ||
      !nest.getOps<ScratchOp>().empty() ||
      !llvm::hasSingleElement(nest.getOps<StoreOp>()))
    return std::nullopt;
  StoreOp store = *nest.getOps<StoreOp>().begin();
  Layer layer{launch, {}, launch.getBuffer(store.getBuffer())};
  std::optional<Dim> imageSize =
                         store.getOffset().getStride(layer.getImage().id),
                     rowSize = store.getOffset().getStride(layer.getRow().id);
  // Large weights are better fetched once, and paired.
  constexpr int64_t maxWeights = 1 << 14;
  Dim weights = product(layer.getReduction().getExtents()) *
                product(nest.getExtents().take_back(2));
  auto dot = dyn_cast<DotOp>(*layer.getReduction());
  if (store.getShift() || !imageSize || !rowSize || rowSize == 0 ||
      !store.getBuffer().hasOneUse() ||
      (dot && (dot.getPrecision() || !provablyLessEqual(weights, maxWeights))))
    return std::nullopt;
  layer.imageSize = *imageSize;
  layer.rowSize = *rowSize;
  return layer;
}

std::optional<Rows> Layer::findRows(Operation *user, Value argument,
                                    const Loop &row) const {
  auto accesses =
      llvm::filter_to_vector(getAccesses(user), [&](const Access &each) {
        return each.buffer == argument;
      });
  if (auto load = dyn_cast<LoadOp>(user);
      accesses.size() != 1 || (load && load.getShift()))
    return std::nullopt;
  SmallVector<Loop> loops = getLoopsInScope(user);
  Dim rest = accesses.front().offset - imageSize * getIndices(loops).front();
  Rows rows{floorDiv(atFirstIteration(rest), rowSize), 0, 1};
  rest -= rowSize * rows.first;
  for (const Loop &loop : llvm::drop_begin(loops)) {
    Dim step = rest.getStride(loop.id).value_or(0);
    std::optional<int64_t> count = floorDiv(step, rowSize).asConstant();
    if (!(count > 0) || step != rowSize * *count ||
        (loop.id != row.id && !loop.extent.isConstant()))
      continue;
    rest -= step * loop.index();
    if (loop.id == row.id)
      rows.stride = *count;
    else
      rows.window += (loop.extent.getConstantTerm() - 1) * *count;
  }
  IndexRanges ranges = getRanges(loops);
  if (!provablyLessEqual(0, rest, ranges) ||
      !provablyLessEqual(rest + 1, rowSize, ranges))
    return std::nullopt;
  return rows;
}

SmallVector<StoreOp> Layer::getStores() {
  SmallVector<StoreOp> stores;
  for (Launch each : {launch, border})
    if (each.op)
      each.function.walk([&](StoreOp store) { stores.push_back(store); });
  return stores;
}

Loop Layer::findRowLoop(StoreOp store) const {
  SmallVector<Loop> loops = getLoopsInScope(store);
  for (const Loop &loop : llvm::drop_begin(loops))
    if (store.getOffset().getStride(loop.id) == rowSize)
      return loop;
  return {getFreshIndex(store), 1};
}

bool Layer::linkTo(Layer &last) {
  size_t users = last.border.op ? 3 : 2;
  if (!last.result.getDefiningOp<program::AllocOp>() ||
      !last.result.hasNUses(users) ||
      !llvm::is_contained(launch.op.getBuffers(), last.result) ||
      !getElementType(last.result).isF32() ||
      last.getImage().extent != getImage().extent)
    return false;
  for (StoreOp store : last.getStores()) {
    std::optional<Rows> rows =
        last.findRows(store, store.getBuffer(), last.findRowLoop(store));
    if (!rows || rows->window != 1 ||
        getLoopsInScope(store).front().extent != last.getImage().extent)
      return false;
  }
  Value argument = launch.getArgument(last.result);
  std::optional<Rows> rows =
      argument.hasOneUse() && !isWritten(argument)
          ? last.findRows(*argument.user_begin(), argument, getRow())
          : std::nullopt;
  if (!rows || rows->first != 0 || rows->stride == 0)
    return false;
  stride = rows->stride;
  window = rows->window;
  return true;
}
