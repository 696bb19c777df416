// Rough running times of loop nests on one core.

#ifndef DLC_LIB_TARGET_CPU_SCHEDULE_COSTMODEL_H
#define DLC_LIB_TARGET_CPU_SCHEDULE_COSTMODEL_H

#include "dlc/Target/CPU/IR/CPUAttrs.h"

namespace dlc::cpu {

/// Times are in fractions of a cycle, so that they can be formulas.
inline constexpr int64_t ticksPerCycle = 4;

/// Vectors of `width` lanes along an index. A width of 1 means none.
struct Lanes {
  unsigned index = 0;
  int64_t width = 1;
};

Lanes getLanes(kernel::Nest nest);

/// How far apart the lanes of a vector are in memory, if evenly.
std::optional<Dim> getLaneStride(const Dim &offset, Lanes lanes);

/// The part of an offset that differs from lane to lane.
Dim getSpread(const Dim &offset, unsigned lane);
/// Whether the lanes are neighbours, but for minima and maxima that cut off the
/// ends of their run.
bool isClampedRun(const Dim &offset, unsigned lane);

/// Where each of `count` lanes lies, counted from the first, if all lie within
/// a few vectors. A shuffle of those is much faster than a gather.
std::optional<SmallVector<int64_t>>
getNearOffsets(const Dim &offset, unsigned lane, int64_t count, Type element);

/// The longest stride at which accesses are combined by shuffles.
inline constexpr int64_t maxInterleaved = 8;

/// A short loop around an access that fills the gaps between its lanes. Once
/// that is unrolled, its accesses are whole vectors and shuffles.
std::optional<kernel::Loop> findInterleavedLoop(Operation *access, Lanes lanes);

/// The ticks that a nest takes, with the given vectors or else with those of
/// its schedule.
Dim estimateTicks(kernel::Nest nest, Lanes lanes);
Dim estimateTicks(kernel::Nest nest);

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_SCHEDULE_COSTMODEL_H
