// Writes the steps of one convolution in Winograd's form.

#ifndef DLC_LIB_TARGET_CPU_WINOGRAD_REWRITER_H
#define DLC_LIB_TARGET_CPU_WINOGRAD_REWRITER_H

#include "Plan.h"
#include "dlc/Dialect/Program/IR/Launches.h"

namespace dlc::cpu::winograd {

/// Adds kernels before `original` that do its work. `weights` are the
/// transformed filters, as [group][point][phase][channel][feature].
void rewrite(const Plan &plan, program::Launch original, Value weights,
             mlir::SymbolTable &symbols);

} // namespace dlc::cpu::winograd

#endif // DLC_LIB_TARGET_CPU_WINOGRAD_REWRITER_H
