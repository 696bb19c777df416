// The order of dlc's passes. docs/architecture.md says why it is this one.

#include "dlc/Driver/Pipeline.h"
#include "dlc/Conversion/Passes.h"
#include "dlc/Dialect/Graph/Autodiff/Passes.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "dlc/Target/CPU/Backend.h"
#include "dlc/Target/CPU/Passes.h"
#include "dlc/Target/CUDA/Backend.h"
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
  model.addPass(graph::createSeparatePoolsPass());
  addCleanUp(model);
  model.addPass(graph::createFoldScalesPass());
  addCleanUp(model);
}

void dlc::addPlainPasses(OpPassManager &passes) {
  passes.addNestedPass<mlir::func::FuncOp>(graph::createGuardUpdatesPass());
  passes.addNestedPass<mlir::func::FuncOp>(graph::createDifferentiatePass());
  addGraphPasses(passes);
}

void dlc::addInferencePasses(
    OpPassManager &passes, const Backend &backend,
    const std::optional<graph::QuantizePassOptions> &quantization,
    const graph::TieStatePassOptions &state) {
  addPlainPasses(passes);
  passes.addPass(graph::createLayOutVariablesPass());
  addCleanUp(passes.nest<mlir::func::FuncOp>());
  passes.addPass(graph::createTieStatePass(state));
  passes.addNestedPass<mlir::func::FuncOp>(graph::createSkipLogitsPass());
  if (quantization) {
    passes.addNestedPass<mlir::func::FuncOp>(mlir::createCSEPass());
    passes.addPass(graph::createQuantizePass(*quantization));
    addCleanUp(passes.nest<mlir::func::FuncOp>());
  }
  OpPassManager &model = passes.nest<mlir::func::FuncOp>();
  backend.addGraphPasses(model);
  addCleanUp(model);
  addCleanUp(model);
}

void dlc::addTrainingPasses(OpPassManager &passes,
                            const TrainingConfig &training) {
  passes.addNestedPass<mlir::func::FuncOp>(graph::createGuardUpdatesPass());
  passes.addNestedPass<mlir::func::FuncOp>(
      graph::createDifferentiatePass({/*keepsDetached=*/true}));
  passes.addPass(graph::createAddLossPass(
      {*training.loss, training.classAxis, training.withGradients,
       llvm::to_vector(training.classWeights), training.labelSmoothing,
       training.hasSoftLabels}));
  addGraphPasses(passes);
  passes.addPass(graph::createLayOutVariablesPass());
  addCleanUp(passes.nest<mlir::func::FuncOp>());
  OptimizerConfig own = training.optimizer.value_or(OptimizerConfig());
  passes.addPass(graph::createAddUpdatesPass(
      {own.kind, own.momentum, own.isNesterov, own.beta1, own.beta2,
       own.epsilon, own.getWeightDecay(), own.clipNorm.value_or(0),
       own.isSparse, training.withGradients, llvm::to_vector(own.rateFactors),
       llvm::to_vector(own.groupDecays)}));
  OpPassManager &model = passes.nest<mlir::func::FuncOp>();
  model.addPass(graph::createDifferentiatePass());
  addCleanUp(model);
  addCleanUp(model);
}

std::unique_ptr<Backend> dlc::createBackend(const Target &target,
                                            MLIRContext &context) {
  Location loc = mlir::UnknownLoc::get(&context);
  std::unique_ptr<Backend> processor = cpu::createBackend(
      {target.cpu, target.platform, target.isSmall, target.sharesAllKernels},
      loc);
  if (!processor || target.device == Device::CPU)
    return processor;
  return cuda::createBackend(target.gpu, processor->getHosts().front().triple,
                             loc);
}

void dlc::addKernelPasses(OpPassManager &passes, const Backend &backend) {
  backend.addTargetPass(passes);
  passes.addPass(graph::createAssumeSizesPass());
  passes.addPass(createConvertGraphToKernelPass(backend.getFusionOptions()));
  passes.addPass(program::createHoistParametersPass());
  passes.addPass(program::createRecomputeBuffersPass());
  backend.addKernelPasses(passes);
  passes.addPass(program::createNameSumsPass());
  backend.addSchedulingPasses(passes);
}

void dlc::addProgramPasses(OpPassManager &passes) {
  passes.addPass(program::createPlanMemoryPass());
}

void dlc::addLoweringPasses(OpPassManager &passes, const Backend &backend,
                            size_t host, bool isolatesBuffers) {
  backend.addLoweringPasses(passes, host);
  passes.addNestedPass<mlir::ModuleOp>(createConvertToLLVMPass());
  passes.addPass(createConvertProgramToHostPass({isolatesBuffers}));
  passes.addPass(createConvertToLLVMPass());
}

void dlc::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<cpu::CPUDialect, cuda::CUDADialect, graph::GraphDialect,
                  kernel::KernelDialect, program::ProgramDialect,
                  mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect,
                  mlir::func::FuncDialect, mlir::LLVM::LLVMDialect,
                  mlir::math::MathDialect, mlir::scf::SCFDialect,
                  mlir::vector::VectorDialect>();
  cuda::registerDialects(registry);
}

namespace {
struct TargetOptions : mlir::PassPipelineOptions<TargetOptions> {
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("The processor"),
                          llvm::cl::init("x86-64-v4")};
  Option<std::string> gpu{*this, "gpu",
                          llvm::cl::desc("The GPU to use instead")};
};
} // namespace

static void registerPipeline(StringRef name, StringRef summary,
                             void (*add)(OpPassManager &, const Backend &)) {
  mlir::PassPipelineRegistration<TargetOptions>(
      name, summary, [=](OpPassManager &passes, const TargetOptions &options) {
        MLIRContext context(MLIRContext::Threading::DISABLED);
        std::unique_ptr<Backend> backend =
            createBackend({options.gpu.empty() ? Device::CPU : Device::CUDA,
                           options.cpu, options.gpu},
                          context);
        if (!backend)
          llvm::reportFatalUsageError(name + " has no target");
        add(passes, *backend);
      });
}

void dlc::registerPasses() {
  graph::registerGraphPasses();
  graph::registerAutodiffPasses();
  graph::registerQuantizationPasses();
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
  registerPipeline("dlc-kernels", "Turn a graph into scheduled kernels",
                   addKernelPasses);
  registerPipeline("dlc-schedule",
                   "The end of dlc-kernels: schedule, pack and merge",
                   [](OpPassManager &passes, const Backend &backend) {
                     backend.addTargetPass(passes);
                     backend.addSchedulingPasses(passes);
                   });
  registerPipeline("dlc-lower", "Plan memory, and lower to the LLVM dialect",
                   [](OpPassManager &passes, const Backend &backend) {
                     addProgramPasses(passes);
                     addLoweringPasses(passes, backend, /*host=*/0,
                                       /*isolatesBuffers=*/false);
                   });
}
