// From a planned program to a library, or to the text of its code.

#include "CodeGeneration.h"
#include "Describe.h"
#include "dlc/Driver/Library.h"
#include "dlc/Support/OutputFiles.h"
#include "dlc/Target/CPU/Processor.h"
#include "dlc/Target/CUDA/GPU.h"
#include "dlc/Target/CUDA/Passes.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Target/TargetMachine.h"

using namespace dlc;
using cpu::Processor;
using mlir::ModuleOp;

LogicalResult dlc::report(llvm::Error error, MLIRContext *context) {
  if (!error)
    return success();
  return mlir::emitError(mlir::UnknownLoc::get(context),
                         llvm::toString(std::move(error)));
}

LogicalResult dlc::emitText(const CompileOptions &options, MLIRContext *context,
                            function_ref<void(llvm::raw_ostream &)> print) {
  return report(
      writeOutputFile(options.output.empty() ? "-" : options.output, print),
      context);
}

static void printAssembly(llvm::Module &code, llvm::TargetMachine &machine,
                          llvm::raw_ostream &os) {
  llvm::buffer_ostream buffer(os);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, buffer, nullptr,
                              llvm::CodeGenFileType::AssemblyFile);
  passes.run(code);
}

/// Takes the kernels for a GPU out of a lowered module.
static std::unique_ptr<llvm::Module>
translateKernels(ModuleOp module, const cuda::GPU &gpu,
                 llvm::LLVMContext &context) {
  mlir::OwningOpRef kernels =
      module.lookupSymbol<ModuleOp>(cuda::kernelsModuleName);
  kernels.get()->remove();
  return gpu.translate(*kernels, context);
}

static LogicalResult lower(ModuleOp module, const Target &target,
                           bool narrows = false) {
  mlir::PassManager passes(module.getContext());
  if (narrows)
    addNarrowingPasses(passes, target.cpu);
  addLoweringPasses(passes, target);
  return passes.run(module);
}

static std::unique_ptr<llvm::Module> translate(ModuleOp module,
                                               const Processor &processor,
                                               llvm::LLVMContext &context) {
  std::unique_ptr<llvm::Module> code =
      mlir::translateModuleToLLVMIR(module, context, "model");
  if (!code)
    return nullptr;
  std::unique_ptr<llvm::TargetMachine> machine =
      processor.createTargetMachine();
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  processor.specialize(*code);
  return code;
}

/// Joins the code for several processors. Each entry point goes on to that of
/// the variant that the context has chosen.
static std::unique_ptr<llvm::Module>
joinVariants(std::vector<std::unique_ptr<llvm::Module>> variants,
             ArrayRef<Processor> processors) {
  for (auto [position, code, processor] :
       llvm::enumerate(variants, processors)) {
    for (llvm::Function &function : *code)
      if (!function.isDeclaration())
        function.setName(function.getName() + "." + processor.name);
    if (position > 0)
      for (StringRef count : {"dlc_arena_count", "dlc_frame_words"})
        code->getNamedGlobal(count)->eraseFromParent();
  }
  std::unique_ptr<llvm::Module> code = std::move(variants.front());
  for (auto &other : llvm::drop_begin(variants))
    if (llvm::Linker::linkModules(*code, std::move(other)))
      return nullptr;

  llvm::IRBuilder<> b(code->getContext());
  auto choose =
      code->getOrInsertFunction("dlc_rt_variant", b.getInt64Ty(), b.getPtrTy());
  for (StringRef name : {"dlc_program", "dlc_prepare"}) {
    auto callee = code->getOrInsertFunction(name, b.getVoidTy(), b.getPtrTy());
    auto *entry = cast<llvm::Function>(callee.getCallee());
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", entry));
    llvm::Value *variant = b.CreateCall(choose, entry->getArg(0)),
                *chosen = nullptr;
    for (auto [position, processor] : llvm::enumerate(processors)) {
      llvm::Value *own = code->getFunction((name + "." + processor.name).str());
      chosen =
          chosen ? b.CreateSelect(b.CreateICmpEQ(variant, b.getInt64(position)),
                                  own, chosen)
                 : own;
    }
    b.CreateCall(callee.getFunctionType(), chosen, entry->getArg(0));
    b.CreateRetVoid();
  }
  return code;
}

/// The program is scheduled for the first of the processors.
static std::unique_ptr<llvm::Module>
generateForProcessors(ModuleOp module, Target target,
                      ArrayRef<Processor> processors,
                      llvm::LLVMContext &context) {
  std::vector<std::unique_ptr<llvm::Module>> variants(processors.size());
  for (size_t i : llvm::reverse(llvm::seq(processors.size()))) {
    mlir::OwningOpRef<ModuleOp> copy = i > 0 ? module.clone() : nullptr;
    ModuleOp own = copy ? *copy : module;
    target.cpu = processors[i].request;
    if (failed(lower(own, target, /*narrows=*/i > 0)) ||
        !(variants[i] = translate(own, processors[i], context)))
      return nullptr;
  }
  return variants.size() == 1 ? std::move(variants.front())
                              : joinVariants(std::move(variants), processors);
}

LogicalResult dlc::generateCode(ModuleOp module,
                                const CompileOptions &options) {
  MLIRContext *context = module.getContext();
  const Target &target = options.target;
  bool isForGPU = target.device == Device::CUDA;
  // Beside a GPU the processor only works out sizes, and may be any.
  auto processors =
      Processor::lookupAll(isForGPU ? "x86-64" : target.cpu, module.getLoc());
  if (failed(processors))
    return failure();
  CompiledProgram program = describeProgram(module);
  mlir::registerBuiltinDialectTranslation(*context);
  mlir::registerLLVMDialectTranslation(*context);
  llvm::LLVMContext llvmContext;

  std::unique_ptr<llvm::Module> code;
  if (isForGPU) {
    FailureOr<cuda::GPU> gpu = cuda::GPU::lookup(target.gpu, module.getLoc());
    auto kernels = succeeded(gpu) && succeeded(lower(module, target))
                       ? translateKernels(module, *gpu, llvmContext)
                       : nullptr;
    if (!kernels)
      return failure();
    if (options.emit == Stage::LLVM)
      return emitText(options, context,
                      [&](llvm::raw_ostream &os) { os << *kernels; });
    std::string ptx = gpu->emitPTX(*kernels);
    if (options.emit)
      return emitText(options, context,
                      [&](llvm::raw_ostream &os) { os << ptx; });
    if (!(code = translate(module, processors->front(), llvmContext)))
      return failure();
    program.gpu = gpu->capability;
    llvm::Constant *text = llvm::ConstantDataArray::getString(llvmContext, ptx);
    new llvm::GlobalVariable(*code, text->getType(), /*isConstant=*/true,
                             llvm::GlobalValue::ExternalLinkage, text,
                             "dlc_ptx");
  } else if (!(code = generateForProcessors(module, target, *processors,
                                            llvmContext))) {
    return failure();
  }

  const Processor &least = processors->back();
  std::unique_ptr<llvm::TargetMachine> machine = least.createTargetMachine();
  if (options.emit)
    return emitText(options, context, [&](llvm::raw_ostream &os) {
      if (options.emit == Stage::LLVM)
        os << *code;
      else
        printAssembly(*code, *machine, os);
    });

  auto name = chooseLibraryName(options.name, options.output);
  if (!name)
    return report(name.takeError(), context);
  program.code = std::move(code);
  program.cpu = least.name;
  program.features = least.features;
  for (const Processor &processor : ArrayRef(*processors).drop_back())
    program.faster.emplace_back(processor.name, processor.features);
  return report(
      writeLibrary(std::move(program), *machine, *name, options.output),
      context);
}
