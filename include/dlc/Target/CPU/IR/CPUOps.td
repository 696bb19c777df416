// The attributes of the cpu dialect.

#ifndef DLC_TARGET_CPU_IR_CPUOPS_TD
#define DLC_TARGET_CPU_IR_CPUOPS_TD

include "dlc/Dialect/Kernel/IR/KernelInterfaces.td"

def CPUDialect : Dialect {
  let name = "cpu";
  let cppNamespace = "::dlc::cpu";
  let summary = "Processors, and their schedules";
  let useDefaultAttributePrinterParser = 1;
}

class CPU_Attr<string name, string keyword, list<Trait> traits = []>
    : AttrDef<CPUDialect, name, traits> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

class CPU_Schedule<string name, string keyword>
    : CPU_Attr<name, keyword, [DeclareAttrInterfaceMethods<Kernel_ScheduleAttr>]>;

def CPU_DotAttr : CPU_Attr<"Dot", "dot"> {
  let summary = "an instruction that multiplies and accumulates vectors";
  let description = [{
    Each lane of the accumulator takes `group` products. A core starts `units` of
    them in each cycle, and has a result after `latency` cycles. An operand takes
    `registers` registers. `matrix` names a form that is twice as fast: it
    multiplies two rows by two columns, each of two groups.
  }];
  let parameters = (ins "::mlir::StringAttr":$name, "::mlir::Type":$lhs,
                        "::mlir::Type":$rhs, "::mlir::Type":$accumulator,
                        "int64_t":$units, "int64_t":$latency, IntOr<"1">:$group,
                        IntOr<"1">:$registers,
                        OptionalParameter<"::mlir::StringAttr">:$matrix);
}

def CPU_TargetAttr : CPU_Attr<"Target", "target"> {
  let summary = "a processor, and the machine model of all cost models";
  let description = [{
    `name` and `features` are LLVM's, and generated code uses no other features
    beyond the baseline of `triple`. The rest is for one core.
    `memoryBandwidth` is in bytes per cycle. With `separateAdders`, as many
    vector adds as FMAs can start in the same cycle. With `slowGathers`, a load for
    each lane is faster than the instruction. A `scalar` core has no
    vectors and little room for code: only a register tile has lanes, which LLVM splits.
  }];
  let parameters = (ins "::mlir::StringAttr":$name, "::mlir::StringAttr":$triple,
                        "::mlir::ArrayAttr":$features, "int64_t":$vectorBytes,
                        "int64_t":$vectorRegisters, "int64_t":$l2Bytes,
                        "int64_t":$loadsPerCycle, "int64_t":$memoryBandwidth,
                        "::mlir::ArrayAttr":$dots, Flag:$separateAdders,
                        Flag:$slowGathers, Flag:$scalar);
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// Takes LLVM's name for a processor, or "native". Reports any other.
    static FailureOr<TargetAttr> lookup(StringRef name, Location loc);

    bool has(StringRef feature) const;
    Host getHost() const;
    /// With 16 registers, no paired tile is faster than the plain one.
    bool pairsProducts() const { return getSeparateAdders() && getVectorRegisters() >= 32; }
    /// The first of `dots`, which also stands for any other arithmetic.
    DotAttr getFMA() const { return ::llvm::cast<DotAttr>(getDots()[0]); }
    /// The instruction for such types, in either order, or else that one. A null
    /// `rhs` is a number so small that either kind of byte holds it.
    DotAttr findDot(Type lhs, Type rhs, Type accumulator) const;
    DotAttr findDot(kernel::DotOp op) const;
  }];
}

def CPU_LoopsAttr : CPU_Schedule<"Loops", "loops"> {
  let summary = "the schedule of any loop nest";
  let description = [{
    - `tile`: how many iterations of each loop are unrolled side by side.
    - `width`: the lanes of a vector, which runs along the loop at position
      `vector`. That loop's tile is a multiple of it.
    - `tasks`: how many leading loops of a kernel's outermost nest are divided
      among threads.

    ```mlir
    #cpu.loops<tile = [1, 32], width = 16, vector = 1, tasks = 1>
    ```
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$tile, IntOr<"1">:$width,
                        IntOr<"0">:$vector, IntOr<"0">:$tasks);
}

def CPU_MatmulAttr : CPU_Schedule<"Matmul", "matmul"> {
  let summary = "the schedule of a contraction";
  let description = [{
    The names are those of BLIS.

    - `mr`, `nr`: the register tile of accumulators, in vectors of `width` lanes
      along N. A panel of the rhs has `nr` columns.
    - `mc`: how many rows, at most, meet one panel before the next starts.
    - `kc`: how many iterations of the first K loop all those rows go through
      together; 0 for all.
    - `prefetch`: fetch the next packed panel while working on this one.
    - `rowsFirst`: the blocks of rows are outside the batch loops.

    ```mlir
    #cpu.matmul<mr = 6, nr = 64, width = 16, mc = 258, kc = 1024>
    ```
  }];
  let parameters = (ins "int64_t":$mr, "int64_t":$nr, "int64_t":$width,
                        "int64_t":$mc, IntOr<"0">:$kc, Flag:$prefetch,
                        Flag:$rowsFirst);
}

#endif // DLC_TARGET_CPU_IR_CPUOPS_TD
