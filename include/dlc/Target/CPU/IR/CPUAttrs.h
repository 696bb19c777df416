// The cpu dialect: processors, and their schedules.

#ifndef DLC_TARGET_CPU_IR_CPUATTRS_H
#define DLC_TARGET_CPU_IR_CPUATTRS_H

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Target/Common/Host.h"

#include "dlc/Target/CPU/IR/CPUDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dlc/Target/CPU/IR/CPUAttrs.h.inc"

namespace dlc::cpu {

inline constexpr int64_t cacheLineBytes = 64;

/// That of the module around `op`, or x86-64-v4 if it has none.
TargetAttr getTarget(Operation *op);

/// These are null unless the nest has such a schedule.
inline LoopsAttr getLoopsSchedule(kernel::Nest nest) {
  return dyn_cast_if_present<LoopsAttr>(nest.getScheduleAttr());
}
inline MatmulAttr getMatmulSchedule(kernel::Nest nest) {
  return dyn_cast_if_present<MatmulAttr>(nest.getScheduleAttr());
}

} // namespace dlc::cpu

#endif // DLC_TARGET_CPU_IR_CPUATTRS_H
