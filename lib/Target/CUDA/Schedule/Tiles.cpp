// Chooses the tiles of a contraction. Those for halves follow from the step
// `schedules` of benchmarks/gpu, on an H100.

#include "Planning.h"

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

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
  const Loop &m = contraction.m.front(), &n = contraction.n;
  const Dim &depth = contraction.k.front().extent;
  int64_t multiprocessors = getTarget(contraction.nest).getMultiprocessors();
  auto countBlocks = [&](int64_t rows, int64_t columns) {
    return estimate(contraction.nest, getTripCount(contraction.batch) *
                                          countTiles({m, n}, {rows, columns}));
  };
  // Such a block is alone on its multiprocessor, so nothing hides its epilogue.
  if (size == TileSize::Huge && !provablyLessEqual(depth, 767)) {
    auto getCost = [&](int64_t columns) {
      return getKnownDivisor(n.extent) % columns != 0
                 ? INT64_MAX
                 : llvm::divideCeilSigned(countBlocks(128, columns),
                                          multiprocessors) *
                       columns;
    };
    if (getCost(192) < getCost(256))
      return make(128, 192, 5, /*prefetch=*/true);
    if (getCost(256) < INT64_MAX)
      return make(128, 256, 4, /*prefetch=*/true);
  }
  if (provablyLessEqual(depth, 127))
    return make(64, 64, 3);
  // Fewer stages leave room for more blocks, if there are any.
  if (size <= TileSize::Large)
    return m.extent.isConstant() && countBlocks(128, 128) <= multiprocessors
               ? make(128, 128, 5, /*prefetch=*/true)
               : make(128, 128, 3);
  return 3 * countBlocks(64, 128) >= 2 * multiprocessors ? make(64, 128, 4)
                                                         : make(64, 64, 6);
}

/// Null where the general rule does as well.
static MatmulAttr chooseForHalves(const Contraction &contraction,
                                  TileSize size) {
  TargetAttr target = getTarget(contraction.nest);
  const Dim &rows = contraction.m.front().extent;
  if (target.getForced())
    return target.getForced();
  if (size != TileSize::Small)
    return target.getWgmma() && !provablyLessEqual(rows, 32)
               ? chooseWgmmaTiles(contraction, size)
               : nullptr;
  if (provablyLessEqual(rows, 16) ||
      provablyLessEqual(contraction.n.extent, 16) ||
      provablyLessEqual(contraction.k.front().extent, 32))
    return nullptr;
  // With so few blocks, only many stages hide the latency of memory.
  return MatmulAttr::get(target.getContext(), 32, 64, 64, /*warpsM=*/2,
                         /*warpsN=*/2, /*stages=*/6, /*groupM=*/1,
                         /*prefetch=*/true, /*wgmma=*/false);
}

/// A warp has whole rows of scores, so the softmax needs no barrier. Wider
/// elements need smaller tiles, to fit in shared memory and registers.
static MatmulAttr chooseAttentionTiles(const Contraction &contraction,
                                       TileSize size) {
  auto attend = cast<AttendOp>(*contraction.product);
  Type precision = attend.getPrecision().value_or(attend.getType());
  bool isDouble = precision.isF64();
  int64_t rows = fitTile(contraction.m.front().extent,
                         size == TileSize::Small || isDouble ? 32 : 64);
  int64_t keys = isHalf(precision) ? 64 : isDouble ? 16 : 32;
  // Values that are still to be rounded go through the registers of each warp.
  if (isHalf(precision) && getElementType(attend.getValues()) != precision)
    keys = rows;
  return MatmulAttr::get(attend.getContext(), rows,
                         fitTile(contraction.n.extent, isDouble ? 32 : 128),
                         fitTile(contraction.k.front().extent, keys),
                         /*warpsM=*/rows / 16, /*warpsN=*/1, /*stages=*/2,
                         /*groupM=*/1,
                         /*prefetch=*/false, /*wgmma=*/false);
}

MatmulAttr cuda::chooseTiles(const Contraction &contraction, TileSize size) {
  MLIRContext *context = contraction.nest->getContext();
  const Loop &m = contraction.m.front(), &n = contraction.n,
             &k = contraction.k.front();
  DotOp dot = contraction.getDot();
  if (!dot)
    return chooseAttentionTiles(contraction, size);

  // Each small copy takes registers for its address, as f64 accumulators do.
  Type precision = getTensorCoreType(dot);
  bool usesTensorCores = precision != nullptr;
  int64_t bytes = getByteWidth(
      precision && !precision.isTF32() ? precision : dot.getType());
  bool hasSmallCopies = false;
  for (auto [operand, side] :
       {std::pair(contraction.lhs, m), {contraction.rhs, n}})
    hasSmallCopies |=
        getElementBytes(operand.buffer) != bytes ||
        std::max(getRun(operand, side), getRun(operand, k)) * bytes <
            leastWideCopy;
  if (bytes == 2 && !hasSmallCopies)
    if (MatmulAttr tiles = chooseForHalves(contraction, size))
      return fit(tiles, contraction);

  // With a short K, tensor cores wait for the stores whatever the tile.
  bool isShallow = usesTensorCores && provablyLessEqual(k.extent, 127);
  bool isLarge =
      size <= TileSize::Large && bytes < 8 && !hasSmallCopies && !isShallow;

  int64_t rows = fitTile(m.extent, isLarge                   ? 128
                                   : size == TileSize::Small ? 32
                                                             : 64);
  int64_t columns = fitTile(n.extent, isLarge ? 128 : 64);
  // One `mma` takes 32 bytes of K.
  int64_t depth = std::clamp(fitTile(k.extent, 64), 32 / bytes,
                             (isLarge || hasSmallCopies ? 64 : 128) / bytes);
  std::optional<int64_t> steps = ceilDiv(k.extent, depth).asConstant();
  int64_t stages = std::clamp<int64_t>(steps.value_or(4) + 1, 2,
                                       rows + columns > 96 && !isLarge ? 3 : 4);

  // Square tiles for the warps need the fewest reads of shared memory.
  // Bytes need registers for their scales and zero points too.
  int64_t warps =
      (!usesTensorCores || bytes == 1) && rows * columns > 8192 ? 8 : 4;
  int64_t warpsM = 1, warpsN = 1;
  for (; warps > 1 && std::max(rows / warpsM, columns / warpsN) > 16;
       warps /= 2)
    (rows / warpsM > columns / warpsN ? warpsM : warpsN) *= 2;

  return MatmulAttr::get(context, rows, columns, depth, warpsM, warpsN, stages,
                         chooseGroupM(contraction, columns),
                         /*prefetch=*/usesTensorCores, /*wgmma=*/false);
}
