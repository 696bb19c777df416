// Chooses how many of a contraction's sums are kept in registers.

#ifndef DLC_LIB_TARGET_CPU_SCHEDULE_REGISTERTILE_H
#define DLC_LIB_TARGET_CPU_SCHEDULE_REGISTERTILE_H

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Target/CPU/Processor.h"

namespace dlc::cpu {

struct RegisterTile {
  int64_t rows;
  int64_t vectors;
};

/// The one that needs the fewest cycles, leftovers included. Its columns divide
/// `panel`, if that is not 0.
RegisterTile chooseRegisterTile(kernel::ForOp nest, kernel::DotOp dot,
                                const Processor &processor, int64_t width,
                                int64_t panel = 0);

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_SCHEDULE_REGISTERTILE_H
