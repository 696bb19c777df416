// One operand of a product, brought to shared memory a tile at a time.

#include "SharedTile.h"

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
namespace arith = mlir::arith;

SharedTile::SharedTile(Thread &thread, const Access &operand, Type precision,
                       Axis side, Axis depth, int64_t stages,
                       const IndexMap &outer)
    : thread(thread), operand(operand), precision(precision),
      type(precision && isHalf(precision)
               ? thread.getI16Type()
               : kernel::getScalarType(operand.buffer)),
      elementBytes(getByteWidth(type)), side(side), depth(depth), outer(outer) {
  int64_t alongSide = getRun(operand, side.loop);
  int64_t alongDepth = getRun(operand, depth.loop);
  linesRunInDepth = alongDepth >= alongSide || elementBytes == 1;
  run = type == kernel::getScalarType(operand.buffer)
            ? std::max<int64_t>(linesRunInDepth ? alongDepth : alongSide, 1)
            : 1;
  stripWidth =
      std::min((linesRunInDepth ? depth : side).tile, lineBytes / elementBytes);
  memory =
      thread.allocateShared(stages * side.tile * depth.tile * elementBytes);
}

/// What a line's chunks are combined with. Lines shorter than the banks are
/// wide share one.
Dim SharedTile::getPermutation(const Dim &line) const {
  constexpr int64_t banks = lineBytes / vectorBytes;
  int64_t chunks = stripWidth * elementBytes / vectorBytes;
  const IndexRanges &ranges = thread.formulas.getRanges();
  if (linesRunInDepth || elementBytes == 2)
    return mod(floorDiv(line, banks / chunks, ranges), chunks, ranges);
  // Here a warp reads one line at a time, or for tf32 two chunks of four lines.
  return precision ? 2 * mod(line, chunks / 2, ranges) : 0;
}

Dim SharedTile::getPlainOffset(const Dim &stage, const Dim &line,
                               const Dim &position) const {
  Dim strip = floorDiv(position, stripWidth, thread.formulas.getRanges());
  return stage * (side.tile * depth.tile) +
         (strip * (countLines() - 1) + line) * stripWidth + position;
}

Value SharedTile::getAddress(const Dim &stage, const Dim &sideIndex,
                             const Dim &depthIndex) {
  const Dim &line = linesRunInDepth ? sideIndex : depthIndex;
  const Dim &position = linesRunInDepth ? depthIndex : sideIndex;
  int64_t perChunk = vectorBytes / elementBytes;
  const IndexRanges &ranges = thread.formulas.getRanges();
  Dim offset = getPlainOffset(stage, line, position);
  Dim permutation = getPermutation(line);
  if (permutation != 0) {
    Dim chunk = mod(floorDiv(position, perChunk, ranges), 8, ranges);
    offset += (thread.formulas.bindExclusiveOr(chunk, permutation) - chunk) *
              perChunk;
  }
  return thread.formulas.emitAddress(memory, type, offset);
}

/// The fields are those of "Matrix Descriptor Format" in the PTX manual.
Thread::SharedMatrix SharedTile::describe(const Dim &stage,
                                          const Dim &sideIndex,
                                          const Dim &depthIndex) {
  Dim offset = linesRunInDepth ? getPlainOffset(stage, sideIndex, depthIndex)
                               : getPlainOffset(stage, depthIndex, sideIndex);
  int64_t bytes = stripWidth * elementBytes;
  uint64_t nextStrip = countLines() * bytes / vectorBytes;
  uint64_t nextEightLines = 8 * bytes / vectorBytes;
  uint64_t swizzle = 1 + llvm::Log2_64(lineBytes / bytes);
  auto fields = static_cast<int64_t>(nextStrip << 16 | nextEightLines << 32 |
                                     swizzle << 62);
  Value base =
      mlir::LLVM::PtrToIntOp::create(thread, thread.getI64Type(), memory);
  Value start = arith::AddIOp::create(
      thread, arith::ShRUIOp::create(thread, base, thread.emit(4)),
      thread.emit(floorDiv(offset * elementBytes, vectorBytes)));
  return {arith::OrIOp::create(
              thread, start, arith::ConstantIntOp::create(thread, fields, 64)),
          linesRunInDepth};
}

Value SharedTile::getSource(const Dim &sideIndex, const Dim &depthIndex) {
  IndexMap indices = outer;
  indices[side.loop.id] = sideIndex;
  indices[depth.loop.id] = depthIndex;
  return thread.formulas.emitAddress(
      thread.getBuffer(operand.buffer), kernel::getScalarType(operand.buffer),
      substituteIndices(operand.offset, indices, thread.formulas.getRanges()));
}

void SharedTile::prefetch(const Dim &sideStart, const Dim &rank,
                          const Dim &blocks) {
  // With more, all blocks together would overflow the cache.
  constexpr int64_t mostForEachThread = 4;
  int64_t width = lineBytes / getElementBytes(operand.buffer);
  int64_t across = linesRunInDepth ? 1 : width, along = width / across;
  int64_t inStep = llvm::divideCeil(side.tile, across);
  Dim first = rank * thread.threads + thread.id,
      stride = blocks * thread.threads;
  for (int64_t round : llvm::seq(mostForEachThread)) {
    Dim number = thread.bind(first + round * stride, (round + 1) * stride);
    Dim depthIndex = floorDiv(number, inStep) * along;
    if (!provablyLessEqual(ceilDiv(depth.loop.extent, along) * inStep,
                           round * stride))
      thread.formulas.when(depth.loop.extent - depthIndex, [&] {
        thread.prefetch(getSource(
            min(sideStart + mod(number, inStep) * across, side.loop.extent - 1),
            depthIndex));
      });
  }
}

void SharedTile::fetch(const Dim &stage, const Dim &sideStart,
                       const Dim &depthStart) {
  kernel::FormulaEmitter &formulas = thread.formulas;
  const IndexRanges &ranges = formulas.getRanges();
  Type stored = kernel::getScalarType(operand.buffer);
  int64_t copiesInLine = stripWidth / run;
  int64_t copies = side.tile * depth.tile / run;
  // Each copy keeps an address.
  thread.hasRegisterPressure |=
      copies > 8 * thread.threads || dividesByName(operand.offset);
  auto isWhole = [](const Axis &axis, int64_t unit) {
    return getKnownDivisor(axis.loop.extent) % unit == 0;
  };
  // How many of `count` elements exist. With whole tiles it is the same for all
  // threads, and with whole runs all or none.
  auto countValid = [&](const Axis &axis, const Dim &start, const Dim &index,
                        int64_t count) {
    Dim left =
        axis.loop.extent - start - (isWhole(axis, axis.tile) ? 0 : index);
    left = max(left, 0, ranges);
    return isWhole(axis, count) ? min(left, 1, ranges) * count
                                : min(left, count, ranges);
  };

  struct Loaded {
    Value address, element;
  };
  SmallVector<Loaded> loaded;
  auto copy = [&](const Dim &number) {
    Shape place = delinearize(
        number,
        {copies / copiesInLine / countLines(), countLines(), copiesInLine},
        ranges);
    const Dim &line = place[1];
    Dim position = place[0] * stripWidth + place[2] * run;
    const Dim &across = linesRunInDepth ? line : position;
    const Dim &along = linesRunInDepth ? position : line;

    Dim sideIndex = sideStart + across;
    Dim valid = countValid(depth, depthStart, along, linesRunInDepth ? run : 1);
    if (!linesRunInDepth)
      valid *= countValid(side, sideStart, across, run);
    else if (!isWhole(side, side.tile))
      sideIndex = min(sideIndex, side.loop.extent - 1, ranges);

    Value source = getSource(sideIndex, depthStart + along);
    Value target = getAddress(stage, across, along);
    if (stored == type && run * elementBytes >= 4)
      return thread.copyAsync(target, source, run * elementBytes,
                              valid * elementBytes);
    // Too short for that instruction, or still to be rounded.
    loaded.push_back(
        {target, formulas
                     .when(valid, thread.constant(stored, 0),
                           [&] { return thread.load(source, stored, 1); })
                     .front()});
  };

  formulas.when(copies - thread.id, [&] {
    for (int64_t first = 0; first < copies; first += thread.threads)
      copy(thread.id + first);
    for (auto [address, element] : loaded)
      thread.store(address, stored == type
                                ? element
                                : roundToHalf(thread, element, precision));
  });
}
