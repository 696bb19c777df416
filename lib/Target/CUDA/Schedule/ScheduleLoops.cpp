// Chooses threads and vectors for the nests that are not contractions.

#include "Planning.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_SCHEDULELOOPSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
using program::Launch;

using Tile = SmallVector<int64_t>;

static void setSchedule(Nest nest, ArrayRef<int64_t> tile,
                        int64_t threads = 1) {
  mlir::Builder builder(nest);
  nest.setScheduleAttr(
      builder.getAttr<LoopsAttr>(builder.getDenseI64ArrayAttr(tile), threads));
}

/// Whether neighbouring iterations share an element, as 4-bit codes do a byte.
static bool repeatsElements(const Access &access, const Loop &loop) {
  auto at = [&](int64_t step) {
    return substituteIndices(access.offset,
                             {{loop.id, 2 * loop.index() + step}});
  };
  return at(0) == at(1);
}

/// Vectors along the last loop, if most accesses that move with it can be.
static Tile chooseVectors(Nest nest) {
  SmallVector<Loop> loops = getLoops(nest);
  Tile tile(loops.size(), 1);
  if (loops.empty() || isOrdered(nest))
    return tile;
  constexpr int64_t maxLanes = 8;
  int64_t widest = 1, votes = 0;
  bool mayHaveVectors = true;
  nest->walk([&](Operation *op) {
    auto inner = dyn_cast<Nest>(op);
    mayHaveVectors &=
        !isa<ScratchOp>(op) &&
        !(inner && product(inner.getExtents()).usesIndex(loops.back().id));
    for (const Access &access : getAccesses(op)) {
      int64_t run = getRun(access, loops.back());
      widest = std::max(widest, run);
      if (!access.offset.usesIndex(loops.back().id))
        continue;
      if (!repeatsElements(access, loops.back()))
        votes += run > 1 ? 1 : -1;
      else if (getElementBytes(access.buffer) == 1)
        widest = maxLanes;
    }
  });
  if (mayHaveVectors && votes > 0)
    tile.back() = std::min(widest, maxLanes);
  return tile;
}

/// In a transpose, neighbouring threads write neighbouring elements, and each
/// reads a whole sector of memory.
static void tileTranspose(ForOp nest, Tile &tile) {
  constexpr int64_t sectorBytes = 32, leastExtent = 16;
  SmallVector<Loop> loops = getLoops(nest);
  if (loops.size() < 2 || tile.back() != 1 || !nest.getOps<Nest>().empty() ||
      provablyLessEqual(loops.back().extent, leastExtent - 1))
    return;
  for (LoadOp load : nest.getOps<LoadOp>()) {
    Access access = getAccesses(load).front();
    for (auto [position, loop] : llvm::enumerate(ArrayRef(loops).drop_back())) {
      if (access.offset.usesIndex(loops.back().id) &&
          getRun(access, loop) > 0 &&
          !provablyLessEqual(loop.extent, leastExtent - 1)) {
        tile[position] =
            std::min<int64_t>(sectorBytes / getElementBytes(access.buffer), 8);
        return;
      }
    }
  }
}

static void scheduleAlone(ForOp nest) {
  Tile tile = chooseVectors(nest);
  if (!nest.getOrdered())
    tileTranspose(nest, tile);
  // A thread takes all channels of a pixel, so that its neighbours have the
  // next pixels.
  if (std::optional<int64_t> last = tile.size() > 1
                                        ? nest.getExtents().back().asConstant()
                                        : std::nullopt;
      last > 1 && last <= 4 && tile.back() == 1 && !nest.getOrdered() &&
      nest.getOps<Nest>().empty() && !hasScratch(nest))
    tile.back() = *last;
  setSchedule(nest, tile);
}

static void scheduleTeams(ForOp nest, int64_t threads) {
  for (Nest inner : getDivisibleNests(nest))
    setSchedule(inner, chooseVectors(inner), threads);
  setSchedule(nest, Tile(nest.getIndices().size(), 1), threads);
}

/// How many threads leave each about `share` of the tiles.
static int64_t divide(int64_t tiles, int64_t share, int64_t least,
                      int64_t most) {
  return std::clamp<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(tiles, share)),
                             least, most);
}

static void schedule(Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  if (nest.getSchedule())
    return;
  if (nest.getOrdered() || !needsTeams(nest))
    return scheduleAlone(nest);

  Dim tiles;
  bool reduces = false;
  for (Nest inner : getDivisibleNests(nest)) {
    Dim count =
        atFirstIteration(countTiles(getLoops(inner), chooseVectors(inner)));
    tiles = max(tiles, count);
    reduces |= !isa<ForOp>(*inner);
  }
  std::optional<int64_t> known = tiles.asConstant();
  // A sort needs a block to itself. Threads that never meet need not share one.
  if (!nest.getOps<SortOp>().empty())
    return scheduleTeams(nest, divide(known.value_or(1024), 2, 2 * warpThreads,
                                      maxBlockThreads));
  if (!reduces)
    return scheduleTeams(nest, divide(known.value_or(512), 2, 2, 1 << 14));

  constexpr int64_t perThread = 8;
  if (known)
    return scheduleTeams(nest,
                         *known <= perThread * warpThreads
                             ? divide(*known, 2, 2, warpThreads)
                             : divide(*known, perThread, 2, maxBlockThreads));
  scheduleTeams(nest, warpThreads);
  if (launch.versionOn(tiles - 8 * perThread * warpThreads, symbols))
    scheduleTeams(nest, maxBlockThreads);
}

namespace {
struct ScheduleLoopsPass
    : cuda::impl::ScheduleLoopsPassBase<ScheduleLoopsPass> {
  void runOnOperation() override {
    if (failed(program::forEachLaunch(getOperation(), schedule)))
      signalPassFailure();
  }
};
} // namespace
