// Passes that fit kernels to an NVIDIA GPU and lower them.

#ifndef DLC_TARGET_CUDA_PASSES_TD
#define DLC_TARGET_CUDA_PASSES_TD

include "mlir/Pass/PassBase.td"

class CUDAPass<string argument> : Pass<argument, "::mlir::ModuleOp"> {
  let dependentDialects = ["::dlc::cuda::CUDADialect"];
}

def AttachTargetPass : CUDAPass<"cuda-attach-target"> {
  let summary = "Describe a GPU in the module's `dlc.target`";
  let description = [{
    The other passes read it there. Without one they assume sm_80.
  }];
  let options = [
    Option<"gpu", "gpu", "std::string", [{"sm_80"}], "The architecture">
  ];
}

def PadChannelsPass : Pass<"cuda-pad-channels", "::mlir::func::FuncOp"> {
  let summary = "Give convolutions of halves a multiple of four channels";
  let description = [{
    The three channels of an image would be fetched two bytes at a time. Both the
    input and the filter get zeros, so no NaN can arise from the new products.
  }];
}

def ScheduleContractionsPass : CUDAPass<"cuda-schedule-contractions"> {
  let summary = "Give contractions and attention the largest tiles that fit";
  let description = [{
    Merges the K loops of each `contraction` into one, which makes a convolution
    an implicit GEMM, and gives it a `#cuda.matmul`. Weights that `cp.async`
    cannot fetch 16 bytes at a time are marked for packing, and other such
    operands are copied first if several tiles would read them. A contraction too
    small to fill a warp's tile loses its mark, and stays plain loops.
  }];
}

def SplitKPass : CUDAPass<"cuda-split-k"> {
  let summary = "Raise the occupancy of kernels with few blocks, by split-K";
  let description = [{
    A contraction with too few tiles for the multiprocessors gets smaller ones.
    If that is not enough, K is split: one kernel computes partial results and a
    second combines them, in a fixed order and so without atomics. So is any
    other long reduction with few results, and any sum too long for one
    accumulator.

    Where the choice depends on dynamic sizes, each version becomes a launch with
    a condition.
  }];
}

def ScheduleLoopsPass : CUDAPass<"cuda-schedule-loops"> {
  let summary = "Choose threads and vectors for all other nests";
  let description = [{
    The aim is coalesced accesses. Where the outermost nest has those, each
    thread takes a vector's worth of its iterations. Where an inner one has, as
    along the rows of a softmax, a team of threads takes each outer iteration:
    part of a warp, or a block for long rows. Rows of dynamic length get one
    launch of each kind.
  }];
}

def FuseLaunchesPass : CUDAPass<"cuda-fuse-launches"> {
  let summary = "Run independent kernels side by side, in one launch";
  let description = [{
    Moves a launch up to an earlier one that it need not follow, and gives that
    kernel its nest too. Each nest gets a range of the blocks. This horizontal
    fusion saves launches, and fills a GPU that one kernel would not, as with
    the projections of queries, keys and values.

    All blocks of a kernel take the same registers and shared memory. So two
    contractions must have the same tiles, and any other nest must be small.
  }];
}

def LowerKernelsPass : Pass<"cuda-lower-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn each kernel into the code of one thread";
  let description = [{
    The functions go into a module named `kernels`, in the `scf`, `arith`,
    `math`, `llvm` and `nvvm` dialects. A `DlcDeviceKernel` of `ProgramABI.h`
    takes each one's place, and its attributes tell the program how to launch
    it. Without a schedule, each iteration of the outermost nest is a thread.
    Another target's schedule, a `kernel.if` or a dot with a term is an error.
  }];
}

def ExpandMathPass : Pass<"cuda-expand-math", "::mlir::ModuleOp"> {
  let summary = "Replace scalar functions by inline code";
  let description = [{
    The functions are those of `MathLibrary.h`. In single precision, `exp` and
    `erf` start from the hardware's approximations.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect"];
}

#endif // DLC_TARGET_CUDA_PASSES_TD
