// From kernels in the LLVM dialect to PTX.

#ifndef DLC_LIB_TARGET_CUDA_CODEGEN_PTX_H
#define DLC_LIB_TARGET_CUDA_CODEGEN_PTX_H

#include "dlc/Target/CUDA/IR/CUDAAttrs.h"
#include "mlir/IR/BuiltinOps.h"

namespace dlc::cuda {

/// The code is optimised, and calls nothing. With `stopsAtLLVM` it is LLVM IR.
FailureOr<std::string> compileToPTX(mlir::ModuleOp kernels, TargetAttr target,
                                    bool stopsAtLLVM);

} // namespace dlc::cuda

#endif // DLC_LIB_TARGET_CUDA_CODEGEN_PTX_H
