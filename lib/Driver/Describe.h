// Reads from the IR what a library's manifest and weights are made of.

#ifndef DLC_LIB_DRIVER_DESCRIBE_H
#define DLC_LIB_DRIVER_DESCRIBE_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "dlc/Driver/CompiledProgram.h"

namespace dlc {

Signature describeSignature(mlir::func::FuncOp model);
/// The parameters and variables of a model as it is imported.
std::vector<Parameter> describeWeights(mlir::ModuleOp module);

/// All of a planned program but its target.
CompiledProgram describeProgram(mlir::ModuleOp module);

std::map<std::string, std::string> describeMetadata(mlir::ModuleOp module);

} // namespace dlc

#endif // DLC_LIB_DRIVER_DESCRIBE_H
