// Passes that fit kernels to a processor and lower them.

#ifndef DLC_TARGET_CPU_PASSES_TD
#define DLC_TARGET_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class CPUPass<string argument, string operation> : Pass<argument, operation> {
  let dependentDialects = ["::dlc::cpu::CPUDialect"];
}

def AttachTargetPass : CPUPass<"cpu-attach-target", "::mlir::ModuleOp"> {
  let summary = "Describe a processor in the module's `dlc.target`";
  let description = [{
    The other passes read it there. Without one they assume x86-64-v4.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", [{"x86-64-v4"}],
           "The processor, by LLVM's name for it, or `native`">
  ];
}

def DecomposeAttentionPass
    : CPUPass<"cpu-decompose-attention", "::mlir::ModuleOp"> {
  let summary = "Turn `kernel.attend` into matmuls and an online softmax";
  let description = [{
    The query heads that share their keys and values are taken together, and
    neither of those is packed. Keys come in blocks, and a block is skipped if the
    mask hides all of it.

    Many queries get flash attention. A block of them lies along the lanes of
    vectors, so the softmax needs no reduction across lanes. For a few queries,
    threads divide the keys instead, and a second kernel combines their results. A
    dynamic number of queries gets both versions.

    Expects loops as fusion wrote them, one for each axis.
  }];
  let options = [
    Option<"keyBlock", "keys", "int64_t", "64", "The keys of a block">
  ];
}

def DecodeWeightsPass : CPUPass<"cpu-decode-weights", "::mlir::ModuleOp"> {
  let summary = "Arrange a matmul whose weights are decoded from codes";
  let description = [{
    Fusion writes such a matmul as a `kernel.reduce` of an lhs element times some
    scalar code. This pass packs the codes, scales and zero points into panels.
    With one or two rows, each weight is then decoded in a register. With more,
    each thread decodes a panel into scratch, and runs a `kernel.dot` over that.
    A dynamic number of rows gets both versions, over one copy of the codes.

    If the sum's precision is `i8`, and its weights are `(code - zero) * scale` in
    blocks along K, nothing is decoded. A new kernel rounds the lhs to bytes with
    a scale for each block, and a `kernel.dot` with `bit_fields` multiplies the
    codes of each block.
  }];
}

def SplitReductionsPass : CPUPass<"cpu-split-reductions", "::mlir::ModuleOp"> {
  let summary = "Split a long reduction that has too few results for all threads";
  let description = [{
    Threads divide a kernel's results among them, and the gradient of a bias has
    only a few vectors of those. One launch then reduces parts of the input, and
    a second combines them. The parts follow from the shapes alone, so the result
    does not depend on the threads.
  }];
}

def FuseRowsPass : CPUPass<"cpu-fuse-rows", "::mlir::ModuleOp"> {
  let summary = "Fuse a reduction of rows with the next kernels that read those rows";
  let description = [{
    Loop fusion of the outer loops only. A log-softmax, an RMS norm or a minimum
    beside a maximum then finds each row in cache after its first pass. The later
    kernel may read only the same row's results of the earlier one.
  }];
}

def WinogradPass : CPUPass<"cpu-winograd", "::mlir::ModuleOp"> {
  let summary = "Compute convolutions with Winograd's minimal filtering";
  let description = [{
    Gives each axis of a window up to ten points, or none, as a cost model prefers
    and as far as the rounding error allows. For 3x3 that is at most F(6x4), which
    saves seven ninths of the multiplications and makes the weights five times
    larger. A stride splits the taps into phases, which are summed as channels are.
    A dilation spreads out a tile. The weights must be `f32` constants, prepared or
    variables. A convolution is found by its strides, so its taps must still be loops
    of their own.

    The input is transformed tile by tile, multiplied by the transformed weights
    in one batched matmul, and transformed back. If the weights are small or the
    tiles many, one kernel takes blocks of tiles through all three steps;
    otherwise each step is a kernel, so that threads can divide the weights. A
    tile that the transforms would spoil is computed again directly. Images
    whose dynamic size turns out to be one pixel get a matmul of their own.
  }];
  let options = [
    Option<"forcedPoints", "points", "int64_t", "0",
           "How many points each axis gets, whatever it costs">
  ];
}

def FuseChainsPass : CPUPass<"cpu-fuse-chains", "::mlir::ModuleOp"> {
  let summary = "Take bands of rows depth-first through several layers";
  let description = [{
    Up to three convolutions or pools become one kernel, if each is the only reader
    of the last one's `f32` result and that is too large for the cache. Such are the
    expand, depthwise and project layers of an inverted residual. A task takes a band
    of an image's rows through all of them, with the intermediate results and their
    borders in scratch. The halo that a window needs is computed for both bands.

    A layer's loops must still start with the image and the row.
  }];
  let options = [
    Option<"forcedHeight", "height", "int64_t", "0",
           "The rows of a band, whatever it costs">
  ];
}

def MergeGroupsPass : CPUPass<"cpu-merge-groups", "::dlc::kernel::FuncOp"> {
  let summary = "Let one vector hold the features of several small groups";
  let description = [{
    A grouped convolution of `f32` whose groups fill a half or a quarter of a vector
    gets one loop over all its features. It is then no contraction, and is scheduled
    as a depthwise one is. A shuffle gives each lane the channel of its own group.
    Expects simplified loops.
  }];
}

def ChoosePrecisionPass : CPUPass<"cpu-choose-precision", "::mlir::ModuleOp"> {
  let summary = "Keep a dot's `precision` only where rounding makes it faster";
  let description = [{
    That takes a bf16 dot instruction. A contraction must also have pairs along
    K, and an rhs that is fixed or meets enough rows to repay its packing.
    Expects contractions in normal form.
  }];
}

def WidenCodesPass : CPUPass<"cpu-widen-codes", "::mlir::ModuleOp"> {
  let summary = "Store 8-bit activations in 16 bits, where dots take those";
  let description = [{
    Without VNNI, x86 multiplies bytes exactly only as words. The kernel that
    writes a contraction's lhs then widens each code once, which spares the
    register tile doing so for every panel. Weights stay bytes. Expects
    contractions in normal form.
  }];
}

def ScheduleContractionsPass
    : CPUPass<"cpu-schedule-contractions", "::mlir::ModuleOp"> {
  let summary = "Choose register tiles and cache blocks for contractions";
  let description = [{
    Gives each `contraction` a `#cpu.matmul`, and marks its rhs for packing where
    that pays. The register tile is the one that needs the fewest cycles, edge
    tiles included. Blocks keep a panel in the L2 cache while it is reused.

    On a processor with separate adders and 32 registers, a contraction of `f32` with
    constant weights may be *paired*: two of three products become two adds and one
    FMA. Each thread then copies and scales a block of rows, in a `shared` nest. Weights
    that are sparse, uneven, short fractions or not finite keep the plain tile.

    A contraction with few rows and an rhs that is contiguous along K is better
    vectorised along K. It loses its mark, and is left to `cpu-schedule-loops`.
  }];
}

def VersionKernelsPass : CPUPass<"cpu-version-kernels", "::mlir::ModuleOp"> {
  let summary = "Give a kernel versions for a dynamic size that is very small";
  let description = [{
    Vectors along such a size would be nearly empty. In a version it is a
    constant, and so they run along another loop.

    - A transposition between two dynamic sizes gets a version for each being 1,
      2, 3 or 4, as an image's channels are.
    - A transposition of an image, and a product of weights with a batch of
      images, get one for images of one pixel.
  }];
}

def FuseBordersPass : CPUPass<"cpu-fuse-borders", "::mlir::ModuleOp"> {
  let summary = "Fill a pad's border in the kernel that writes its inside";
  let description = [{
    A launch that fills a border with a constant joins the launch just before it, if
    that only stores to the same buffer. Each slab of the border becomes a further
    nest. A thread that runs a share of the first nest runs the same share of the
    others, and so writes the border beside its own rows.
  }];
}

def ScheduleLoopsPass : CPUPass<"cpu-schedule-loops", "::dlc::kernel::FuncOp"> {
  let summary = "Choose vectors, unrolling and tasks for all other nests";
  let description = [{
    Gives each nest that has no schedule a `#cpu.loops`. It tries vectors along
    each loop, and none, and keeps what a cost model prefers. Small windows are
    unrolled, with neighbouring outputs side by side so that they share loads. A
    transpose gets square tiles.
  }];
}

def RetargetPass : CPUPass<"cpu-retarget", "::dlc::kernel::FuncOp"> {
  let summary = "Reschedule a kernel for a lesser processor, for multiversioning";
  let description = [{
    Each contraction gets a register tile whose `nr` divides the old one, so that
    it reads the same packed weights. All other schedules are dropped, for
    `cpu-schedule-loops` to choose again.
  }];
}

def LowerKernelsPass : Pass<"cpu-lower-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn each kernel into a function that obeys its schedule";
  let description = [{
    The function is a `DlcKernel` of `ProgramABI.h`, in the `scf`, `arith`,
    `math`, `vector` and `llvm` dialects. A nest without a schedule runs as plain
    scalar loops. Another target's schedule, or a `kernel.attend`, is an error.

    The functions are dealt out to modules within the program's, which from here
    on are compiled in parallel. Their number follows from the program alone, so
    the result does not depend on the threads. A declaration takes each kernel's
    place, and its attributes tell the host how to launch it.
  }];
  let options = [
    Option<"shareAll", "share-all", "bool", "false",
           "Overstate each kernel's cost, so that all threads take part">
  ];
  let dependentDialects = [
    "::dlc::cpu::CPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::func::FuncDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def ReduceStrengthPass : Pass<"cpu-reduce-strength"> {
  let summary = "Turn a product of an innermost loop's index into a running sum";
  let description = [{
    Multiplies and shifts share ports with FMAs on some processors, and an add
    need not. This is all of loop strength reduction that x86 needs, and LLVM's
    own would double the time of code generation.
  }];
}

def ExpandMathPass : Pass<"cpu-expand-math", "::mlir::ModuleOp"> {
  let summary = "Replace costly scalar functions by inline vector code";
  let description = [{
    The functions are those of `MathLibrary.h`. Vectors of integers are divided
    as doubles where that is exact.
  }];
  let dependentDialects = [
    "::dlc::cpu::CPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

#endif // DLC_TARGET_CPU_PASSES_TD
