// Passes on a program and its kernels, for any target.

#ifndef DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_H
#define DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc::program {
/// Marks a launch that must not be fused into an earlier one.
inline constexpr llvm::StringLiteral recomputesAttrName = "program.recomputes";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"

} // namespace dlc::program

#endif // DLC_DIALECT_PROGRAM_TRANSFORMS_PASSES_H
