// Parts of a `kernel.attend`, for the targets that take it apart.

#ifndef DLC_DIALECT_KERNEL_TRANSFORMS_ATTENTION_H
#define DLC_DIALECT_KERNEL_TRANSFORMS_ATTENTION_H

#include "dlc/Dialect/Kernel/IR/ScalarBuilder.h"
#include "mlir/IR/IRMapping.h"

namespace dlc::kernel {

/// What is left of a score if its dot is taken to be 0 wherever that is only
/// added to or chosen. Null if nothing is added or chosen.
Value emitMask(ScalarBuilder &b, AttendOp attend);

/// Rounds a weight where the model has a cast.
Value roundWeight(mlir::ImplicitLocOpBuilder &b, AttendOp attend, Value weight);

/// Runs the epilogue of the nest around `attend` on `total * scale`: the
/// weighted values, and the reciprocal of the sum of the weights.
void emitResult(ScalarBuilder &b, AttendOp attend, Value total, Value scale,
                mlir::IRMapping buffers = {});

} // namespace dlc::kernel

#endif // DLC_DIALECT_KERNEL_TRANSFORMS_ATTENTION_H
