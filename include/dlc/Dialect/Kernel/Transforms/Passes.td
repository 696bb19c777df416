// Passes on single kernels, for any target.

#ifndef DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
#define DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def BlockSumsPass : Pass<"kernel-block-sums", "::dlc::kernel::FuncOp"> {
  let summary = "Make each long sum of floats a sum of sums";
  let description = [{
    A running sum that grows much larger than its terms loses their digits. So
    one that may have more than 4,096 terms is cut into blocks of at most that
    many. This follows `kernel-simplify-loops`, which cannot see through a cut.
    A GPU needs none of it, since its threads each take a part.
  }];
}

def SimplifyLoopsPass : Pass<"kernel-simplify-loops", "::dlc::kernel::FuncOp"> {
  let summary = "Use the fewest loops that keep every offset linear";
  let description = [{
    Drops loops of one iteration, splits a loop whose index an offset divides,
    and merges neighbouring loops that every offset steps through evenly. An
    elementwise kernel on dense tensors ends up with one loop, whatever its
    rank. Nests that have a schedule are left as they are.
  }];
}

def NormalizeContractionsPass
    : Pass<"kernel-normalize-contractions", "::dlc::kernel::FuncOp"> {
  let summary = "Bring each contraction to batch, M and N loops around its K loops";
  let description = [{
    A nest around one `kernel.dot` is a contraction if only one operand varies
    with its last loop, N. That operand becomes the rhs. All loops with which it
    does not vary are merged into M, and the rest are batch loops. The nest is
    then marked `contraction`, which is all that a scheduler looks for. So is
    one around a `kernel.attend`.
  }];
}

#endif // DLC_DIALECT_KERNEL_TRANSFORMS_PASSES_TD
