// The tile of a product that a block computes, and its epilogue.

#include "BlockTile.h"

#include <numeric>

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

BlockTile::BlockTile(Thread &thread, ForOp nest)
    : schedule(getMatmulSchedule(nest)), thread(thread), nest(nest) {
  Contraction contraction = Contraction::get(nest);
  rows = {contraction.m.front(), schedule.getM()};
  columns = {contraction.n, schedule.getN()};
  ArrayRef<Loop> loops = contraction.batch;

  Dim rowTiles = ceilDiv(rows.loop.extent, rows.tile);
  Dim columnTiles = ceilDiv(columns.loop.extent, columns.tile);
  Shape extents = getExtents(loops);
  extents.push_back(rowTiles * columnTiles);
  Shape place = delinearize(thread.block, extents, thread.formulas.getRanges());
  for (auto [index, extent] : llvm::zip_equal(place, extents))
    index = thread.bind(index, extent);
  for (auto [loop, index] : llvm::zip(loops, place))
    batch[loop.id] = index;

  // Down a band of rows, and then along to the next columns.
  int64_t height = schedule.getGroupM();
  Dim band = thread.bind(floorDiv(place.back(), height * columnTiles),
                         ceilDiv(rowTiles, height));
  Dim inBand = thread.bind(place.back() - band * height * columnTiles,
                           height * columnTiles);
  Dim bandRows =
      getKnownDivisor(rowTiles) % height == 0
          ? height
          : thread.bind(min(rowTiles - band * height, height), height + 1);
  firstRow =
      thread.bind(band * height + mod(inBand, bandRows), rowTiles) * rows.tile;
  firstColumn =
      thread.bind(floorDiv(inBand, bandRows), columnTiles) * columns.tile;
}

WarpTile BlockTile::getWarpTile(int64_t width, Type precision,
                                Type accumulatorType, const SharedTile &left,
                                const SharedTile &right) {
  int64_t down = schedule.getWarpsM();
  int64_t across = schedule.getWarpsN();
  auto place = [&](int64_t unit, int64_t count, int64_t size) {
    Dim warp = mod(floorDiv(thread.id, unit * warpThreads), count);
    return thread.bind(warp, count) * (size / count);
  };
  return {thread,
          precision,
          accumulatorType,
          {rows.tile / down, width / across},
          {place(across, down, rows.tile), place(1, across, width)},
          left,
          right};
}

std::pair<Dim, Dim> BlockTile::clamp(const SharedTile::Axis &axis,
                                     const Dim &start, const Dim &unit,
                                     int64_t width) {
  Dim units = floorDiv(axis.loop.extent, width);
  Dim index = floorDiv(start, width) + unit;
  if (getKnownDivisor(axis.loop.extent) % axis.tile == 0)
    return {thread.bind(index, units) * width, 1};
  return {thread.bind(min(index, units - 1), units) * width, units - index};
}

void BlockTile::finish(WarpTile &warp, ValueRange accumulators) {
  using enum WarpTile::Side;
  Type type = accumulators.front().getType();
  int64_t bytes = getByteWidth(type);
  // Operands and addresses take about twice as many registers as the
  // accumulators, unless the operands stay in shared memory.
  thread.hasRegisterPressure |=
      std::ssize(accumulators) * bytes / 4 > (schedule.getWgmma() ? 64 : 32);
  // The padding spreads the rows of a warp over the banks.
  int64_t pitch = columns.tile + 8;
  thread.awaitCopies(0);
  thread.reuseShared();
  Value staged = thread.allocateShared(rows.tile * pitch * bytes);
  auto getAddress = [&](const Dim &row, const Dim &column) {
    return thread.formulas.emitAddress(staged, type, row * pitch + column);
  };
  for (int64_t i = 0; i < std::ssize(accumulators); i += warp.getRun(Columns))
    thread.store(getAddress(warp.locate(Rows, i / warp.count(Columns)),
                            warp.locate(Columns, i % warp.count(Columns))),
                 accumulators.slice(i, warp.getRun(Columns)));
  thread.barrier();

  int64_t width =
      std::gcd(getKnownDivisor(columns.loop.extent), vectorBytes / bytes);
  for (StoreOp store : nest.getOps<StoreOp>())
    width = std::min(
        width,
        std::max<int64_t>(getRun(getAccesses(store).front(), columns.loop), 1));
  int64_t runsInRow = columns.tile / width;
  int64_t passes = rows.tile * runsInRow / thread.threads;
  // Enough to have several loads in flight, and not so many that code grows.
  int64_t unrolled = std::gcd<int64_t>(
      passes, llvm::range_size(nest.getOps<LoadOp>()) > 2 ? 2 : 8);
  Value product = Contraction::get(nest).product->getResult(0);
  thread.repeat(passes / unrolled, {}, [&](const Dim &step, ValueRange) {
    Instances instances;
    for (int64_t pass : llvm::seq(unrolled)) {
      Dim number = (step * unrolled + pass) * thread.threads + thread.id;
      Dim row = floorDiv(number, runsInRow, thread.formulas.getRanges());
      Dim run = number - row * runsInRow;
      auto [rowIndex, rowCounts] = clamp(rows, firstRow, row);
      auto [columnIndex, columnCounts] =
          clamp(columns, firstColumn, run, width);
      for (auto [i, value] : llvm::enumerate(
               thread.load(getAddress(row, run * width), type, width))) {
        Instance &instance = instances.emplace_back(
            Instance{batch, {{product, value}}, min(rowCounts, columnCounts)});
        instance.indices[rows.loop.id] = rowIndex;
        instance.indices[columns.loop.id] =
            columnIndex + static_cast<int64_t>(i);
      }
    }
    LoopEmitter(thread).emitBlock(*nest.getBody(), instances);
    return Values();
  });
}
