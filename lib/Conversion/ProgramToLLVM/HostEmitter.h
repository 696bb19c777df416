// Writes `dlc_program`: the size arithmetic, checks and launches of one call.

#ifndef DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTEMITTER_H
#define DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTEMITTER_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"

namespace dlc {

/// Replaces the entries by functions in the standard and LLVM dialects.
LogicalResult emitHostFunctions(mlir::ModuleOp module, bool isolatesBuffers);

} // namespace dlc

#endif // DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTEMITTER_H
