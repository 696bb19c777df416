// What the passes that schedule kernels for a GPU, and their lowering, agree
// on.

#include "Planning.h"

#include <numeric>

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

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
    if (!start.usesIndex(unused) && getKnownDivisor(start) % run == 0)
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

Dim cuda::countBlocks(const Contraction &contraction) {
  MatmulAttr schedule = getMatmulSchedule(contraction.nest);
  return getTripCount(contraction.batch) *
         countTiles({contraction.m.front(), contraction.n},
                    {schedule.getM(), schedule.getN()});
}

/// A side of a tile: at most `wanted`, and at least that of one `mma`.
static int64_t fitTile(const Dim &extent, int64_t wanted) {
  return std::clamp<int64_t>(
      llvm::PowerOf2Ceil(extent.asConstant().value_or(wanted)), 16, wanted);
}

MatmulAttr cuda::chooseTiles(const Contraction &contraction, TileSize size) {
  MLIRContext *context = contraction.nest->getContext();
  const Loop &m = contraction.m.front(), &n = contraction.n,
             &k = contraction.k.front();
  DotOp dot = contraction.getDot();
  if (!dot) {
    // A warp has whole rows of scores, so the softmax needs no barrier.
    int64_t rows = fitTile(m.extent, size == TileSize::Small ? 32 : 64);
    return MatmulAttr::get(context, rows, fitTile(n.extent, 128),
                           fitTile(k.extent, 64), /*warpsM=*/rows / 16,
                           /*warpsN=*/1, /*stages=*/2, /*groupM=*/1,
                           /*prefetch=*/false);
  }

  // Each small copy takes registers for its address, as f64 accumulators do.
  bool usesTensorCores = dot.getPrecision().has_value();
  int64_t bytes = usesTensorCores && isHalf(*dot.getPrecision())
                      ? 2
                      : getByteWidth(dot.getType());
  bool hasSmallCopies = false;
  for (auto [operand, side] :
       {std::pair(contraction.lhs, m), {contraction.rhs, n}})
    hasSmallCopies |=
        getElementBytes(operand.buffer) != bytes ||
        std::max(getRun(operand, side), getRun(operand, k)) * bytes <
            leastWideCopy;
  // With a short K, tensor cores wait for the stores whatever the tile.
  bool isShallow = usesTensorCores && provablyLessEqual(k.extent, 127);
  bool isLarge =
      size == TileSize::Large && bytes < 8 && !hasSmallCopies && !isShallow;

  int64_t rows = fitTile(m.extent, isLarge                   ? 128
                                   : size == TileSize::Small ? 32
                                                             : 64);
  int64_t columns = fitTile(n.extent, isLarge ? 128 : 64);
  int64_t depth = std::min(fitTile(k.extent, 64),
                           (isLarge || hasSmallCopies ? 64 : 128) / bytes);
  std::optional<int64_t> steps = ceilDiv(k.extent, depth).asConstant();
  int64_t stages = std::clamp<int64_t>(steps.value_or(4) + 1, 2,
                                       rows + columns > 96 && !isLarge ? 3 : 4);

  // Square tiles for the warps need the fewest reads of shared memory.
  int64_t warps = isLarge && !usesTensorCores && rows * columns > 8192 ? 8 : 4;
  int64_t warpsM = 1, warpsN = 1;
  for (; warps > 1 && std::max(rows / warpsM, columns / warpsN) > 16;
       warps /= 2)
    (rows / warpsM > columns / warpsN ? warpsM : warpsN) *= 2;

  int64_t groupM = provablyLessEqual(n.extent, 8 * columns) ? 1 : 8;
  return MatmulAttr::get(context, rows, columns, depth, warpsM, warpsN, stages,
                         groupM, /*prefetch=*/usesTensorCores);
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
