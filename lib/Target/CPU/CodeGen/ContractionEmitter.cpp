// The loops around the register tile of a contraction.

#include "ContractionEmitter.h"
#include "dlc/Target/CPU/Processor.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

/// Blocks are made equal, since threads start from equal numbers of tasks.
static Shape countSteps(ArrayRef<Loop> loops, ScheduleAttr schedule) {
  ArrayRef<int64_t> tile =
      ArrayRef(schedule.getTile().asArrayRef()).take_back(2);
  Dim tiles = ceilDiv(loops.end()[-2].extent, tile[0]);
  int64_t maxTiles = schedule.getRowBlock() / tile[0];
  Dim blocks =
      provablyLessEqual(tiles, maxTiles) ? 1 : ceilDiv(tiles, maxTiles);
  Shape steps = getExtents(loops.drop_back(2));
  steps.append(
      {blocks, ceilDiv(loops.back().extent, tile[1]), ceilDiv(tiles, blocks)});
  return steps;
}

Dim ContractionEmitter::countTasks(ForOp nest) {
  return product(countSteps(getLoops(nest), nest.getScheduleAttr()));
}

ContractionEmitter::ContractionEmitter(TileEmitter &emitter, ForOp nest,
                                       const Instance &outer)
    : emitter(emitter), formulas(emitter.formulas), nest(nest),
      dot(*nest.getOps<DotOp>().begin()), schedule(nest.getScheduleAttr()),
      outer(outer), loops(getLoops(nest)),
      tileRows(schedule.getTile()[loops.size() - 2]),
      panelColumns(schedule.getTile()[loops.size() - 1]),
      lanes(getLanes(nest)) {
  for (Loop &loop : loops)
    loop.extent = emitter.resolve(loop.extent, outer);
  row = loops.end()[-2];
  column = loops.back();
  steps = countSteps(loops, schedule);
  if (int64_t size = schedule.getDepthBlock())
    depthBlocks =
        max(ceilDiv(emitter.resolve(dot.getExtents().front(), outer), size), 1);
  if (ArrayRef<Dim> depth = dot.getExtents(); depth.size() > 1) {
    Dim length = emitter.resolve(depth.back(), outer);
    if (!provablyLessEqual(length, maxRunningTerms))
      runs = max(ceilDiv(length, maxRunningTerms), 1);
  }
}

void ContractionEmitter::emit(std::optional<Range> tasks) {
  llvm::SaveAndRestore freeScratch(emitter.scratchUsed);
  int64_t rowBytes = panelColumns * getByteWidth(dot.getType());
  tileSums = emitter.allocateScratch(tileRows * rowBytes);
  if (depthBlocks * runs != 1)
    blockSums = emitter.allocateScratch(schedule.getRowBlock() * rowBytes);
  emitLevel(0, Tile{{outer}}, tasks, 0);
}

void ContractionEmitter::emitLevel(size_t level, const Tile &batch,
                                   std::optional<Range> tasks,
                                   const Dim &block) {
  Dim tasksPerStep = product(ArrayRef(steps).drop_front(level + 1));
  Range range =
      tasks ? TileEmitter::cover(*tasks, tasksPerStep) : Range{0, steps[level]};
  auto narrow = [&](const Dim &step) -> std::optional<Range> {
    if (!tasks || steps[level] == 1)
      return tasks;
    return emitter.narrow(*tasks, step, tasksPerStep);
  };
  if (steps[level] == 1)
    range = {0, 1};

  size_t blockLevel = loops.size() - 2;
  if (level <= blockLevel)
    return formulas.forEach(range.begin, range.end, [&](const Dim &step) {
      if (level == blockLevel)
        return emitLevel(level + 1, batch, narrow(step), step);
      emitLevel(
          level + 1,
          TileEmitter::expand(batch, loops[level], Slot{step, nullptr}, 1),
          narrow(step), block);
    });

  emitter.forEachTile(
      column.extent, panelColumns, lanes.width, range, {},
      [&](const Dim &panel, ArrayRef<Slot> columns, ValueRange) {
        Range tiles = narrow(panel).value_or(Range{0, steps.back()});
        Dim first = block * steps.back();
        emitStrip(
            {batch, columns, first, {first + tiles.begin, first + tiles.end}});
        return Values();
      });
}

void ContractionEmitter::emitStrip(const Strip &strip) {
  size_t columns = strip.columns.size();
  mlir::ImplicitLocOpBuilder &builder = emitter.builder;
  Value zero = mlir::arith::ConstantOp::create(
      builder, builder.getZeroAttr(emitter.getTileType(dot.getType(), lanes)));

  formulas.forEach(0, depthBlocks * runs, [&](const Dim &step) {
    Dim depthBlock = depthBlocks == 1 ? 0 : floorDiv(step, runs);
    emitter.forEachTile(
        row.extent, tileRows, 1, strip.tiles, {},
        [&](const Dim &number, ArrayRef<Slot> rows, ValueRange) {
          Dim inBlock = rows.front().position - strip.firstTile * tileRows;
          // Each block starts from zero, which keeps the running sums short.
          Values fresh = emitProducts(strip, number, rows, depthBlock,
                                      step - depthBlock * runs,
                                      Values(rows.size() * columns, zero));
          Values sums = formulas.when(step, fresh, [&] {
            Values totals = reload(blockSums, inBlock, rows.size(), columns);
            for (auto [total, term] : llvm::zip_equal(totals, fresh))
              total = emitter.add(total, term);
            return totals;
          });

          Dim blocksLeft = depthBlocks * runs - 1 - step;
          formulas.when(blocksLeft,
                        [&] { spill(blockSums, inBlock, sums, columns); });
          formulas.when(1 - blocksLeft,
                        [&] { emitEpilogue(strip, rows, sums); });
          return Values();
        });
  });
}

Tile ContractionEmitter::makeTile(const Strip &strip, ArrayRef<Slot> rows) {
  return TileEmitter::expand(TileEmitter::expand(strip.batch, row, rows, 1),
                             column, strip.columns, lanes.width);
}

Values ContractionEmitter::emitProducts(const Strip &strip, const Dim &number,
                                        ArrayRef<Slot> rows,
                                        const Dim &depthBlock, const Dim &run,
                                        Values sums) {
  std::optional<Range> depth, last;
  if (runs != 1)
    last = {run * maxRunningTerms, (run + 1) * maxRunningTerms};
  if (depthBlocks != 1)
    depth = {depthBlock * schedule.getDepthBlock(),
             (depthBlock + 1) * schedule.getDepthBlock()};
  return emitter.emitLoops(
      dot, 0, makeTile(strip, rows), depth, sums,
      [&](Tile &step, ValueRange carried) {
        if (schedule.getPrefetch() && std::ssize(rows) == tileRows &&
            tileRows > 2)
          emitPrefetch(strip, number, step, depthBlock);
        size_t copies = step.instances.size() / carried.size();
        return emitter.accumulateProducts(
            dot, step, carried,
            [&](size_t instance) { return instance / copies; });
      },
      last);
}

/// In a packed operand, what is needed next lies right after the current block
/// of depth. Each tile of rows fetches an equal slice of it.
void ContractionEmitter::emitPrefetch(const Strip &strip, const Dim &number,
                                      const Tile &step, const Dim &depthBlock) {
  const Instance &instance = step.instances.front();
  Dim position;
  Dim length = 1;
  for (const Loop &loop : getLoops(dot)) {
    bool isBlocked = depthBlocks != 1 && loop.id == getLoops(dot).front().id;
    Dim extent = isBlocked ? schedule.getDepthBlock() : loop.extent;
    position = position * extent + instance.indices.at(loop.id) -
               (isBlocked ? depthBlock * extent : 0);
    length *= extent;
  }

  int64_t line = cacheLineBytes / getByteWidth(dot.getType());
  Dim tiles = min(steps.back(), floorDiv(row.extent, tileRows));
  Dim stride = ceilDiv(panelColumns, max(tiles, 1));
  if (!stride.isConstant())
    stride = min(stride, line);
  TileEmitter::Place current =
      emitter.locate(getAccesses(dot).back(), nullptr, step, instance);
  if (!current.stride)
    return;
  Dim next = current.offset + (length - position) * panelColumns;
  Dim slice = next + ((number - strip.firstTile) * length + position) * stride;
  for (int64_t first = 0; first < stride.asConstant().value_or(line);
       first += line)
    mlir::LLVM::Prefetch::create(
        emitter.builder,
        formulas.emitAddress(current.buffer, dot.getType(), slice + first),
        /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

/// With the sums filling the registers, a long epilogue would spill them all
/// over. It runs in a loop over the stored tile instead.
void ContractionEmitter::emitEpilogue(const Strip &strip, ArrayRef<Slot> rows,
                                      ValueRange sums) {
  size_t columns = strip.columns.size();
  Dim first = rows.front().position;
  bool isShort = nest.getBody()->getOperations().size() <= 10 &&
                 llvm::none_of(*nest.getBody(), [](Operation &op) {
                   return isa<mlir::math::MathDialect>(op.getDialect());
                 });
  if (isShort || rows.size() == 1) {
    for (auto [i, slot] : llvm::enumerate(rows))
      emitEpilogueRow(strip, slot.position, sums.slice(i * columns, columns));
    return;
  }
  spill(tileSums, 0, sums, columns);
  formulas.forEach(0, std::ssize(rows), [&](const Dim &i) {
    emitEpilogueRow(strip, first + i, reload(tileSums, i, 1, columns));
  });
}

void ContractionEmitter::emitEpilogueRow(const Strip &strip,
                                         const Dim &position, ValueRange sums) {
  Tile tile = makeTile(strip, Slot{position, nullptr});
  for (auto [instance, sum] : llvm::zip_equal(tile.instances, sums))
    instance.values[dot] = sum;
  for (Operation &op : *nest.getBody())
    if (&op != dot)
      emitter.emitOp(&op, tile);
}

void ContractionEmitter::spill(Value buffer, const Dim &firstRow,
                               ValueRange sums, size_t columns) {
  for (auto [i, sum] : llvm::enumerate(sums))
    emitter.store(sum, getSumPlace(buffer, firstRow, i, columns), lanes);
}

Values ContractionEmitter::reload(Value buffer, const Dim &firstRow,
                                  size_t rows, size_t columns) {
  Values sums;
  for (size_t i : llvm::seq(rows * columns))
    sums.push_back(
        emitter.load(getSumPlace(buffer, firstRow, i, columns), lanes));
  return sums;
}

TileEmitter::Place ContractionEmitter::getSumPlace(Value buffer,
                                                   const Dim &firstRow,
                                                   size_t number,
                                                   size_t columns) {
  auto inTile = static_cast<int64_t>(number / columns * panelColumns +
                                     number % columns * lanes.width);
  return {buffer, dot.getType(), firstRow * panelColumns + inTile, 1};
}
