// From a planned program to a library, or to the text of its code.

#ifndef DLC_LIB_DRIVER_CODEGENERATION_H
#define DLC_LIB_DRIVER_CODEGENERATION_H

#include "dlc/Driver/Compiler.h"

namespace dlc {

LogicalResult generateCode(mlir::ModuleOp module, const Backend &backend,
                           const CompileOptions &options);

} // namespace dlc

#endif // DLC_LIB_DRIVER_CODEGENERATION_H
