// The back end for NVIDIA GPUs.

#include "dlc/Target/CUDA/Backend.h"
#include "CodeGen/PTX.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "dlc/Target/CUDA/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace dlc;
using namespace dlc::cuda;
using mlir::OpPassManager;

namespace {
struct CUDABackend final : Backend {
  CUDABackend(StringRef gpu, TargetAttr target, llvm::Triple host)
      : gpu(gpu), target(target), host(std::move(host)) {}

  void addGraphPasses(OpPassManager &function) const override {
    function.addPass(
        graph::createComputeOnCodesPass({/*hasSignedActivations=*/true}));
    function.addPass(createPadChannelsPass());
    function.addPass(createRankUpdatesPass());
  }

  void addTargetPass(OpPassManager &passes) const override {
    passes.addPass(createAttachTargetPass({gpu}));
  }

  /// A short row that is recomputed stays in registers. A block of queries and
  /// keys must fit in shared memory.
  FusionOptions getFusionOptions() const override {
    return {.keepsRowsInScratch = false,
            .fusesPairSums = false,
            .maxHeadSize = 128};
  }

  void addKernelPasses(OpPassManager &passes) const override {
    passes.addPass(createDecodeWeightsPass());
    passes.addPass(program::createFuseConsumersPass());
    passes.addPass(createParallelizeScattersPass());
    passes.addPass(createSplitScansPass());
  }

  void addSchedulingPasses(OpPassManager &passes) const override {
    passes.addNestedPass<kernel::FuncOp>(kernel::createSimplifyLoopsPass());
    passes.addPass(program::createDemoteBuffersPass());
    passes.addNestedPass<kernel::FuncOp>(
        kernel::createNormalizeContractionsPass());
    passes.addPass(createSplitAttentionPass());
    passes.addPass(createScheduleContractionsPass());
    passes.addPass(program::createPackOperandsPass());
    passes.addPass(program::createHoistParametersPass());
    passes.addPass(createSplitKPass());
    OpPassManager &kernels = passes.nest<kernel::FuncOp>();
    kernels.addPass(mlir::createCSEPass());
    kernels.addPass(kernel::createSimplifyLoopsPass());
    passes.addPass(createScheduleLoopsPass());
    passes.addPass(createFuseLaunchesPass());
    passes.addPass(program::createMergeKernelsPass());
  }

  /// It only works out sizes, and so needs no features.
  std::vector<Host> getHosts() const override {
    return {{host, host.isAArch64() ? "generic" : "x86-64"}};
  }

  uint32_t getGPU() const override { return target.getCapability(); }
  bool needsExactGPU() const override { return target.getWgmma(); }

  void addLoweringPasses(OpPassManager &passes, size_t) const override {
    addTargetPass(passes);
    passes.addPass(createLowerKernelsPass());
    passes.addNestedPass<mlir::ModuleOp>(createExpandMathPass());
  }

  FailureOr<std::string> takeDeviceCode(mlir::ModuleOp program,
                                        bool stopsAtLLVM) const override {
    mlir::OwningOpRef kernels =
        program.lookupSymbol<mlir::ModuleOp>(kernelsModuleName);
    kernels.get()->remove();
    return compileToPTX(*kernels, target, stopsAtLLVM);
  }

  std::string gpu;
  TargetAttr target;
  llvm::Triple host;
};
} // namespace

std::unique_ptr<Backend>
cuda::createBackend(StringRef gpu, const llvm::Triple &host, Location loc) {
  loc.getContext()->loadDialect<CUDADialect>();
  FailureOr<TargetAttr> target = TargetAttr::lookup(gpu, loc);
  if (failed(target))
    return nullptr;
  return std::make_unique<CUDABackend>(gpu, *target, host);
}
