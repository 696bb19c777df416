// Passes on a program and its kernels, for any target.

#ifndef DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_TD
#define DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def NameSumsPass : Pass<"program-name-sums", "::mlir::ModuleOp"> {
  let summary = "Let the host compute the long sums of sizes that kernels use";
  let description = [{
    Each input of a concat starts at the sum of the sizes of all before it. A
    `program.let` gives such a sum a name, in terms of an earlier one, so that
    the code grows in proportion to the inputs. Expects kernels not yet merged.
  }];
}

def RecomputeBuffersPass : Pass<"program-recompute-buffers", "::mlir::ModuleOp"> {
  let summary = "Recompute cheap activations instead of keeping them alive";
  let description = [{
    Rematerialisation. A buffer that is live where memory peaks is dropped, and
    written again before its next use, if elementwise kernels make it from buffers
    that are live there anyway. In a step of training those are the results of
    activation functions and batch norms. Sizes have their typical values.
  }];
  let options = [
    Option<"leastPeakBytes", "least-peak-bytes", "int64_t", "128 << 20",
           "A function that needs less memory is left alone">
  ];
}

def FuseConsumersPass : Pass<"program-fuse-consumers", "::mlir::ModuleOp"> {
  let summary = "Let a kernel also do the elementwise work that follows it";
  let description = [{
    Fusion gives each materialised value a kernel. This pass moves an elementwise
    kernel up to the last launch that it must follow, and appends it to that
    one's loops if each iteration then touches only its own elements. What was
    stored only to be handed over stays in registers.

    That makes kernels with several results, and turns copies into updates in
    place: a weight's gradient, Adam's three new values and their assignments are
    one kernel, and so are the gates of an LSTM's cell.
  }];
}

def PackOperandsPass : Pass<"program-pack-operands", "::mlir::ModuleOp"> {
  let summary = "Pack the rhs of contractions into panels";
  let description = [{
    Where a dot says `pack`, a new kernel copies its rhs to
    `[batch...][panel][K...][column in panel]`, the order in which it is read.
    For a constant that kernel is a `program.fold`. Any other goes before the
    loops that leave the operand alone.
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
    Repeated layers then compile once. The messages of checks move to the
    launches, since each names its own node. Afterwards a kernel may have several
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
  let options = [
    Option<"demotesExactWeights", "exact-weights", "bool", "false",
           "Also demote the exact rhs of a contraction that may have few rows">
  ];
}

def ShareTablesPass : Pass<"program-share-tables", "::mlir::ModuleOp"> {
  let summary = "Gather rows from a table's packed copy";
  let description = [{
    A language model's embeddings are often also the weights of its last matmul.
    If a `program.fold` only reorders a table, each kernel that gathers rows of
    it reads the reordered copy. The library then holds just that.
  }];
}

#endif // DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_TD
