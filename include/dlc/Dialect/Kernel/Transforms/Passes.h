// Passes on single kernels, for any target.

#ifndef DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_H
#define DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_H

#include "dlc/Dialect/Kernel/IR/KernelOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc::kernel {

/// What `kernel-simplify-loops` does to each nest.
void simplifyLoops(Nest nest);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Dialect/Kernel/Transforms/Passes.h.inc"

} // namespace dlc::kernel

#endif // DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_H
