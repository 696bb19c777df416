// Passes that fit kernels to a processor and lower them.

#ifndef DLC_TARGET_CPU_PASSES_TD
#define DLC_TARGET_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class CPUPass<string argument, string operation> : Pass<argument, operation> {
  list<Option> commonOptions = [
    Option<"cpu", "cpu", "std::string", [{"x86-64-v4"}],
           "The processor, by LLVM's name for it, or `native`">
  ];
  let options = commonOptions;
}

def WinogradPass : CPUPass<"cpu-winograd", "::mlir::ModuleOp"> {
  let summary = "Compute 3x3 convolutions with fewer multiplications";
  let description = [{
    Uses Winograd's minimal filtering, F(4x4) or F(2x2), where a cost model
    prefers it to the direct form. It saves up to three quarters of the
    multiplications, but makes the weights up to four times larger. The
    convolution must have unit strides, and `f32` weights that are finite
    constants, state or variables. A new kernel transforms the last two.

    The input is transformed tile by tile, multiplied by the transformed weights
    in one product for each point of a tile, and transformed back. If the
    weights are small or the tiles many, one kernel takes blocks of tiles
    through all three stages; otherwise each stage is a kernel, so that threads
    can divide the weights. Expects loops as fusion wrote them.
  }];
  let options = !listconcat(commonOptions, [
    Option<"forcedSize", "size", "int64_t", "0",
           "The side of an output tile, 2 or 4, whatever it costs">
  ]);
}

def ScheduleContractionsPass
    : CPUPass<"cpu-schedule-contractions", "::mlir::ModuleOp"> {
  let summary = "Choose register tiles and cache blocks for contractions";
  let description = [{
    A nest around a `kernel.dot` is a contraction if only one operand changes
    along its last loop, the columns. All loops along which that operand stays
    the same are merged into one, the rows; the rest are batch loops.

    The tile is the one that needs the fewest cycles, leftovers included, among
    those that fit the registers. Blocks keep a panel in the second-level cache
    while it is reused. Nests that have a schedule are left as they are.
  }];
}

def ScheduleLoopsPass : CPUPass<"cpu-schedule-loops", "::dlc::kernel::FuncOp"> {
  let summary = "Choose vectors, tiles and tasks for all other nests";
  let description = [{
    Tries vectors along each loop, and none, and keeps what a cost model
    prefers. Small windows are unrolled, with neighbouring outputs side by side
    so that they share loads. A transpose gets square tiles. Nests that have a
    schedule are left as they are.
  }];
}

def RetargetPass : CPUPass<"cpu-retarget", "::dlc::kernel::FuncOp"> {
  let summary = "Fit a kernel that is scheduled for one processor to a lesser one";
  let description = [{
    Each contraction gets a tile whose columns divide the old panel, so that it
    reads the same packed weights. All other schedules are dropped, for
    `cpu-schedule-loops` to choose again.
  }];
}

def LowerKernelsPass : Pass<"cpu-lower-kernels", "::mlir::ModuleOp"> {
  let summary = "Turn each kernel into a function that obeys its schedule";
  let description = [{
    The function is a `DlcKernel` of `ProgramABI.h`, in the `scf`, `arith`,
    `math`, `vector` and `llvm` dialects. Its attributes tell the program how to
    launch it. A nest without a schedule runs as plain scalar loops.
  }];
  let options = [
    Option<"shareAll", "share-all", "bool", "false",
           "Overstate each kernel's cost, so that all threads take part">
  ];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::func::FuncDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def ExpandMathPass : CPUPass<"cpu-expand-math", "::mlir::ModuleOp"> {
  let summary = "Replace costly scalar functions by inline vector code";
  let description = [{
    In single precision `exp`, `log`, `erf`, `tanh`, `expm1` and `log1p` become
    polynomials, good to a few units in the last place, with NaN, infinities
    and denormals right. The rest call the C library.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::func::FuncDialect",
    "::mlir::vector::VectorDialect"
  ];
}

#endif // DLC_TARGET_CPU_PASSES_TD
