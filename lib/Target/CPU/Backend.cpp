// The back end for processors.

#include "dlc/Target/CPU/Backend.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "dlc/Target/CPU/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace dlc;
using namespace dlc::cpu;
using mlir::OpPassManager;

namespace {
struct Variant {
  std::string request;
  Host host;
  int64_t vectorBytes;
};

struct CPUBackend final : Backend {
  void addGraphPasses(OpPassManager &function) const override {
    function.addPass(graph::createComputeOnCodesPass(
        {/*hasSignedActivations=*/variants.front().host.triple.isAArch64()}));
    function.addPass(graph::createFoldGatesPass());
    function.addPass(graph::createSkipPaddingPass());
  }

  void addTargetPass(OpPassManager &passes) const override {
    passes.addPass(createAttachTargetPass({variants.front().request}));
  }

  /// A block of queries and its results must stay in cache.
  FusionOptions getFusionOptions() const override {
    return {.maxHeadSize = 256};
  }

  void addKernelPasses(OpPassManager &passes) const override {
    passes.addPass(createDecomposeAttentionPass());
    passes.addPass(createDecodeWeightsPass());
    passes.addPass(createSplitReductionsPass());
    passes.addPass(program::createFuseConsumersPass());
    if (!isSmall)
      passes.addPass(createWinogradPass());
    passes.addPass(createFuseChainsPass());
    passes.addPass(program::createHoistParametersPass());
    passes.addPass(createFuseRowsPass());
  }

  void addSchedulingPasses(OpPassManager &passes) const override {
    passes.addNestedPass<kernel::FuncOp>(kernel::createSimplifyLoopsPass());
    passes.addPass(createVersionKernelsPass());
    OpPassManager &each = passes.nest<kernel::FuncOp>();
    each.addPass(createMergeGroupsPass());
    each.addPass(kernel::createNormalizeContractionsPass());
    passes.addPass(createChoosePrecisionPass());
    passes.addPass(
        program::createDemoteBuffersPass({/*demotesExactWeights=*/true}));
    passes.addPass(createWidenCodesPass());
    passes.addPass(createScheduleContractionsPass());
    passes.addPass(program::createPackOperandsPass());
    passes.addPass(program::createShareTablesPass());
    passes.addPass(program::createHoistParametersPass());
    passes.addPass(createFuseBordersPass());
    passes.addPass(program::createMergeKernelsPass());
    OpPassManager &merged = passes.nest<kernel::FuncOp>();
    merged.addPass(mlir::createCSEPass());
    merged.addPass(kernel::createSimplifyLoopsPass());
    merged.addPass(kernel::createBlockSumsPass());
    merged.addPass(createScheduleLoopsPass());
  }

  std::vector<Host> getHosts() const override {
    auto hosts = llvm::map_range(variants, std::mem_fn(&Variant::host));
    return {hosts.begin(), hosts.end()};
  }

  void addLoweringPasses(OpPassManager &passes, size_t host) const override {
    passes.addPass(createAttachTargetPass({variants[host].request}));
    if (host > 0) {
      OpPassManager &kernels = passes.nest<kernel::FuncOp>();
      kernels.addPass(createRetargetPass());
      kernels.addPass(createScheduleLoopsPass());
    }
    passes.addPass(createLowerKernelsPass({sharesAllKernels}));
    OpPassManager &part = passes.nest<mlir::ModuleOp>();
    part.addPass(mlir::createCSEPass());
    part.addPass(createReduceStrengthPass());
    part.addPass(createExpandMathPass());
  }

  /// The most capable first.
  std::vector<Variant> variants;
  bool isSmall = false;
  bool sharesAllKernels = false;
};
} // namespace

std::unique_ptr<Backend> cpu::createBackend(const BackendOptions &options,
                                            Location loc) {
  loc.getContext()->loadDialect<CPUDialect>();
  auto backend = std::make_unique<CPUBackend>();
  backend->isSmall = options.isSmall || options.platform == Platform::None;
  backend->sharesAllKernels = options.sharesAllKernels;
  std::vector<Variant> &variants = backend->variants;
  for (StringRef name : llvm::split(options.names, ',')) {
    FailureOr<TargetAttr> target = TargetAttr::lookup(name.trim(), loc);
    if (failed(target))
      return nullptr;
    Host host = target->getHost();
    FailureOr<llvm::Triple> triple =
        getTriple(options.platform, host.triple, name.trim(), loc);
    if (failed(triple))
      return nullptr;
    host.triple = *triple;
    if (!variants.empty() && triple->isArch32Bit()) {
      mlir::emitError(loc, "--platform ")
          << getName(options.platform) << " takes one processor";
      return nullptr;
    }
    if (!variants.empty() && host.triple != variants.front().host.triple) {
      mlir::emitError(loc, "one library cannot be for both x86-64 and AArch64");
      return nullptr;
    }
    // A processor could not be told from one with the same features.
    if (llvm::none_of(variants, [&](const Variant &other) {
          return other.host.features == host.features;
        }))
      variants.push_back({name.trim().str(), host, target->getVectorBytes()});
  }
  std::ranges::sort(variants, std::greater(), [](const Variant &each) {
    return std::pair(each.vectorBytes, each.host.features.size());
  });
  return backend;
}
