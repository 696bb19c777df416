// Passes that fit kernels to an NVIDIA GPU and lower them.

#ifndef DLC_TARGET_CUDA_PASSES_TD
#define DLC_TARGET_CUDA_PASSES_TD

include "mlir/Pass/PassBase.td"

def ScheduleContractionsPass
    : Pass<"cuda-schedule-contractions", "::mlir::ModuleOp"> {
  let summary = "Give products and attention the largest tiles that fit them";
  let description = [{
    Brings each to one form: batch loops, rows and columns around one loop of
    depth. A convolution is then a product whose left offset divides. Weights
    that cannot be fetched 16 bytes at a time are marked for packing, and other
    such factors are copied first if several tiles would read them. Products
    too small to fill a warp's tile stay plain loops.
  }];
}

def SplitKPass : Pass<"cuda-split-k", "::mlir::ModuleOp"> {
  let summary = "Divide kernels that would leave most of the GPU idle";
  let description = [{
    A contraction with too few tiles gets smaller ones. If that is not enough,
    or for any other long reduction with few results, one kernel reduces parts
    and a second combines them, in a fixed order and so without atomics.

    Where the choice depends on dynamic sizes, each alternative becomes a launch
    with a condition.
  }];
  let options = [
    Option<"gpu", "gpu", "std::string", [{"sm_80"}], "The architecture">
  ];
}

def ScheduleLoopsPass : Pass<"cuda-schedule-loops", "::mlir::ModuleOp"> {
  let summary = "Choose threads and vectors for all other nests";
  let description = [{
    Neighbouring threads are to touch neighbouring elements. Where the outermost
    nest does that, each thread takes a vector's worth of its iterations. Where
    an inner one does, as along the rows of a softmax, a team of threads takes
    each outer iteration: part of a warp, or a block for long rows. Rows of
    dynamic length get one launch of each kind.
  }];
}

def LowerKernelsPass : Pass<"cuda-lower-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn each kernel into the code of one thread";
  let description = [{
    The functions go into a module named `kernels`, in the `scf`, `arith`,
    `math`, `llvm` and `nvvm` dialects. A `DlcDeviceKernel` of `ProgramABI.h`
    takes each one's place, and its attributes tell the program how to launch
    it. Without a schedule, each iteration of the outermost nest is a thread.
  }];
}

#endif // DLC_TARGET_CUDA_PASSES_TD
