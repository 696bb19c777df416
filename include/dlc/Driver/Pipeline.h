// The order of dlc's passes.

#ifndef DLC_DRIVER_PIPELINE_H
#define DLC_DRIVER_PIPELINE_H

#include "dlc/Dialect/Graph/Quantization/Passes.h"
#include "dlc/Dialect/Graph/Training/Passes.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Target/Common/Backend.h"
#include "dlc/Target/Common/Platform.h"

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
  Platform platform = Platform::Linux;
  /// Keeps the library about as small as its model.
  bool isSmall = false;
};

/// Null after reporting an error.
std::unique_ptr<Backend> createBackend(const Target &target,
                                       MLIRContext &context);

/// Optimises a model in the graph dialect.
void addGraphPasses(mlir::OpPassManager &passes);

/// Those, after the gradients that the model itself takes. No target is
/// assumed.
void addPlainPasses(mlir::OpPassManager &passes);
/// The same, for a model that may take gradients and have variables or state.
void addInferencePasses(
    mlir::OpPassManager &passes, const Backend &backend,
    const std::optional<graph::QuantizePassOptions> &quantization = {},
    const graph::TieStatePassOptions &state = {});
/// The same, and adds the functions that train it.
void addTrainingPasses(mlir::OpPassManager &passes,
                       const TrainingConfig &training);
/// Turns a graph into scheduled kernels and their launches.
void addKernelPasses(mlir::OpPassManager &passes, const Backend &backend);
/// Plans the program's memory.
void addProgramPasses(mlir::OpPassManager &passes);
/// Lowers the program and its kernels to the LLVM dialect, for one of the back
/// end's hosts.
void addLoweringPasses(mlir::OpPassManager &passes, const Backend &backend,
                       size_t host, bool isolatesBuffers);

void registerDialects(mlir::DialectRegistry &registry);
/// Registers each pass, and the pipelines that `dlc-opt` offers.
void registerPasses();

} // namespace dlc

#endif // DLC_DRIVER_PIPELINE_H
