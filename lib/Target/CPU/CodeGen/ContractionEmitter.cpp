// The loops around the register tile of a contraction.

#include "ContractionEmitter.h"
#include "DotInstructions.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

/// Blocks are made equal, since threads start from equal numbers of tasks.
static Shape countSteps(ArrayRef<Loop> batch, const Loop &m, const Loop &n,
                        MatmulAttr schedule) {
  Dim tiles = ceilDiv(m.extent, schedule.getMr());
  int64_t maxTiles = schedule.getMc() / schedule.getMr();
  Dim blocks =
      provablyLessEqual(tiles, maxTiles) ? 1 : ceilDiv(tiles, maxTiles);
  Shape steps = getExtents(batch);
  steps.insert(schedule.getRowsFirst() ? steps.begin() : steps.end(), blocks);
  steps.append({ceilDiv(n.extent, schedule.getNr()), ceilDiv(tiles, blocks)});
  return steps;
}

Dim ContractionEmitter::countTasks(ForOp nest) {
  Contraction contraction = Contraction::get(nest);
  return product(countSteps(contraction.batch, contraction.m.front(),
                            contraction.n, getMatmulSchedule(nest)));
}

ContractionEmitter::ContractionEmitter(TileEmitter &emitter, ForOp nest,
                                       const Instance &outer)
    : emitter(emitter), formulas(emitter.formulas),
      contraction(Contraction::get(nest)), dot(contraction.getDot()),
      schedule(getMatmulSchedule(nest)), outer(outer),
      batchLoops(contraction.batch), m(contraction.m.front()), n(contraction.n),
      mr(schedule.getMr()), nr(schedule.getNr()), lanes(getLanes(nest)) {
  for (Loop &loop : llvm::concat<Loop>(batchLoops, llvm::MutableArrayRef(m),
                                       llvm::MutableArrayRef(n)))
    loop.extent = emitter.resolve(loop.extent, outer);
  steps = countSteps(batchLoops, m, n, schedule);
  if (int64_t size = schedule.getKc())
    kBlocks =
        max(ceilDiv(emitter.resolve(dot.getExtents().front(), outer), size), 1);
  if (ArrayRef<Dim> k = dot.getExtents(); k.size() > 1) {
    Dim length = emitter.resolve(k.back(), outer);
    if (!provablyLessEqual(length, maxRunningTerms))
      runs = max(ceilDiv(length, maxRunningTerms), 1);
  }
}

void ContractionEmitter::emit(std::optional<Range> tasks) {
  llvm::SaveAndRestore freeScratch(emitter.scratchUsed);
  int64_t rowBytes = nr * getByteWidth(dot.getType());
  tileAccumulators = emitter.allocateScratch(mr * rowBytes);
  if (kBlocks * runs != 1)
    blockAccumulators = emitter.allocateScratch(schedule.getMc() * rowBytes);
  emitLevel(0, Tile{{outer}}, tasks, 0);
}

void ContractionEmitter::emitLevel(size_t level, const Tile &batch,
                                   std::optional<Range> tasks,
                                   const Dim &block) {
  Dim tasksPerStep = product(ArrayRef(steps).drop_front(level + 1));
  Range range =
      tasks ? TileEmitter::cover(*tasks, tasksPerStep) : Range{0, steps[level]};
  auto clip = [&](const Dim &step) -> std::optional<Range> {
    if (!tasks || steps[level] == 1)
      return tasks;
    return emitter.clip(*tasks, step, tasksPerStep);
  };
  if (steps[level] == 1)
    range = {0, 1};

  size_t blockLevel = schedule.getRowsFirst() ? 0 : batchLoops.size();
  if (level <= batchLoops.size())
    return formulas.forEach(range.begin, range.end, [&](const Dim &step) {
      if (level == blockLevel)
        return emitLevel(level + 1, batch, clip(step), step);
      emitLevel(level + 1,
                TileEmitter::expand(batch,
                                    batchLoops[level - (level > blockLevel)],
                                    Slot{step, nullptr}, 1),
                clip(step), block);
    });

  emitter.forEachTile(
      n.extent, nr, lanes.width, range, {},
      [&](const Dim &panel, ArrayRef<Slot> columns, ValueRange) {
        Range tiles = clip(panel).value_or(Range{0, steps.back()});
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

  formulas.forEach(0, kBlocks * runs, [&](const Dim &step) {
    Dim kBlock = kBlocks == 1 ? 0 : floorDiv(step, runs);
    emitter.forEachTile(
        m.extent, mr, 1, strip.tiles, {},
        [&](const Dim &number, ArrayRef<Slot> rows, ValueRange) {
          Dim inBlock = rows.front().position - strip.firstTile * mr;
          if (std::ssize(rows) == mr && mr > 2)
            formulas.when(2 + step - kBlocks * runs, [&] {
              prefetchResiduals(strip, rows.front().position);
            });
          // Each block starts from zero, which keeps the running sums short.
          Values zeros(rows.size() * columns, zero);
          Values fresh =
              dot.isPaired()
                  ? emitPairedProducts(strip, number, rows, kBlock, zeros)
                  : emitProducts(strip, number, rows, kBlock,
                                 step - kBlock * runs, zeros);
          Values accumulators = formulas.when(step, fresh, [&] {
            Values totals =
                reload(blockAccumulators, inBlock, rows.size(), columns);
            for (auto [total, term] : llvm::zip_equal(totals, fresh))
              total = emitter.add(total, term);
            return totals;
          });

          Dim blocksLeft = kBlocks * runs - 1 - step;
          formulas.when(blocksLeft, [&] {
            spill(blockAccumulators, inBlock, accumulators, columns);
          });
          formulas.when(1 - blocksLeft,
                        [&] { emitEpilogue(strip, rows, accumulators); });
          return Values();
        });
  });
}

Tile ContractionEmitter::makeTile(const Strip &strip, ArrayRef<Slot> rows) {
  return TileEmitter::expand(TileEmitter::expand(strip.batch, m, rows, 1), n,
                             strip.columns, lanes.width);
}

Values ContractionEmitter::emitProducts(const Strip &strip, const Dim &number,
                                        ArrayRef<Slot> rows, const Dim &kBlock,
                                        const Dim &run, Values accumulators) {
  std::optional<Range> k, last;
  if (runs != 1)
    last = {run * maxRunningTerms, (run + 1) * maxRunningTerms};
  if (kBlocks != 1)
    k = {kBlock * schedule.getKc(), (kBlock + 1) * schedule.getKc()};
  size_t columns = strip.columns.size(), paired = 0;
  if (dot.getGrouped() && dot.getGroupBits() == 64 && lanes.width == 4 &&
      getTarget(dot).findDot(dot).getMatrix())
    paired = rows.size() / 2 * 2 * columns;
  accumulators = emitter.emitLoops(
      dot, 0, makeTile(strip, rows), k, accumulators,
      [&](Tile &step, ValueRange carried) {
        if (schedule.getPrefetch() && std::ssize(rows) == mr && mr > 2)
          emitPrefetch(strip, number, step, kBlock);
        else if (dot.getStreamed())
          emitter.prefetchStream(dot, step);
        size_t copies = step.instances.size() / carried.size();
        Values results =
            emitRowPairs(step, carried.take_front(paired), columns);
        if (paired > 0)
          step.instances.erase(step.instances.begin(),
                               step.instances.begin() + paired);
        results.append(emitter.accumulateProducts(
            dot, step, carried.drop_front(paired),
            [&](size_t instance) { return instance / copies; }));
        return results;
      },
      last);
  for (size_t first = 0; first < paired; first += 2 * columns)
    for (size_t i : llvm::seq(first, first + columns))
      separateRows(emitter.builder, accumulators[i], accumulators[i + columns]);
  return accumulators;
}

/// Equal loads are merged later.
Values ContractionEmitter::emitRowPairs(const Tile &step, Values accumulators,
                                        size_t columns) {
  auto load = [&](const Access &access, size_t number) {
    return emitter.loadGroups(
        emitter.locate(access, nullptr, step, step.instances[number]),
        dot.getGroupBits(), lanes);
  };
  for (size_t column : llvm::seq(columns)) {
    for (size_t i = column; i < accumulators.size(); i += 2 * columns) {
      Value upper = load(contraction.lhs, i),
            lower = load(contraction.lhs, i + columns);
      emitMatrixStep(emitter.builder, dot, upper, lower,
                     load(contraction.rhs, i), accumulators[i],
                     accumulators[i + columns]);
    }
  }
  return accumulators;
}

/// With the accumulators filling the registers, a long epilogue would spill
/// them all over. It runs in a loop over the stored tile instead. So does that
/// of an edge tile, which is then quicker to compile.
void ContractionEmitter::emitEpilogue(const Strip &strip, ArrayRef<Slot> rows,
                                      ValueRange accumulators) {
  size_t columns = strip.columns.size();
  Dim first = rows.front().position;
  // A paired tile leaves registers free, and has six operations for its scales.
  size_t maxUnrolledOps = dot.isPaired() ? 15 : 9;
  SmallVector<Operation *> epilogue = contraction.getEpilogue();
  bool isShort = epilogue.size() <= maxUnrolledOps &&
                 llvm::none_of(epilogue, [](Operation *op) {
                   return isa<mlir::math::MathDialect>(op->getDialect());
                 });
  if ((isShort && std::ssize(rows) == mr) || rows.size() == 1) {
    for (auto [i, slot] : llvm::enumerate(rows))
      emitEpilogueRow(strip, slot.position,
                      accumulators.slice(i * columns, columns));
    return;
  }
  spill(tileAccumulators, 0, accumulators, columns);
  formulas.forEach(0, std::ssize(rows), [&](const Dim &i) {
    emitEpilogueRow(strip, first + i, reload(tileAccumulators, i, 1, columns));
  });
}

void ContractionEmitter::emitEpilogueRow(const Strip &strip,
                                         const Dim &position,
                                         ValueRange accumulators) {
  Tile tile = makeTile(strip, Slot{position, nullptr});
  for (auto [instance, sum] : llvm::zip_equal(tile.instances, accumulators))
    instance.values[dot] = sum;
  for (Operation *op : contraction.getEpilogue())
    emitter.emitOp(op, tile);
}

void ContractionEmitter::spill(Value buffer, const Dim &firstRow,
                               ValueRange accumulators, size_t columns) {
  for (auto [i, sum] : llvm::enumerate(accumulators))
    emitter.store(sum, getAccumulatorPlace(buffer, firstRow, i, columns),
                  lanes);
}

Values ContractionEmitter::reload(Value buffer, const Dim &firstRow,
                                  size_t rows, size_t columns) {
  Values accumulators;
  for (size_t i : llvm::seq(rows * columns))
    accumulators.push_back(
        emitter.load(getAccumulatorPlace(buffer, firstRow, i, columns), lanes));
  return accumulators;
}

TileEmitter::Place ContractionEmitter::getAccumulatorPlace(Value buffer,
                                                           const Dim &firstRow,
                                                           size_t number,
                                                           size_t columns) {
  auto inTile = static_cast<int64_t>(number / columns * nr +
                                     number % columns * lanes.width);
  return {buffer, dot.getType(), firstRow * nr + inTile, 1};
}
