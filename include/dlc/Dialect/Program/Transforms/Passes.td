// Passes on a program and its kernels, for any target.

#ifndef DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_TD
#define DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def FuseStagesPass : Pass<"program-fuse-stages", "::mlir::ModuleOp"> {
  let summary = "Run a chain of kernels on a few rows at a time";
  let description = [{
    Where each kernel of a chain reads only the rows that it writes, and nothing
    else needs what lies between them, one kernel can take a block of rows
    through all stages, in scratch that stays in cache.

    This is done from one product with a narrow, computed right operand to the
    next, which is what attention is: the scores never reach memory. Scales,
    masks, biases and guards need no patterns, since they are already part of
    the stages. Expects loops as fusion wrote them, one for each axis.
  }];
  let options = [
    Option<"blockRows", "rows", "int64_t", "24", "The rows of a block">
  ];
}

def FuseConsumersPass : Pass<"program-fuse-consumers", "::mlir::ModuleOp"> {
  let summary = "Let a kernel also do the elementwise work that follows it";
  let description = [{
    Fusion gives each stored value a kernel. This pass moves an elementwise
    kernel up to the last launch that it must follow, and appends it to that
    one's loops if each iteration then touches only its own elements. What was
    stored only to be handed over stays in registers.

    That makes kernels with several results, and turns copies into updates in
    place: a weight's gradient, Adam's three new values and their assignments are
    one kernel, and so are the gates of an LSTM's cell.
  }];
}

def PackOperandsPass : Pass<"program-pack-operands", "::mlir::ModuleOp"> {
  let summary = "Lay out the right operands of contractions as panels";
  let description = [{
    Where a schedule says `pack`, rearranges the operand into
    `[batch...][panel][depth...][column in panel]`, the order in which the
    contraction reads it. A constant is packed now, and its original freed.
    Anything else is packed at run time, by a new kernel without a schedule,
    which goes before any loop that leaves the operand alone.
  }];
}

def HoistParametersPass : Pass<"program-hoist-parameters", "::mlir::ModuleOp"> {
  let summary = "Work on parameters once, when they are loaded";
  let description = [{
    Moves into `program.prepare` each launch whose result follows from
    parameters and constants alone: what would have been folded or packed when
    compiling, had the weights been known. Those results and parameters that
    calls need become state. Can be run again after other passes add launches.
  }];
}

def MergeKernelsPass : Pass<"program-merge-kernels", "::mlir::ModuleOp"> {
  let summary = "Keep one of each set of equal kernels";
  let description = [{
    Repeated layers then compile once. Afterwards a kernel may have several
    launches, so passes that fit kernels to their buffers must come before.
  }];
}

def PlanMemoryPass : Pass<"program-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Place buffers in arenas, and constants among the weights";
  let description = [{
    Packs the buffers largest first, each into the lowest gap among those that
    are live at the same time, with typical values for the named sizes. Only
    the resulting order is kept: at run time a buffer starts where the highest
    of those below it ends. That is safe for any sizes, and tight for sizes in
    about the assumed proportions. Buffers that come while thousands are live
    are only stacked.

    Constants are laid out in the order of their first use, equal ones once.
    State and variables lie apart from them.
  }];
}

def DemoteBuffersPass : Pass<"program-demote-buffers", "::mlir::ModuleOp"> {
  let summary = "Store matmul operands as fp16 or bf16 if they are rounded anyway";
  let description = [{
    An `f32` buffer that a dot reads at `f16` or `bf16` precision is stored as
    that type, for all its readers. So is one whose elements are all exact in
    it, as in a model that was exported in fp16. An input, output or variable
    keeps its type, and the dot reads a converted copy; an fp16 input that was
    only converted to `f32` is read directly instead.
  }];
}

#endif // DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_TD
