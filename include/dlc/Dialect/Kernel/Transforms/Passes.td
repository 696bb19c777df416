// Passes on single kernels, for any target.

#ifndef DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
#define DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SimplifyLoopsPass : Pass<"kernel-simplify-loops", "::dlc::kernel::FuncOp"> {
  let summary = "Use the fewest loops that keep every offset linear";
  let description = [{
    Drops loops of one iteration, splits a loop whose index an offset divides,
    and merges neighbouring loops that every offset steps through evenly. An
    elementwise kernel on dense tensors ends up with one loop, whatever its
    rank. Nests that have a schedule are left as they are.
  }];
}

#endif // DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
