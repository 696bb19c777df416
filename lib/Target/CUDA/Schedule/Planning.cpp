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

SmallVector<int64_t> cuda::getTile(Nest nest) {
  LoopsAttr schedule = getLoopsSchedule(nest);
  return schedule ? llvm::to_vector(schedule.getTile().asArrayRef())
                  : SmallVector<int64_t>(nest.getIndices().size(), 1);
}

int64_t cuda::getTeamSize(Nest nest) {
  return getLoopsSchedule(nest) ? getLoopsSchedule(nest).getThreads() : 1;
}

std::optional<int64_t> cuda::getRequiredThreads(ForOp nest) {
  if (MatmulAttr schedule = getMatmulSchedule(nest))
    return schedule.getWarpsM() * schedule.getWarpsN() * warpThreads;
  int64_t teamSize = getTeamSize(nest);
  bool hasBarriers = false;
  nest.walk([&](Operation *op) {
    hasBarriers |=
        isa<SortOp>(op) || (teamSize > warpThreads && isa<ReduceOp, DotOp>(op));
  });
  return hasBarriers ? std::optional(teamSize) : std::nullopt;
}

Dim cuda::countBlocks(ForOp nest, int64_t threads) {
  MatmulAttr schedule = getMatmulSchedule(nest);
  if (!schedule) {
    Dim tiles =
        nest.getOrdered() ? 1 : countTiles(getLoops(nest), getTile(nest));
    return ceilDiv(tiles * getTeamSize(nest), threads);
  }
  Contraction contraction = Contraction::get(nest);
  return getTripCount(contraction.batch) *
         countTiles({contraction.m.front(), contraction.n},
                    {schedule.getM(), schedule.getN()});
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

/// A side of a tile: at most `wanted`, and at least that of one `mma`.
static int64_t fitTile(const Dim &extent, int64_t wanted) {
  return std::clamp<int64_t>(
      llvm::PowerOf2Ceil(extent.asConstant().value_or(wanted)), 16, wanted);
}

static int64_t chooseGroupM(const Contraction &contraction, int64_t columns) {
  return provablyLessEqual(contraction.n.extent, 8 * columns) ? 1 : 8;
}

/// Drops the columns and stages that a contraction has no use for.
static MatmulAttr fit(MatmulAttr tiles, const Contraction &contraction) {
  int64_t columns = fitTile(contraction.n.extent, tiles.getN());
  int64_t stages = tiles.getStages();
  if (auto steps =
          ceilDiv(contraction.k.front().extent, tiles.getK()).asConstant())
    stages = std::min(stages,
                      std::max<int64_t>(*steps + 1, 2 + (tiles.getWgmma() &&
                                                         tiles.getPrefetch())));
  return MatmulAttr::get(tiles.getContext(), tiles.getM(), columns,
                         tiles.getK(), tiles.getWarpsM(), tiles.getWarpsN(),
                         stages, chooseGroupM(contraction, columns),
                         tiles.getPrefetch(), tiles.getWgmma());
}

static MatmulAttr chooseWgmmaTiles(const Contraction &contraction,
                                   TileSize size) {
  auto make = [&](int64_t m, int64_t n, int64_t stages, bool prefetch = false) {
    return MatmulAttr::get(contraction.nest->getContext(), m, n, /*k=*/64,
                           /*warpsM=*/m / 16, /*warpsN=*/1, stages,
                           /*groupM=*/1, prefetch, /*wgmma=*/true);
  };
  const Dim &depth = contraction.k.front().extent;
  int64_t columns = getKnownDivisor(contraction.n.extent);
  // Such a block is alone on its multiprocessor, so nothing hides its epilogue.
  if (size == TileSize::Huge && !provablyLessEqual(depth, 1023) &&
      columns % 256 == 0)
    return make(128, 256, 4, /*prefetch=*/true);
  if (size <= TileSize::Large && !provablyLessEqual(depth, 127))
    return make(128, 128, 3);
  return make(64, 64, 4);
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
                           /*prefetch=*/false, /*wgmma=*/false);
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
  TargetAttr target = getTarget(dot);
  if (bytes == 2 && !hasSmallCopies) {
    if (target.getForced())
      return fit(target.getForced(), contraction);
    if (target.getWgmma() && size != TileSize::Small &&
        !provablyLessEqual(m.extent, 32))
      return fit(chooseWgmmaTiles(contraction, size), contraction);
  }
  // With a short K, tensor cores wait for the stores whatever the tile.
  bool isShallow = usesTensorCores && provablyLessEqual(k.extent, 127);
  bool isLarge =
      size <= TileSize::Large && bytes < 8 && !hasSmallCopies && !isShallow;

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

  return MatmulAttr::get(context, rows, columns, depth, warpsM, warpsN, stages,
                         chooseGroupM(contraction, columns),
                         /*prefetch=*/usesTensorCores, /*wgmma=*/false);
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
