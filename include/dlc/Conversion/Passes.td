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
    Option<"forGPU", "gpu", "bool", "false",
           "Keep no rows in scratch, leave long sums whole, and make attention "
           "on halves one `kernel.attend`">
  ];
  let dependentDialects = ["::dlc::program::ProgramDialect"];
}

def ConvertProgramToLLVMPass
    : Pass<"convert-program-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower the program and its kernels to the LLVM dialect";
  let description = [{
    Turns the entries into `dlc_program` and `dlc_prepare`, as `ProgramABI.h`
    lays down, and converts the standard dialects in those and in the kernels.
    Expects planned memory, and kernels that a target has lowered.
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

#endif // DLC_CONVERSION_PASSES_TD
