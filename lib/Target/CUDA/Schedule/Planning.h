// What the passes that schedule kernels for a GPU, and their lowering, agree
// on.

#ifndef DLC_LIB_TARGET_CUDA_SCHEDULE_PLANNING_H
#define DLC_LIB_TARGET_CUDA_SCHEDULE_PLANNING_H

#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Target/CUDA/IR/CUDAAttrs.h"

namespace dlc::cuda {

inline constexpr int64_t warpThreads = 32;
/// So many threads can each have 128 registers.
inline constexpr int64_t maxBlockThreads = 512;
inline constexpr int64_t usualBlockThreads = 128;
/// The widest load. Every buffer is aligned to it.
inline constexpr int64_t vectorBytes = 16;
/// A line of the caches, and the width of shared memory's banks together.
inline constexpr int64_t lineBytes = 128;
/// In bytes. Shorter copies take many instructions, and registers for each.
inline constexpr int64_t leastWideCopy = 8;

inline int64_t getElementBytes(Value buffer) {
  return getByteWidth(kernel::getElementType(buffer));
}

/// What tensor cores take the operands as, or null if they are not used.
Type getTensorCoreType(kernel::DotOp dot);

/// Such a nest needs a kernel to itself.
inline bool hasScratch(kernel::ForOp nest) {
  return nest
      .walk([](kernel::ScratchOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}

/// How many iterations of a loop, up to a vector's worth, one aligned load or
/// store can serve. 0 if their elements are not neighbours at all.
int64_t getRun(const kernel::Access &access, const kernel::Loop &loop);

/// Such a division is a call, across which all addresses need registers.
bool dividesByName(const Dim &offset);

/// Only `wgmma` has tiles that are more than large.
enum class TileSize : uint8_t { Huge, Large, Medium, Small };

/// For a contraction with one K loop.
MatmulAttr chooseTiles(const kernel::Contraction &contraction, TileSize size);

/// These say what a nest's schedule does, or else give the default.
SmallVector<int64_t> getTile(kernel::Nest nest);
int64_t getTeamSize(kernel::Nest nest);

/// The size of a block, for a scheduled outermost nest that cannot take any.
std::optional<int64_t> getRequiredThreads(kernel::ForOp nest);
/// Its blocks, if they have so many threads.
Dim countBlocks(kernel::ForOp nest, int64_t threads = usualBlockThreads);

/// How many tiles the loops have.
Dim countTiles(ArrayRef<kernel::Loop> loops, ArrayRef<int64_t> tile);

/// Whether an outermost nest should give each iteration to several threads,
/// which divide the innermost nests among them.
bool needsTeams(kernel::ForOp nest);

/// The nests inside `nest` that hold no other, and that threads may divide.
SmallVector<kernel::Nest> getDivisibleNests(kernel::ForOp nest);

} // namespace dlc::cuda

#endif // DLC_LIB_TARGET_CUDA_SCHEDULE_PLANNING_H
