// One step of a dot, for the emitters of all targets.

#ifndef DLC_TARGET_COMMON_DOTSTEP_H
#define DLC_TARGET_COMMON_DOTSTEP_H

#include "dlc/Dialect/Kernel/IR/KernelOps.h"

namespace dlc::kernel {

/// Extends a scalar or a vector that was loaded from `buffer` to the
/// accumulator's element type.
Value extendOperand(mlir::ImplicitLocOpBuilder &builder, Value loaded,
                    Value buffer, Type accumulator);

Value emitMultiplyAdd(mlir::ImplicitLocOpBuilder &builder, Value lhs, Value rhs,
                      Value accumulator);

} // namespace dlc::kernel

#endif // DLC_TARGET_COMMON_DOTSTEP_H
