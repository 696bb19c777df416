// The order of dlc's passes.

#ifndef DLC_DRIVER_PIPELINE_H
#define DLC_DRIVER_PIPELINE_H

#include "dlc/Dialect/Graph/Training/Passes.h"
#include "dlc/Support/LLVM.h"
#include "mlir/Pass/PassManager.h"

namespace dlc {

enum class Device : uint8_t { CPU, CUDA };

/// What a library is compiled for.
struct Target {
  Device device = Device::CPU;
  /// Each is heeded only for its own device. The driver takes several
  /// processors, between commas.
  std::string cpu = "native";
  std::string gpu = "sm_80";
  /// Gives each buffer an allocation of its own, for memory checkers.
  bool isolatesBuffers = false;
  /// Shares even the smallest kernel among the threads, for tests.
  bool sharesAllKernels = false;
};

struct Training {
  graph::AddLossPassOptions loss;
  graph::AddUpdatesPassOptions updates;
};

/// Optimises a model in the graph dialect.
void addGraphPasses(mlir::OpPassManager &passes);
/// The same, for a model that may take gradients and have variables.
void addInferencePasses(mlir::OpPassManager &passes);
/// The same, and adds the functions that train it.
void addTrainingPasses(mlir::OpPassManager &passes, const Training &training);
/// Turns a graph into scheduled kernels and their launches.
void addKernelPasses(mlir::OpPassManager &passes, const Target &target);
/// Plans the program's memory.
void addProgramPasses(mlir::OpPassManager &passes);
/// Fits a planned program to a lesser processor, and keeps its weights.
void addNarrowingPasses(mlir::OpPassManager &passes, const std::string &cpu);
/// Lowers the program and its kernels to the LLVM dialect.
void addLoweringPasses(mlir::OpPassManager &passes, const Target &target);

void registerDialects(mlir::DialectRegistry &registry);
/// Registers each pass, and each of the stages above as a pipeline.
void registerPasses();

} // namespace dlc

#endif // DLC_DRIVER_PIPELINE_H
