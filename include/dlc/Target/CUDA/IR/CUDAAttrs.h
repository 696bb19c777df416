// The cuda dialect: NVIDIA GPUs, and their schedules.

#ifndef DLC_TARGET_CUDA_IR_CUDAATTRS_H
#define DLC_TARGET_CUDA_IR_CUDAATTRS_H

#include "dlc/Dialect/Kernel/IR/Nests.h"

#include "dlc/Target/CUDA/IR/CUDADialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dlc/Target/CUDA/IR/CUDAAttrs.h.inc"

namespace dlc::cuda {

/// That of the module around `op`, or sm_80 if it has none.
TargetAttr getTarget(Operation *op);

/// These are null unless the nest has such a schedule.
inline LoopsAttr getLoopsSchedule(kernel::Nest nest) {
  return dyn_cast_if_present<LoopsAttr>(nest.getScheduleAttr());
}
inline MatmulAttr getMatmulSchedule(kernel::Nest nest) {
  return dyn_cast_if_present<MatmulAttr>(nest.getScheduleAttr());
}

} // namespace dlc::cuda

#endif // DLC_TARGET_CUDA_IR_CUDAATTRS_H
