// One operand of a product, brought to shared memory a tile at a time.

#include "SharedTile.h"

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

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
  linesRunInDepth = alongDepth >= alongSide;
  run = type == kernel::getScalarType(operand.buffer)
            ? std::max<int64_t>({alongSide, alongDepth, 1})
            : 1;
  memory =
      thread.allocateShared(stages * side.tile * depth.tile * elementBytes);
}

/// What a line's chunks are combined with. Lines shorter than the banks are
/// wide share one.
Dim SharedTile::getPermutation(const Dim &line) const {
  constexpr int64_t banks = 8;
  int64_t chunks = std::min((linesRunInDepth ? depth : side).tile *
                                elementBytes / vectorBytes,
                            banks);
  const IndexRanges &ranges = thread.formulas.getRanges();
  if (linesRunInDepth || elementBytes == 2)
    return mod(floorDiv(line, banks / chunks, ranges), chunks, ranges);
  // Here a warp reads one line at a time, or for tf32 two chunks of four lines.
  return precision ? 2 * mod(line, chunks / 2, ranges) : 0;
}

Value SharedTile::getAddress(const Dim &stage, const Dim &sideIndex,
                             const Dim &depthIndex) {
  const Dim &line = linesRunInDepth ? sideIndex : depthIndex;
  const Dim &position = linesRunInDepth ? depthIndex : sideIndex;
  int64_t perChunk = vectorBytes / elementBytes;
  const IndexRanges &ranges = thread.formulas.getRanges();
  Dim offset = stage * (side.tile * depth.tile) +
               line * (linesRunInDepth ? depth : side).tile + position;
  Dim permutation = getPermutation(line);
  if (permutation != 0) {
    Dim chunk = mod(floorDiv(position, perChunk, ranges), 8, ranges);
    offset += (thread.formulas.bindExclusiveOr(chunk, permutation) - chunk) *
              perChunk;
  }
  return thread.formulas.emitAddress(memory, type, offset);
}

void SharedTile::fetch(const Dim &stage, const Dim &sideStart,
                       const Dim &depthStart) {
  kernel::FormulaEmitter &formulas = thread.formulas;
  const IndexRanges &ranges = formulas.getRanges();
  Type stored = kernel::getScalarType(operand.buffer);
  int64_t copiesInLine = (linesRunInDepth ? depth : side).tile / run;
  int64_t copies = side.tile * depth.tile / run;
  // Each copy keeps an address.
  thread.hasRegisterPressure |= copies > 8 * thread.threads;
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
    Dim line = floorDiv(number, copiesInLine, ranges);
    Dim position = mod(number, copiesInLine, ranges) * run;
    const Dim &across = linesRunInDepth ? line : position;
    const Dim &along = linesRunInDepth ? position : line;

    IndexMap indices = outer;
    indices[depth.loop.id] = depthStart + along;
    Dim &sideIndex = indices[side.loop.id] = sideStart + across;
    Dim valid = countValid(depth, depthStart, along, linesRunInDepth ? run : 1);
    if (!linesRunInDepth)
      valid *= countValid(side, sideStart, across, run);
    else if (!isWhole(side, side.tile))
      sideIndex = min(sideIndex, side.loop.extent - 1, ranges);

    Value source = formulas.emitAddress(
        thread.getBuffer(operand.buffer), stored,
        substituteIndices(operand.offset, indices, ranges));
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
