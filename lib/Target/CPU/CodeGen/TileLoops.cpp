// The loops around tiles: whole tiles, leftovers, and a thread's share of both.

#include "ContractionEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
namespace arith = mlir::arith;

static int64_t getTileSize(Nest nest, size_t position) {
  LoopsAttr schedule = getLoopsSchedule(nest);
  return schedule ? schedule.getTile()[position] : 1;
}

/// The tasks in one run of the loops from `first` on.
static Dim countTasksFrom(Nest nest, int64_t first) {
  Dim tasks = 1;
  if (LoopsAttr schedule = getLoopsSchedule(nest))
    for (int64_t position = first; position < schedule.getTasks(); ++position)
      tasks *=
          ceilDiv(nest.getExtents()[position], getTileSize(nest, position));
  return tasks;
}

/// For a shared nest, the tasks of one iteration. The last may have fewer.
static Dim countInnerTasks(ForOp nest) {
  return atFirstIteration(
      TileEmitter::countTasks(cast<ForOp>(nest.getBody()->back())));
}

Dim TileEmitter::countTasks(ForOp nest) {
  if (nest.getShared())
    return product(nest.getExtents()) * countInnerTasks(nest);
  return getMatmulSchedule(nest) ? ContractionEmitter::countTasks(nest)
                                 : countTasksFrom(nest, 0);
}

void TileEmitter::emitFor(ForOp nest, const Tile &tile,
                          std::optional<Range> tasks) {
  if (getMatmulSchedule(nest)) {
    for (const Instance &instance : tile.instances)
      ContractionEmitter(*this, nest, instance).emit(tasks);
    return;
  }
  if (nest.getShared() && tasks)
    return emitShared(nest, tile.instances.front(), *tasks);
  if (!nest.getSchedule() || getLoopsSchedule(nest).getTasks() == 0)
    tasks.reset();
  emitLoops(nest, 0, tile, tasks, {}, [&](Tile &inner, ValueRange) {
    llvm::SaveAndRestore freeScratch(scratchUsed);
    for (Operation &op : *nest.getBody())
      emitOp(&op, inner);
    return Values();
  });
}

/// A thread gets its tasks in several chunks. The memo says for which
/// iteration, counted from 1, it has already filled the scratch.
void TileEmitter::emitShared(ForOp nest, const Instance &outer,
                             const Range &tasks) {
  Dim inner = countInnerTasks(nest);
  Range iterations =
      product(nest.getExtents()) == 1 ? Range{0, 1} : cover(tasks, inner);
  formulas.forEach(iterations.begin, iterations.end, [&](const Dim &number) {
    Tile tile{{outer}};
    for (auto [id, index] : llvm::zip_equal(
             nest.getIndices(),
             delinearize(number, nest.getExtents(), formulas.getRanges())))
      tile.instances.front().indices[id] = index;
    for (ScratchOp op : nest.getOps<ScratchOp>())
      emitOp(op, tile);

    Value tag = formulas.emit(number + 1);
    Value isNew = arith::CmpIOp::create(
        builder, arith::CmpIPredicate::ne, tag,
        mlir::LLVM::LoadOp::create(builder, tag.getType(), memo));
    formulas.when(formulas.bindIndex(
                      arith::ExtUIOp::create(builder, tag.getType(), isNew)),
                  [&] {
                    Tile own = tile;
                    for (Operation &op : llvm::drop_end(*nest.getBody()))
                      if (!isa<ScratchOp>(op))
                        emitOp(&op, own);
                    mlir::LLVM::StoreOp::create(builder, tag, memo);
                  });

    auto last = cast<ForOp>(nest.getBody()->back());
    Range part = clip(tasks, number, inner);
    part.end = formulas.bindIndex(formulas.emit(
        min(part.end, resolve(countTasks(last), tile.instances.front()))));
    formulas.when(part.end - part.begin, [&] { emitFor(last, tile, part); });
  });
}

/// The steps of a loop that hold any of `tasks`.
Range TileEmitter::cover(const Range &tasks, const Dim &tasksPerStep) {
  return {floorDiv(tasks.begin, tasksPerStep),
          ceilDiv(tasks.end, tasksPerStep)};
}

/// Those of `tasks` that lie in one step, counted from its start.
Range TileEmitter::clip(const Range &tasks, const Dim &step,
                        const Dim &tasksPerStep) {
  Dim start = step * tasksPerStep;
  // New indices keep the formulas of deeper loops short.
  Dim begin = formulas.bindIndex(formulas.emit(max(tasks.begin - start, 0)));
  Dim end =
      formulas.bindIndex(formulas.emit(min(tasks.end - start, tasksPerStep)));
  return {begin, end};
}

Values TileEmitter::emitLoops(Nest nest, size_t position, const Tile &tile,
                              std::optional<Range> tasks, ValueRange carried,
                              TileBody body, std::optional<Range> lastTiles) {
  // A group is one step, which starts at its first element.
  auto dot = dyn_cast<DotOp>(*nest);
  bool isGrouped = dot && dot.getGrouped();
  if (position + isGrouped == nest.getIndices().size()) {
    Tile innermost =
        isGrouped ? expand(tile, getLoops(nest).back(), Slot{0, nullptr}, 1)
                  : tile;
    return body(innermost, carried);
  }

  Loop loop = getLoops(nest)[position];
  Lanes lanes = getLanes(nest);
  int64_t width = lanes.index == loop.id ? lanes.width : 1;
  auto next = static_cast<int64_t>(position + 1);
  Dim tasksPerTile = countTasksFrom(nest, next);
  bool sharesDeeper = tasks && getLoopsSchedule(nest) &&
                      next < getLoopsSchedule(nest).getTasks();

  std::optional<Range> tiles;
  if (tasks)
    tiles = cover(*tasks, tasksPerTile);
  else if (next == std::ssize(nest.getIndices()))
    tiles = lastTiles;

  return forEachTile(
      resolve(loop.extent, tile.instances.front()), getTileSize(nest, position),
      width, tiles, carried,
      [&](const Dim &number, ArrayRef<Slot> slots, ValueRange values) {
        std::optional<Range> inner;
        if (sharesDeeper)
          inner = clip(*tasks, number, tasksPerTile);
        return emitLoops(nest, next, expand(tile, loop, slots, width), inner,
                         values, body, lastTiles);
      });
}

Tile TileEmitter::expand(const Tile &tile, const Loop &loop,
                         ArrayRef<Slot> slots, int64_t width) {
  Tile expanded{{}, width == 1 ? tile.lanes : Lanes{loop.id, width}};
  for (const Instance &outer : tile.instances) {
    for (const Slot &slot : slots) {
      Instance &instance = expanded.instances.emplace_back(outer);
      instance.indices[loop.id] = slot.position;
      if (slot.mask)
        instance.mask = slot.mask;
    }
  }
  return expanded;
}

/// Slots for `count` iterations from `start`, of which `remaining` exist.
SmallVector<Slot> TileEmitter::makeSlots(const Dim &start, int64_t count,
                                         int64_t width, const Dim &remaining) {
  Dim lane = width == 1 ? 0 : formulas.getLanes(width);
  SmallVector<Slot> slots;
  for (int64_t first = 0; first < count; first += width) {
    Slot &slot = slots.emplace_back(Slot{start + first + lane, nullptr});
    if (provablyLessEqual(first + width, remaining))
      continue;
    // What remains is less than a tile, so it fits 32-bit lanes.
    auto type = mlir::VectorType::get(width, builder.getI32Type());
    Value limit = builder.createOrFold<arith::TruncIOp>(
        builder.getI32Type(), formulas.emit(remaining - first));
    Value lanes =
        builder.createOrFold<arith::TruncIOp>(type, formulas.emit(lane));
    slot.mask = builder.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::slt, lanes, broadcastLike(builder, limit, type));
  }
  return slots;
}

/// The leftover counts as one more tile. If its size is known it is emitted as
/// it is; if not, it is made up of smaller tiles, and masks.
Values TileEmitter::forEachTile(const Dim &extent, int64_t size, int64_t width,
                                std::optional<Range> tiles, ValueRange carried,
                                SlotBody body) {
  const IndexRanges &ranges = formulas.getRanges();
  Dim whole = floorDiv(extent, size, ranges);
  Dim start = whole * size;
  Dim rest = extent - start;
  Range range = tiles.value_or(Range{0, whole + 1});

  Values values = formulas.forEach(
      range.begin, min(range.end, whole, ranges), carried,
      [&](const Dim &number, ValueRange values) {
        return body(number, makeSlots(number * size, size, width, size),
                    values);
      });
  if (rest == 0)
    return values;

  Dim isInRange = min(range.end - whole, whole + 1 - range.begin);
  return formulas.when(isInRange, values, [&] {
    if (std::optional<int64_t> count = rest.asConstant())
      return body(whole, makeSlots(start, *count, width, rest), values);

    if (width != 1) {
      int64_t step = std::max<int64_t>(size / width / 2, 1) * width;
      return formulas.forEach(0, ceilDiv(rest, step), values,
                              [&](const Dim &i, ValueRange values) {
                                return body(whole,
                                            makeSlots(start + i * step, step,
                                                      width, rest - i * step),
                                            values);
                              });
    }

    // One tile for each bit of the leftover.
    Values results = values;
    for (auto bit = static_cast<int64_t>(llvm::bit_floor<uint64_t>(size - 1));
         bit > 0; bit /= 2) {
      Dim done = floorDiv(rest, 2 * bit) * (2 * bit);
      results = formulas.when(rest - done - (bit - 1), results, [&] {
        return body(whole, makeSlots(start + done, bit, 1, bit), results);
      });
    }
    return results;
  });
}
