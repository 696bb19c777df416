// What scheduling needs to know of a GPU, and the last steps to its PTX.

#ifndef DLC_TARGET_CUDA_GPU_H
#define DLC_TARGET_CUDA_GPU_H

#include "dlc/Support/LLVM.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace dlc::cuda {

struct GPU {
  /// Takes a name such as "sm_80". Reports any that is not supported.
  static FailureOr<GPU> lookup(StringRef name, Location loc);

  /// From kernels in the LLVM dialect to optimised code that calls nothing.
  /// Null after reporting an error.
  std::unique_ptr<llvm::Module> translate(mlir::ModuleOp kernels,
                                          llvm::LLVMContext &context) const;
  std::string emitPTX(llvm::Module &code) const;

  /// As in 80.
  uint32_t capability;
  /// The oldest version of PTX that knows it, as in 70.
  uint32_t ptxVersion;
  /// Of a large card.
  int64_t multiprocessors;
};

} // namespace dlc::cuda

#endif // DLC_TARGET_CUDA_GPU_H
