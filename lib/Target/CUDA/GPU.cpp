// The GPUs that dlc knows, and the last steps to their PTX.

#include "dlc/Target/CUDA/GPU.h"
#include "dlc/Support/Embed.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace dlc;
using namespace dlc::cuda;

DLC_EMBED(dlcDeviceLibrary, DLC_DEVICE_LIBRARY)

static constexpr GPU gpus[] = {{80, 70, 108}, {86, 71, 82},  {87, 74, 16},
                               {89, 78, 128}, {90, 78, 132}, {100, 86, 148},
                               {120, 87, 170}};

static std::string getName(const GPU &gpu) {
  return "sm_" + std::to_string(gpu.capability);
}

FailureOr<GPU> GPU::lookup(StringRef name, Location loc) {
  for (const GPU &gpu : gpus)
    if (name == getName(gpu))
      return gpu;
  return mlir::emitError(loc, "unknown GPU '")
         << name << "': use one of "
         << llvm::join(llvm::map_range(gpus, getName), ", ")
         << "; each also runs on later cards";
}

static std::unique_ptr<llvm::TargetMachine> createMachine(const GPU &gpu) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  llvm::TargetOptions options;
  // Or else the driver would fuse products and sums as it pleased.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, getName(gpu),
                                "+ptx" + std::to_string(gpu.ptxVersion),
                                options, std::nullopt));
}

/// Brings in, to be inlined, what the kernels need of runtime/device.
static void linkDeviceLibrary(llvm::Module &code) {
  std::unique_ptr<llvm::Module> library = llvm::cantFail(llvm::parseBitcodeFile(
      {dlcDeviceLibrary(), "device"}, code.getContext()));
  library->setDataLayout(code.getDataLayout());
  llvm::Linker::linkModules(code, std::move(library),
                            llvm::Linker::LinkOnlyNeeded);
  for (llvm::Function &function : code) {
    if (function.isDeclaration() || function.hasKernelCallingConv())
      continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.removeFnAttr("target-cpu");
    function.removeFnAttr("target-features");
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

static void optimize(llvm::Module &code, llvm::TargetMachine &machine) {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.LoopInterleaving = false;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2)
      .run(code, modules);
}

std::unique_ptr<llvm::Module> GPU::translate(mlir::ModuleOp kernels,
                                             llvm::LLVMContext &context) const {
  mlir::registerNVVMDialectTranslation(*kernels.getContext());
  std::unique_ptr<llvm::Module> code =
      mlir::translateModuleToLLVMIR(kernels, context, "kernels");
  if (!code)
    return nullptr;
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(*this);
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  linkDeviceLibrary(*code);
  optimize(*code, *machine);
  for (llvm::Function &function : *code) {
    if (function.isIntrinsic() || function.use_empty())
      continue;
    kernels.emitError("a GPU has no function ") << function.getName();
    return nullptr;
  }
  return code;
}

std::string GPU::emitPTX(llvm::Module &code) const {
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(*this);
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream os(text);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, os, nullptr,
                               llvm::CodeGenFileType::AssemblyFile);
  passes.run(code);
  return text.str().str();
}
