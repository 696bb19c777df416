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

def RankUpdatesPass : Pass<"cuda-rank-updates", "::mlir::func::FuncOp"> {
  let summary = "Turn a scatter that overwrites into one whose order does not matter";
  let description = [{
    Where indices repeat, the last update wins. So a `max` scatter of the updates'
    numbers finds each element's winner, and a gather fetches it. That passes over
    the whole result, and so is not done to a state or a variable, or in a loop.
  }];
}

def DecodeWeightsPass : CUDAPass<"cuda-decode-weights"> {
  let summary = "Decode quantised weights ahead of a matmul with many rows";
  let description = [{
    Fusion writes such a matmul as a `kernel.reduce`, which decodes each weight in
    a register. That suits a few rows, whose time is that of reading the codes.
    For more, a new kernel decodes the matrix into a temporary, and the matmul
    becomes a `kernel.dot`. A dynamic number of rows gets both versions.
  }];
}

def ParallelizeScattersPass : CUDAPass<"cuda-parallelize-scatters"> {
  let summary = "Let many threads work on the indices of a scatter";
  let description = [{
    A sum, maximum or minimum of `i32` or `i64` becomes atomic stores, in any order.
    For anything else the order changes the result. So each element gets an owner,
    by a hash of its place. All owners read all indices in order, and each applies
    only its own updates.

    Expects the loops as fusion wrote them.
  }];
}

def SplitScansPass : CUDAPass<"cuda-split-scans"> {
  let summary = "Cut long scans with few rows into chunks";
  let description = [{
    A first kernel reduces each chunk. In the second each chunk starts from the
    totals of those before it. The chunks follow from the shapes alone.

    Expects the loops as fusion wrote them.
  }];
}

def SplitAttentionPass : CUDAPass<"cuda-split-attention"> {
  let summary = "Divide the keys among threads, where queries are few";
  let description = [{
    In decoding, a block for each head would leave most of the GPU idle. As in
    Flash-Decoding, each part of the keys gets its own maximum, sum and weighted
    values, and a last kernel combines those. A first one computes the scores.

    Expects contractions in normal form.
  }];
  let options = [
    Option<"fewKeys", "few-keys", "int64_t", "256",
           "Up to this many keys, one fused kernel is left to do it all">
  ];
}

def ScheduleContractionsPass : CUDAPass<"cuda-schedule-contractions"> {
  let summary = "Give contractions and attention the largest tiles that fit";
  let description = [{
    Merges the K loops of each `contraction` into one, which makes a convolution
    an implicit GEMM, and gives it a `#cuda.matmul`. Weights that `cp.async`
    cannot fetch 16 bytes at a time are marked for packing, and other such
    operands are copied first if several tiles would read them. Bytes are copied
    unless they are contiguous along K, as tensor cores need. A contraction too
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
    Another target's schedule, or a dot with a term, is an error.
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
