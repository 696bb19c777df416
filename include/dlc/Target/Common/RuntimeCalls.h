// How generated code calls the runtime, and how a program calls its kernels.

#ifndef DLC_TARGET_COMMON_RUNTIMECALLS_H
#define DLC_TARGET_COMMON_RUNTIMECALLS_H

#include "dlc/Support/Dim.h"
#include "mlir/IR/Builders.h"

namespace dlc {

/// Calls a function of ProgramABI.h. A null result type means none.
Value emitRuntimeCall(mlir::ImplicitLocOpBuilder &builder, StringRef name,
                      Type resultType, ValueRange operands);

void emitFailure(mlir::ImplicitLocOpBuilder &builder, Value call,
                 StringRef message, Value first, Value second);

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

  void attachTo(Operation *function) const;
  static std::optional<KernelInterface> detachFrom(Operation *function);
};

} // namespace dlc

#endif // DLC_TARGET_COMMON_RUNTIMECALLS_H
