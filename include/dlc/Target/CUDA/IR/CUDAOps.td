// The attributes of the cuda dialect.

#ifndef DLC_TARGET_CUDA_IR_CUDAOPS_TD
#define DLC_TARGET_CUDA_IR_CUDAOPS_TD

include "dlc/Dialect/Kernel/IR/KernelInterfaces.td"

def CUDADialect : Dialect {
  let name = "cuda";
  let cppNamespace = "::dlc::cuda";
  let summary = "NVIDIA GPUs, and their schedules";
  let useDefaultAttributePrinterParser = 1;
}

class CUDA_Attr<string name, string keyword, list<Trait> traits = []>
    : AttrDef<CUDADialect, name, traits> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

class CUDA_Schedule<string name, string keyword>
    : CUDA_Attr<name, keyword, [DeclareAttrInterfaceMethods<Kernel_ScheduleAttr>]>;

def CUDA_LoopsAttr : CUDA_Schedule<"Loops", "loops"> {
  let summary = "the schedule of any loop nest";
  let description = [{
    Each `tile` of a kernel's outermost nest gets a team of `threads` threads.
    An inner nest that has more than one divides its tiles among that team.
    Neighbouring elements of a tile are loaded as one vector.

    ```mlir
    #cuda.loops<tile = [1, 4], threads = 32>
    ```
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$tile, IntOr<"1">:$threads);
}

def CUDA_MatmulAttr : CUDA_Schedule<"Matmul", "matmul"> {
  let summary = "the schedule of a contraction, or of attention";
  let description = [{
    - `m`, `n`, `k`: the tile of a thread block.
    - `warpsM`, `warpsN`: how its warps divide that.
    - `stages`: how many steps of `k` are in shared memory, or on their way.
    - `groupM`: how many tiles along M go together in the order of the blocks,
      so that those which run at once share both operands in the L2 cache.
    - `prefetch`: load the next fragments while multiplying these. With `wgmma`,
      leave one step's products running while the next step starts.
    - `wgmma`: each four warps multiply 64 rows, straight from shared memory.

    ```mlir
    #cuda.matmul<m = 128, n = 128, k = 32, warpsM = 2, warpsN = 2, stages = 4>
    ```
  }];
  let parameters = (ins "int64_t":$m, "int64_t":$n, "int64_t":$k,
                        "int64_t":$warpsM, "int64_t":$warpsN, "int64_t":$stages,
                        IntOr<"1">:$groupM, Flag:$prefetch, Flag:$wgmma);
}

def CUDA_TargetAttr : CUDA_Attr<"Target", "target"> {
  let summary = "a GPU";
  let description = [{
    `capability` is the compute capability, as in 80, and `ptx` the oldest
    version of PTX that knows it. `multiprocessors` are those of a large card,
    and `sharedBytes` is what every card that runs the code can give a block.
    With `wgmma` the code runs on no later card.

    `forced` takes the place of the chosen tiles in each product of halves, so
    that a benchmark can compare schedules.
  }];
  let parameters = (ins "int64_t":$capability, "int64_t":$ptx,
                        "int64_t":$multiprocessors, "int64_t":$sharedBytes,
                        Flag:$wgmma, OptionalParameter<"MatmulAttr">:$forced);
  let extraClassDeclaration = [{
    /// Takes a name such as "sm_80", or this attribute's text. Reports any that
    /// is not supported.
    static FailureOr<TargetAttr> lookup(StringRef name, Location loc);
    std::string getArchitecture() const {
      return "sm_" + std::to_string(getCapability()) + (getWgmma() ? "a" : "");
    }
    /// Whether a kernel may start before the last one has ended, by
    /// programmatic dependent launch.
    bool overlapsKernels() const { return getCapability() >= 90; }
  }];
}

#endif // DLC_TARGET_CUDA_IR_CUDAOPS_TD
