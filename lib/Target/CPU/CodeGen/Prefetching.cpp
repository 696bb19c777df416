// Fetches what a contraction will need soon.

#include "ContractionEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

/// In a packed operand, what is needed next lies right after the
/// current block of K. Each tile of rows fetches an equal slice of it.
void ContractionEmitter::emitPrefetch(const Strip &strip, const Dim &number,
                                      const Tile &step, const Dim &kBlock) {
  const Instance &instance = step.instances.front();
  Dim position;
  Dim length = 1;
  for (const Loop &loop : getLoops(dot)) {
    bool isBlocked = kBlocks != 1 && loop.id == getLoops(dot).front().id;
    Dim extent = isBlocked ? schedule.getKc() : loop.extent;
    position = position * extent + instance.indices.at(loop.id) -
               (isBlocked ? kBlock * extent : 0);
    length *= extent;
  }

  Type stored = getScalarType(contraction.rhs.buffer);
  int64_t line = cacheLineBytes / getByteWidth(stored);
  // The rows of a panel that one iteration of the innermost loop takes.
  int64_t group = dot.getGrouped() || dot.isPaired()
                      ? dot.getExtents().back().getConstantTerm()
                      : 1;
  Dim tiles = min(steps.back(), floorDiv(m.extent, mr));
  Dim stride = ceilDiv(nr, max(tiles, 1));
  // A paired step is long enough to fetch all that a single tile must.
  int64_t typicalTiles =
      dot.isPaired()
          ? 1
          : estimate(dot, atFirstIteration(contraction.m.front().extent)) / mr;
  int64_t lines =
      llvm::divideCeil(nr * group, line * std::max<int64_t>(typicalTiles, 1));
  if (stride.isConstant())
    lines = llvm::divideCeil(stride.getConstantTerm() * group, line);
  else
    stride = min(stride, lines * line / group);
  TileEmitter::Place current =
      emitter.locate(contraction.rhs, nullptr, step, instance);
  if (!current.stride)
    return;
  Dim next = current.offset + (length - position) * nr;
  Dim slice = next + ((number - strip.firstTile) * length + position) * stride;
  for (int64_t i : llvm::seq(lines))
    mlir::LLVM::Prefetch::create(
        emitter.builder,
        formulas.emitAddress(current.buffer, stored, slice + i * line),
        /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

/// A tile's residuals are short runs in many rows, which the processor
/// does not foresee. They can arrive while the products are summed.
void ContractionEmitter::prefetchResiduals(const Strip &strip,
                                           const Dim &firstRow) {
  SmallVector<Access> accesses;
  for (LoadOp load : contraction.nest.getOps<LoadOp>())
    if (isa<mlir::BlockArgument>(load.getBuffer()) && !load.getShift() &&
        load.getOffset().usesIndex(m.id) &&
        load.getOffset().getStride(n.id) == 1)
      accesses.push_back(getAccesses(load).front());
  if (accesses.empty() || provablyLessEqual(n.extent, nr))
    return;
  formulas.forEach(0, mr, [&](const Dim &row) {
    Tile tile = makeTile({strip.batch, strip.columns.take_front()},
                         Slot{firstRow + row, nullptr});
    for (const Access &access : accesses) {
      TileEmitter::Place place =
          emitter.locate(access, nullptr, tile, tile.instances.front());
      int64_t line = cacheLineBytes / getByteWidth(place.elementType);
      for (int64_t done = 0;
           place.stride && done < std::ssize(strip.columns) * lanes.width;
           done += line)
        mlir::LLVM::Prefetch::create(emitter.builder,
                                     formulas.emitAddress(place.buffer,
                                                          place.elementType,
                                                          place.offset + done),
                                     /*rw=*/0, /*hint=*/2, /*cache=*/1);
    }
  });
}
