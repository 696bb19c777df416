// Chooses how many of a contraction's accumulators are kept in registers.

#ifndef DLC_LIB_TARGET_CPU_SCHEDULE_REGISTERTILE_H
#define DLC_LIB_TARGET_CPU_SCHEDULE_REGISTERTILE_H

#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"

namespace dlc::cpu {

struct RegisterTile {
  /// The tile is `mr` rows of `vectors` vectors each.
  int64_t mr;
  int64_t vectors;
};

/// The one that needs the fewest cycles, edge tiles included. Its `nr` divides
/// `panel`, if that is not 0.
RegisterTile chooseRegisterTile(const kernel::Contraction &contraction,
                                TargetAttr target, int64_t width,
                                int64_t panel = 0);

/// The same if its products are paired.
RegisterTile choosePairedTile(const kernel::Contraction &contraction,
                              TargetAttr target, int64_t width);

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_SCHEDULE_REGISTERTILE_H
