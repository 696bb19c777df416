// What all phases of a compilation share: progress, timing and errors.

#ifndef DLC_LIB_DRIVER_PHASES_H
#define DLC_LIB_DRIVER_PHASES_H

#include "dlc/Driver/Compiler.h"

namespace dlc {

/// The phase lasts as long as the result does.
mlir::TimingScope startPhase(const CompileOptions &options, StringRef phase);

LogicalResult runPasses(mlir::ModuleOp module, const CompileOptions &options,
                        StringRef phase,
                        function_ref<void(mlir::PassManager &)> add);

/// Writes to the output, or to standard output if there is none.
LogicalResult emitText(const CompileOptions &options, MLIRContext *context,
                       function_ref<void(llvm::raw_ostream &)> print);

/// Makes a diagnostic of an error, unless it is an `AlreadyReported`.
LogicalResult report(llvm::Error error, MLIRContext *context);

} // namespace dlc

#endif // DLC_LIB_DRIVER_PHASES_H
