// Splits a reduction into parts that run in parallel, as split-K does.

#ifndef DLC_DIALECT_PROGRAM_TRANSFORMS_SPLITREDUCTION_H
#define DLC_DIALECT_PROGRAM_TRANSFORMS_SPLITREDUCTION_H

#include "dlc/Dialect/Program/IR/Launches.h"

namespace dlc::program {

/// The kernel's nest must hold one `kernel.dot` or `kernel.reduce`. Cuts the
/// loop of that at `position` into about `wanted` parts, each a multiple of
/// `unit` long. Returns a new launch that reduces each part, and leaves
/// `launch` to combine their results and run the epilogue.
Launch splitReduction(Launch launch, size_t position, const Dim &wanted,
                      int64_t unit, mlir::SymbolTable &symbols);

} // namespace dlc::program

#endif // DLC_DIALECT_PROGRAM_TRANSFORMS_SPLITREDUCTION_H
