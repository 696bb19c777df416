// From kernels in the LLVM dialect to PTX.

#include "PTX.h"
#include "dlc/Support/Embed.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace dlc;
using namespace dlc::cuda;

DLC_EMBED(dlcDeviceLibrary, DLC_DEVICE_LIBRARY)

static std::unique_ptr<llvm::TargetMachine> createMachine(TargetAttr target) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  llvm::TargetOptions options;
  // Or else the driver would fuse products and accumulators as it pleased.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, target.getArchitecture(),
                                "+ptx" + std::to_string(target.getPtx()),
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

/// ptxas moves a non-coherent load freely, even above the wait for the kernel
/// that writes its data. LLVM makes one of each load that it knows to be
/// invariant.
static void keepLoadsCoherent(llvm::Module &code) {
  for (llvm::Function &function : code) {
    for (llvm::Argument &argument : function.args())
      argument.removeAttr(llvm::Attribute::ReadOnly);
    for (llvm::Instruction &instruction : llvm::instructions(function))
      instruction.setMetadata(llvm::LLVMContext::MD_invariant_load, nullptr);
  }
}

FailureOr<std::string> cuda::compileToPTX(mlir::ModuleOp kernels,
                                          TargetAttr target, bool stopsAtLLVM) {
  mlir::registerNVVMDialectTranslation(*kernels.getContext());
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code =
      mlir::translateModuleToLLVMIR(kernels, context, "kernels");
  if (!code)
    return failure();
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(target);
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  linkDeviceLibrary(*code);
  optimize(*code, *machine);
  if (target.overlapsKernels())
    keepLoadsCoherent(*code);
  for (llvm::Function &function : *code)
    if (!function.isIntrinsic() && !function.use_empty())
      return kernels.emitError("a GPU has no function ") << function.getName();

  llvm::SmallString<0> text;
  llvm::raw_svector_ostream os(text);
  llvm::legacy::PassManager passes;
  if (stopsAtLLVM)
    os << *code;
  else
    machine->addPassesToEmitFile(passes, os, nullptr,
                                 llvm::CodeGenFileType::AssemblyFile);
  passes.run(*code);
  return text.str().str();
}
