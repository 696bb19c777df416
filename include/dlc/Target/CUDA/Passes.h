// Passes that fit kernels to an NVIDIA GPU and lower them.

#ifndef DLC_TARGET_CUDA_PASSES_H
#define DLC_TARGET_CUDA_PASSES_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "dlc/Target/CUDA/IR/CUDAAttrs.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc::cuda {

/// The module, inside the program's, that holds the lowered kernels.
inline constexpr llvm::StringLiteral kernelsModuleName = "kernels";

/// Adds its own dialect, and those of lowered kernels.
void registerDialects(mlir::DialectRegistry &registry);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Target/CUDA/Passes.h.inc"

} // namespace dlc::cuda

#endif // DLC_TARGET_CUDA_PASSES_H
