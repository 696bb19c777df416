// One step of a grouped dot, in the instructions that a processor has for it.

#ifndef DLC_LIB_TARGET_CPU_CODEGEN_DOTINSTRUCTIONS_H
#define DLC_LIB_TARGET_CPU_CODEGEN_DOTINSTRUCTIONS_H

#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace dlc::cpu {

/// `lhs` and `rhs` are vectors of `i32`, each of which holds a group of
/// elements.
Value emitGroupedStep(mlir::ImplicitLocOpBuilder &builder, kernel::DotOp dot,
                      Value lhs, Value rhs, Value accumulator);

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_CODEGEN_DOTINSTRUCTIONS_H
