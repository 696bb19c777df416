// Writes `dlc_program`: the size arithmetic, checks and launches of one call.

#ifndef DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTEMITTER_H
#define DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTEMITTER_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"

namespace dlc {

/// Replaces the entry by a function in the standard and LLVM dialects.
LogicalResult emitHostFunction(program::EntryOp entry);

} // namespace dlc

#endif // DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTEMITTER_H
