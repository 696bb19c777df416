// What the passes that schedule kernels for a GPU, and their lowering, agree
// on.

#include "Planning.h"

#include <numeric>

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

int64_t cuda::getKnownFactor(const Dim &formula) {
  int64_t factor = std::abs(formula.getConstantTerm());
  for (const Term &term : formula.getTerms())
    factor = std::gcd(factor, term.coefficient);
  return factor;
}

int64_t cuda::getRun(const Access &access, const Loop &loop) {
  constexpr unsigned unused = 1 << 20;
  for (int64_t run = vectorBytes / getElementBytes(access.buffer); run > 1;
       run /= 2) {
    Loop element{unused, run};
    Dim start =
        substituteIndices(access.offset,
                          {{loop.id, run * loop.index() + element.index()}},
                          getRanges(element)) -
        element.index();
    if (!start.usesIndex(unused) && getKnownFactor(start) % run == 0)
      return run;
  }
  auto at = [&](int64_t step) {
    return atFirstIteration(
        substituteIndices(access.offset, {{loop.id, step}}));
  };
  return at(1) - at(0) == 1;
}

Dim cuda::countTiles(ArrayRef<Loop> loops, ArrayRef<int64_t> tile) {
  Dim count = 1;
  for (auto [loop, size] : llvm::zip_equal(loops, tile))
    count *= ceilDiv(loop.extent, size);
  return count;
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

Nest cuda::getProduct(ForOp nest) {
  auto inner = nest.getOps<Nest>();
  return llvm::hasSingleElement(inner) && isa<DotOp, AttendOp>(*inner.begin())
             ? *inner.begin()
             : nullptr;
}

/// A side of a tile: at most `wanted`, and at least that of one `mma`.
static int64_t fitTile(const Dim &extent, int64_t wanted) {
  return std::clamp<int64_t>(
      llvm::PowerOf2Ceil(extent.asConstant().value_or(wanted)), 16, wanted);
}

Choices cuda::chooseTiles(ForOp nest, TileSize size) {
  SmallVector<Loop> loops = getLoops(nest);
  Loop row = loops.end()[-2], column = loops.back();
  Nest product = getProduct(nest);
  Loop depth = getLoops(product).front();
  Choices choices{.tile = SmallVector<int64_t>(loops.size(), 1),
                  .vector = std::ssize(loops) - 1};
  int64_t &rows = choices.tile.end()[-2], &columns = choices.tile.back();

  auto dot = dyn_cast<DotOp>(*product);
  if (!dot) {
    // A warp has whole rows of scores, so the softmax needs no barrier.
    choices.rowBlock = rows =
        fitTile(row.extent, size == TileSize::Small ? 32 : 64);
    columns = fitTile(column.extent, 128);
    choices.depthBlock = fitTile(depth.extent, 64);
    choices.warpRows = rows / 16;
    choices.threads = choices.warpRows * warpThreads;
    choices.stages = 2;
    return choices;
  }

  // Each narrow copy takes registers for its address, as wide sums do.
  bool usesTensorCores = dot.getPrecision().has_value();
  int64_t bytes = usesTensorCores && isHalf(*dot.getPrecision())
                      ? 2
                      : getByteWidth(dot.getType());
  bool isCramped = bytes == 8;
  bool hasNarrowCopies = false;
  for (auto [access, side] : llvm::zip(getAccesses(dot), ArrayRef{row, column}))
    hasNarrowCopies |=
        getElementBytes(access.buffer) != bytes ||
        std::max(getRun(access, side), getRun(access, depth)) * bytes <
            leastWideCopy;
  // With little depth, tensor cores wait for the stores whatever the tile.
  bool isShallow = usesTensorCores &&
                   provablyLessEqual(getTripCount(getLoops(product)), 127);
  bool isLarge =
      size == TileSize::Large && !isCramped && !hasNarrowCopies && !isShallow;

  rows = fitTile(row.extent, isLarge ? 128 : size == TileSize::Small ? 32 : 64);
  columns = fitTile(column.extent, isLarge ? 128 : 64);
  choices.depthBlock =
      std::min(fitTile(depth.extent, 64),
               (isLarge || hasNarrowCopies ? 64 : 128) / bytes);
  std::optional<int64_t> steps =
      ceilDiv(depth.extent, choices.depthBlock).asConstant();
  choices.stages = std::clamp<int64_t>(steps.value_or(4) + 1, 2,
                                       rows + columns > 96 && !isLarge ? 3 : 4);
  choices.prefetch = usesTensorCores;

  // Square tiles for the warps need the fewest reads of shared memory.
  int64_t warps = isLarge && !usesTensorCores && rows * columns > 8192 ? 8 : 4;
  int64_t warpColumns = 1;
  for (; warps > 1 &&
         std::max(rows / choices.warpRows, columns / warpColumns) > 16;
       warps /= 2)
    (rows / choices.warpRows > columns / warpColumns ? choices.warpRows
                                                     : warpColumns) *= 2;
  choices.threads = choices.warpRows * warpColumns * warpThreads;

  // Blocks that run together then share both operands in the cache.
  choices.rowBlock =
      provablyLessEqual(column.extent, 8 * columns) ? rows : 8 * rows;
  return choices;
}

//===----------------------------------------------------------------------===//
// Teams
//===----------------------------------------------------------------------===//

SmallVector<Nest> cuda::getDivisibleNests(ForOp nest) {
  SmallVector<Nest> nests;
  nest.walk([&](Nest inner) {
    bool isInnermost = inner->getRegion(0).getOps<Nest>().empty();
    if (inner != nest && isInnermost && !isOrdered(inner))
      nests.push_back(inner);
  });
  return nests;
}

bool cuda::needsTeams(ForOp nest) {
  if (!nest.getOps<ScratchOp>().empty())
    return !nest.getOps<SortOp>().empty();
  constexpr int64_t leastTeamWork = 16;
  auto isLongAndContiguous = [](Nest loops, const Access &access) {
    return !loops.getIndices().empty() &&
           !provablyLessEqual(loops.getExtents().back(), leastTeamWork - 1) &&
           getRun(access, getLoops(loops).back()) > 0;
  };
  bool isLong = false, innerIsContiguous = false, outerIsContiguous = false;
  for (Nest inner : getDivisibleNests(nest)) {
    isLong |=
        !provablyLessEqual(getTripCount(getLoops(inner)), leastTeamWork - 1);
    inner->walk([&](Operation *op) {
      for (const Access &access : getAccesses(op)) {
        innerIsContiguous |= isLongAndContiguous(inner, access);
        outerIsContiguous |= isLongAndContiguous(nest, access);
      }
    });
  }
  return isLong && (innerIsContiguous || !outerIsContiguous);
}
