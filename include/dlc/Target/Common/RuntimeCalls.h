// How generated code calls the runtime, and how a program calls its kernels.

#ifndef DLC_TARGET_COMMON_RUNTIMECALLS_H
#define DLC_TARGET_COMMON_RUNTIMECALLS_H

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "mlir/IR/Builders.h"

namespace dlc {

/// Calls a function of ProgramABI.h. A null result type means none.
Value emitRuntimeCall(mlir::ImplicitLocOpBuilder &builder, StringRef name,
                      Type resultType, ValueRange operands);

/// The named size by which a launch tells its kernel the number of a check's
/// message.
Dim getMessageSymbol(size_t check);
Dim getMessageSymbol(kernel::CheckOp op);

/// What a target tells the program about a kernel that it has lowered.
///
/// The kernel's arguments are an array of 64-bit words: the call, the buffers,
/// and then the values of `symbols`.
struct KernelInterface {
  Shape symbols;
  Dim tasks;
  Dim cycles;
  Dim scratchBytes;
  Dim flops;
  Dim bytes;
  /// Of its checks, for a launch that has none of its own.
  mlir::ArrayAttr messages;

  /// Fills in what is the same for every target.
  static KernelInterface describe(kernel::FuncOp kernel);
  void attachTo(Operation *function) const;
  static std::optional<KernelInterface> detachFrom(Operation *function);
};

} // namespace dlc

#endif // DLC_TARGET_COMMON_RUNTIMECALLS_H
