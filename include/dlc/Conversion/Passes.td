// Conversions from one stage of the pipeline to the next.

#ifndef DLC_CONVERSION_PASSES_TD
#define DLC_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertGraphToKernelPass
    : Pass<"convert-graph-to-kernel", "::mlir::ModuleOp"> {
  let summary = "Fuse a graph into kernels, and a program that launches them";
  let description = [{
    Decides which values are stored in memory, and writes one kernel for each,
    which computes every other value that it needs on the spot.

    An *anchor* is an operation that reduces. A kernel has at most one, and
    takes its loops from it. Each anchor absorbs the elementwise operations
    that follow, as far as nothing else needs their values. Other elementwise
    operations join their consumer unless they would be computed repeatedly.
    Reshapes, transposes, slices and broadcasts become index arithmetic. The
    operands of a pad or a concat are written straight to their place in it,
    and a scatter updates its input in place if nothing else reads that. What
    follows from parameters alone is stored, so that it can be computed once.

    Each function becomes an entry. Its last launches copy the new values of
    variables into place.
  }];
  let options = [
    Option<"keepsRowsInScratch", "rows-in-scratch", "bool", "true",
           "Keep a row of a softmax or norm between passes, or else recompute it">,
    Option<"fusesPairSums", "pair-sums", "bool", "true",
           "Make a sum over pairs, such as distances, a `kernel.dot` with a term">,
    Option<"maxHeadSize", "max-head-size", "int64_t", "0",
           "Make attention with heads up to this size one `kernel.attend`">
  ];
  let dependentDialects = ["::dlc::program::ProgramDialect"];
}

def ConvertProgramToHostPass
    : Pass<"convert-program-to-host", "::mlir::ModuleOp"> {
  let summary = "Turn the program into the host's functions";
  let description = [{
    The entries become `dlc_program` and `dlc_prepare`, as `ProgramABI.h` lays
    down. Expects planned memory, and kernels that a target has lowered.
  }];
  let options = [
    Option<"isolateBuffers", "isolate-buffers", "bool", "false",
           "Give each buffer an allocation of its own, for memory checkers">
  ];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def ConvertToLLVMPass : Pass<"dlc-convert-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower a module's functions to the LLVM dialect";
  let description = [{
    Leaves the modules within it alone, so that each can go on a thread of its own.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect"
  ];
}

#endif // DLC_CONVERSION_PASSES_TD
