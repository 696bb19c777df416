// How much a kernel computes and touches, on any target.

#ifndef DLC_DIALECT_KERNEL_ANALYSIS_WORK_H
#define DLC_DIALECT_KERNEL_ANALYSIS_WORK_H

#include "dlc/Dialect/Kernel/IR/KernelOps.h"

namespace dlc::kernel {

/// Operations on floats: two for a multiply-add, and one for any other.
Dim countFlops(FuncOp function);

/// The bytes of its arguments that a kernel reads or writes, each counted once.
/// Exact for a dense access, and otherwise an estimate.
Dim countBytes(FuncOp function);

} // namespace dlc::kernel

#endif // DLC_DIALECT_KERNEL_ANALYSIS_WORK_H
