// The order of dlc's passes. docs/architecture.md says why it is this one.

#include "dlc/Driver/Pipeline.h"
#include "dlc/Conversion/Passes.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "dlc/Target/CPU/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace dlc;
using mlir::OpPassManager;

void dlc::addGraphPasses(OpPassManager &passes) {
  OpPassManager &model = passes.nest<mlir::func::FuncOp>();
  auto cleanUp = [&] {
    model.addPass(graph::createSimplifyPass());
    // Or else shared weights would be folded into a copy for each use.
    model.addPass(mlir::createCSEPass());
    model.addPass(graph::createFoldConstantsPass());
    model.addPass(mlir::createCSEPass());
  };
  // Twice, since folding exposes the constants that simplification looks for.
  cleanUp();
  cleanUp();
  model.addPass(graph::createRaisePass());
  model.addPass(graph::createPropagateLayoutPass());
  cleanUp();
  model.addPass(graph::createFoldScalesPass());
  cleanUp();
}

static void addSchedulingPasses(OpPassManager &passes, const std::string &cpu) {
  passes.addNestedPass<kernel::FuncOp>(kernel::createSimplifyLoopsPass());
  passes.addPass(cpu::createScheduleContractionsPass({cpu}));
  passes.addPass(program::createPackOperandsPass());
  passes.addPass(program::createMergeKernelsPass());
  OpPassManager &kernels = passes.nest<kernel::FuncOp>();
  kernels.addPass(mlir::createCSEPass());
  kernels.addPass(kernel::createSimplifyLoopsPass());
  kernels.addPass(cpu::createScheduleLoopsPass({cpu}));
}

void dlc::addKernelPasses(OpPassManager &passes, const std::string &cpu) {
  passes.addPass(createConvertGraphToKernelPass());
  passes.addPass(program::createFuseStagesPass());
  passes.addPass(cpu::createWinogradPass({cpu}));
  addSchedulingPasses(passes, cpu);
}

void dlc::addProgramPasses(OpPassManager &passes) {
  passes.addPass(program::createPlanMemoryPass());
}

void dlc::addLoweringPasses(OpPassManager &passes, const std::string &cpu) {
  passes.addPass(cpu::createLowerKernelsPass());
  passes.addNestedPass<mlir::func::FuncOp>(mlir::createCSEPass());
  passes.addPass(cpu::createExpandMathPass({cpu}));
  passes.addPass(createConvertProgramToLLVMPass());
}

void dlc::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, kernel::KernelDialect,
                  program::ProgramDialect, mlir::arith::ArithDialect,
                  mlir::cf::ControlFlowDialect, mlir::func::FuncDialect,
                  mlir::LLVM::LLVMDialect, mlir::math::MathDialect,
                  mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
}

namespace {
struct TargetOptions : mlir::PassPipelineOptions<TargetOptions> {
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("The processor"),
                          llvm::cl::init("x86-64-v4")};
};
} // namespace

void dlc::registerPasses() {
  graph::registerGraphPasses();
  kernel::registerKernelPasses();
  program::registerProgramPasses();
  cpu::registerCPUPasses();
  registerConversionPasses();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();

  mlir::PassPipelineRegistration<>("dlc-graph", "Optimise a graph",
                                   addGraphPasses);
  mlir::PassPipelineRegistration<TargetOptions>(
      "dlc-kernels", "Turn a graph into scheduled kernels",
      [](OpPassManager &passes, const TargetOptions &options) {
        addKernelPasses(passes, options.cpu);
      });
  mlir::PassPipelineRegistration<TargetOptions>(
      "dlc-schedule", "The end of dlc-kernels: schedule, pack and merge",
      [](OpPassManager &passes, const TargetOptions &options) {
        addSchedulingPasses(passes, options.cpu);
      });
  mlir::PassPipelineRegistration<TargetOptions>(
      "dlc-lower", "Plan memory, and lower to the LLVM dialect",
      [](OpPassManager &passes, const TargetOptions &options) {
        addProgramPasses(passes);
        addLoweringPasses(passes, options.cpu);
      });
}
