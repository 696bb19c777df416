// From a planned program to a library, or to the text of its code.

#ifndef DLC_LIB_DRIVER_CODEGENERATION_H
#define DLC_LIB_DRIVER_CODEGENERATION_H

#include "dlc/Driver/Compiler.h"

namespace dlc {

LogicalResult generateCode(mlir::ModuleOp module,
                           const CompileOptions &options);

/// Writes to the output, or to standard output if there is none.
LogicalResult emitText(const CompileOptions &options, MLIRContext *context,
                       function_ref<void(llvm::raw_ostream &)> print);

/// Makes a diagnostic of an error.
LogicalResult report(llvm::Error error, MLIRContext *context);

} // namespace dlc

#endif // DLC_LIB_DRIVER_CODEGENERATION_H
