// Inline code for what LLVM would otherwise call a library for, lane by lane.

#ifndef DLC_LIB_TARGET_CPU_CODEGEN_MISSINGINSTRUCTIONS_H
#define DLC_LIB_TARGET_CPU_CODEGEN_MISSINGINSTRUCTIONS_H

#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "mlir/IR/PatternMatch.h"

namespace dlc::cpu {

/// For rounding to whole numbers, and for conversions of 16-bit floats.
void populateMissingInstructions(mlir::RewritePatternSet &patterns,
                                 TargetAttr target);

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_CODEGEN_MISSINGINSTRUCTIONS_H
