// The order of dlc's passes.

#ifndef DLC_DRIVER_PIPELINE_H
#define DLC_DRIVER_PIPELINE_H

#include "dlc/Support/LLVM.h"
#include "mlir/Pass/PassManager.h"

namespace dlc {

/// Optimises a model in the graph dialect.
void addGraphPasses(mlir::OpPassManager &passes);
/// Turns a graph into scheduled kernels and their launches.
void addKernelPasses(mlir::OpPassManager &passes, const std::string &cpu);
/// Plans the program's memory.
void addProgramPasses(mlir::OpPassManager &passes);
/// Lowers the program and its kernels to the LLVM dialect.
void addLoweringPasses(mlir::OpPassManager &passes, const std::string &cpu);

void registerDialects(mlir::DialectRegistry &registry);
/// Registers each pass, and each of the stages above as a pipeline.
void registerPasses();

} // namespace dlc

#endif // DLC_DRIVER_PIPELINE_H
