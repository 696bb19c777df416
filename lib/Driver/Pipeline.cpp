// The order of dlc's passes. docs/architecture.md says why it is this one.

#include "dlc/Driver/Pipeline.h"
#include "dlc/Conversion/Passes.h"
#include "dlc/Dialect/Graph/Autodiff/Passes.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "dlc/Target/CPU/Passes.h"
#include "dlc/Target/CUDA/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace dlc;
using mlir::OpPassManager;

static void addCleanUp(OpPassManager &model) {
  model.addPass(graph::createSimplifyPass());
  // Or else shared weights would be folded into a copy for each use.
  model.addPass(mlir::createCSEPass());
  model.addPass(graph::createFoldConstantsPass());
  model.addPass(mlir::createCSEPass());
}

void dlc::addGraphPasses(OpPassManager &passes) {
  OpPassManager &model = passes.nest<mlir::func::FuncOp>();
  model.addPass(graph::createElideRoundingsPass());
  // Twice, since folding exposes the constants that simplification looks for.
  addCleanUp(model);
  addCleanUp(model);
  model.addPass(graph::createRaisePass());
  model.addPass(graph::createPropagateLayoutPass());
  addCleanUp(model);
  model.addPass(graph::createFoldScalesPass());
  addCleanUp(model);
}

void dlc::addInferencePasses(OpPassManager &passes) {
  passes.addNestedPass<mlir::func::FuncOp>(graph::createGuardUpdatesPass());
  passes.addNestedPass<mlir::func::FuncOp>(graph::createDifferentiatePass());
  addGraphPasses(passes);
  passes.addPass(graph::createLayOutVariablesPass());
  addCleanUp(passes.nest<mlir::func::FuncOp>());
}

void dlc::addTrainingPasses(OpPassManager &passes, const Training &training) {
  passes.addNestedPass<mlir::func::FuncOp>(graph::createGuardUpdatesPass());
  passes.addNestedPass<mlir::func::FuncOp>(
      graph::createDifferentiatePass({/*keepsDetached=*/true}));
  passes.addPass(graph::createAddLossPass(training.loss));
  addGraphPasses(passes);
  passes.addPass(graph::createLayOutVariablesPass());
  addCleanUp(passes.nest<mlir::func::FuncOp>());
  passes.addPass(graph::createAddUpdatesPass(training.updates));
  OpPassManager &model = passes.nest<mlir::func::FuncOp>();
  model.addPass(graph::createDifferentiatePass());
  addCleanUp(model);
  addCleanUp(model);
}

static void addSchedulingPasses(OpPassManager &passes, const Target &target) {
  auto tidyKernels = [&] {
    OpPassManager &kernels = passes.nest<kernel::FuncOp>();
    kernels.addPass(mlir::createCSEPass());
    kernels.addPass(kernel::createSimplifyLoopsPass());
  };
  auto pack = [&] {
    passes.addPass(program::createPackOperandsPass());
    passes.addPass(program::createHoistParametersPass());
  };
  passes.addNestedPass<kernel::FuncOp>(kernel::createSimplifyLoopsPass());
  if (target.device == Device::CPU) {
    passes.addPass(cpu::createScheduleContractionsPass({target.cpu}));
    pack();
    passes.addPass(program::createMergeKernelsPass());
    tidyKernels();
    passes.addNestedPass<kernel::FuncOp>(kernel::createBlockSumsPass());
    passes.addNestedPass<kernel::FuncOp>(
        cpu::createScheduleLoopsPass({target.cpu}));
    return;
  }
  passes.addPass(program::createDemoteBuffersPass());
  passes.addPass(cuda::createScheduleContractionsPass());
  pack();
  passes.addPass(cuda::createSplitKPass({target.gpu}));
  tidyKernels();
  passes.addPass(cuda::createScheduleLoopsPass());
  passes.addPass(program::createMergeKernelsPass());
}

void dlc::addKernelPasses(OpPassManager &passes, const Target &target) {
  if (target.device == Device::CPU)
    passes.addNestedPass<mlir::func::FuncOp>(graph::createSplitSumsPass());
  passes.addPass(
      createConvertGraphToKernelPass({target.device == Device::CUDA}));
  passes.addPass(program::createHoistParametersPass());
  if (target.device == Device::CPU)
    passes.addPass(program::createFuseStagesPass());
  passes.addPass(program::createFuseConsumersPass());
  if (target.device == Device::CPU) {
    passes.addPass(cpu::createWinogradPass({target.cpu}));
    passes.addPass(program::createHoistParametersPass());
  }
  addSchedulingPasses(passes, target);
}

void dlc::addProgramPasses(OpPassManager &passes) {
  passes.addPass(program::createPlanMemoryPass());
}

void dlc::addNarrowingPasses(OpPassManager &passes, const std::string &cpu) {
  OpPassManager &kernels = passes.nest<kernel::FuncOp>();
  kernels.addPass(cpu::createRetargetPass({cpu}));
  kernels.addPass(cpu::createScheduleLoopsPass({cpu}));
}

void dlc::addLoweringPasses(OpPassManager &passes, const Target &target) {
  if (target.device == Device::CUDA) {
    passes.addPass(cuda::createLowerKernelsPass());
  } else {
    passes.addPass(cpu::createLowerKernelsPass({target.sharesAllKernels}));
    passes.addNestedPass<mlir::func::FuncOp>(mlir::createCSEPass());
    passes.addPass(cpu::createExpandMathPass({target.cpu}));
  }
  passes.addPass(createConvertProgramToLLVMPass({target.isolatesBuffers}));
}

void dlc::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, kernel::KernelDialect,
                  program::ProgramDialect, mlir::arith::ArithDialect,
                  mlir::cf::ControlFlowDialect, mlir::func::FuncDialect,
                  mlir::LLVM::LLVMDialect, mlir::math::MathDialect,
                  mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
  cuda::registerDialects(registry);
}

namespace {
struct TargetOptions : mlir::PassPipelineOptions<TargetOptions> {
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("The processor"),
                          llvm::cl::init("x86-64-v4")};
  Option<std::string> gpu{*this, "gpu",
                          llvm::cl::desc("The GPU to use instead")};

  operator Target() const {
    return {gpu.empty() ? Device::CPU : Device::CUDA, cpu, gpu};
  }
};
} // namespace

void dlc::registerPasses() {
  graph::registerGraphPasses();
  graph::registerAutodiffPasses();
  graph::registerTrainingPasses();
  kernel::registerKernelPasses();
  program::registerProgramPasses();
  cpu::registerCPUPasses();
  cuda::registerCUDAPasses();
  registerConversionPasses();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();

  mlir::PassPipelineRegistration<>("dlc-graph", "Optimise a graph",
                                   addGraphPasses);
  mlir::PassPipelineRegistration<TargetOptions>(
      "dlc-kernels", "Turn a graph into scheduled kernels",
      [](OpPassManager &passes, const TargetOptions &options) {
        addKernelPasses(passes, options);
      });
  mlir::PassPipelineRegistration<TargetOptions>(
      "dlc-schedule", "The end of dlc-kernels: schedule, pack and merge",
      [](OpPassManager &passes, const TargetOptions &options) {
        addSchedulingPasses(passes, options);
      });
  mlir::PassPipelineRegistration<TargetOptions>(
      "dlc-lower", "Plan memory, and lower to the LLVM dialect",
      [](OpPassManager &passes, const TargetOptions &options) {
        addProgramPasses(passes);
        addLoweringPasses(passes, options);
      });
}
