// Compiles a model, from its file to a library or to the text of a stage.

#include "dlc/Driver/Compiler.h"
#include "Describe.h"
#include "dlc/Driver/Library.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "dlc/Support/Locations.h"
#include "dlc/Target/CPU/Processor.h"
#include "dlc/Target/CUDA/GPU.h"
#include "dlc/Target/CUDA/Passes.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Target/TargetMachine.h"

using namespace dlc;
using mlir::ModuleOp;

namespace {
/// Prints errors as "model.onnx: error: node 'conv1': message".
class ErrorPrinter : mlir::ScopedDiagnosticHandler {
public:
  ErrorPrinter(MLIRContext &context, StringRef model)
      : ScopedDiagnosticHandler(&context, [=](mlir::Diagnostic &diagnostic) {
          llvm::errs() << model << ": error: "
                       << describeAt(diagnostic.getLocation(), diagnostic.str())
                       << '\n';
        }) {
    context.printOpOnDiagnostic(false);
  }
};
} // namespace

static LogicalResult report(llvm::Error error, MLIRContext *context) {
  if (!error)
    return success();
  return mlir::emitError(mlir::UnknownLoc::get(context),
                         llvm::toString(std::move(error)));
}

static mlir::OwningOpRef<ModuleOp>
import(const CompileOptions &options, MLIRContext &context,
       std::vector<LayerInfo> *layers = nullptr) {
  ImportOptions importing = options.import;
  importing.isTrainable = options.training.has_value();
  importing.usesOwnLoss =
      options.training && options.training->loss == graph::Loss::Output;
  return isLanguageFile(options.model)
             ? importLanguage(options.model, importing, context, layers)
             : importONNX(options.model, importing, context);
}

static bool writesWeights(const CompileOptions &options) {
  return !options.emit && StringRef(options.output).ends_with(".safetensors");
}

/// Finds what would be refused at the end, before any work is done.
static LogicalResult checkOptions(const CompileOptions &options,
                                  MLIRContext &context) {
  Location loc = mlir::UnknownLoc::get(&context);
  if (llvm::sys::fs::equivalent(options.model, options.output))
    return mlir::emitError(loc, "the output would overwrite the model");
  const Target &target = options.target;
  if (failed(cpu::Processor::lookup(target.cpu, loc)) ||
      failed(cuda::GPU::lookup(target.gpu, loc)))
    return failure();
  if (target.device == Device::CPU && options.emit == Stage::PTX)
    return mlir::emitError(loc, "--emit ptx needs --target cuda");
  if (target.device == Device::CPU &&
      options.precision > graph::Precision::FP32)
    return mlir::emitError(loc,
                           "a processor computes in fp32; a lower --precision "
                           "needs --target cuda");
  if (options.training && options.import.keepsParameters)
    return mlir::emitError(loc,
                           "a library that trains can load other weights as "
                           "it is, and takes no --external-weights");
  if (options.training && options.precision == graph::Precision::FP16)
    return mlir::emitError(loc, "small gradients vanish in fp16; train with "
                                "--precision bf16 or tf32");
  if (!isLanguageFile(options.model) && !options.import.weights.empty())
    return mlir::emitError(loc,
                           "--weights is for a .dl file; for other weights "
                           "in an ONNX model, see --external-weights");
  if (options.emit || writesWeights(options))
    return success();
  auto name = chooseLibraryName(options.name, options.output);
  return report(name ? checkLibraryPath(*name, options.output,
                                        options.import.keepsParameters)
                     : name.takeError(),
                &context);
}

static LogicalResult writeWeights(CompileOptions options,
                                  MLIRContext &context) {
  options.training.reset();
  options.import.keepsParameters = true;
  mlir::OwningOpRef<ModuleOp> module = import(options, context);
  if (!module)
    return failure();
  return report(writeWeightFile(describeWeights(*module), options.output),
                &context);
}

LogicalResult dlc::compile(const CompileOptions &options,
                           MLIRContext &context) {
  ErrorPrinter printer(context, options.model);
  if (failed(checkOptions(options, context)))
    return failure();
  if (writesWeights(options))
    return writeWeights(options, context);
  mlir::OwningOpRef<ModuleOp> module = import(options, context);
  return module ? compile(*module, options) : failure();
}

FailureOr<ModelInfo> dlc::readInfo(const CompileOptions &options,
                                   MLIRContext &context) {
  ErrorPrinter printer(context, options.model);
  ModelInfo info;
  mlir::OwningOpRef<ModuleOp> module = import(options, context, &info.layers);
  if (!module)
    return failure();
  for (auto function : module->getOps<mlir::func::FuncOp>())
    info.functions.push_back(describeSignature(function));
  return info;
}

static LogicalResult emitText(const CompileOptions &options,
                              MLIRContext *context,
                              function_ref<void(llvm::raw_ostream &)> print) {
  return report(
      llvm::writeToOutput(options.output.empty() ? "-" : options.output,
                          [&](llvm::raw_ostream &os) {
                            print(os);
                            return llvm::Error::success();
                          }),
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

/// From a planned program on.
static LogicalResult generateCode(ModuleOp module,
                                  const CompileOptions &options) {
  MLIRContext *context = module.getContext();
  const Target &target = options.target;
  bool isForGPU = target.device == Device::CUDA;
  // Beside a GPU the processor only works out sizes, and may be any.
  auto processor =
      cpu::Processor::lookup(isForGPU ? "x86-64" : target.cpu, module.getLoc());
  CompiledProgram program = describeProgram(module);
  mlir::PassManager passes(context);
  addLoweringPasses(passes, target);
  if (failed(processor) || failed(passes.run(module)))
    return failure();

  mlir::registerBuiltinDialectTranslation(*context);
  mlir::registerLLVMDialectTranslation(*context);
  llvm::LLVMContext llvmContext;
  std::string ptx;
  if (isForGPU) {
    FailureOr<cuda::GPU> gpu = cuda::GPU::lookup(target.gpu, module.getLoc());
    auto kernels =
        succeeded(gpu) ? translateKernels(module, *gpu, llvmContext) : nullptr;
    if (!kernels)
      return failure();
    if (options.emit == Stage::LLVM)
      return emitText(options, context,
                      [&](llvm::raw_ostream &os) { os << *kernels; });
    ptx = gpu->emitPTX(*kernels);
    if (options.emit)
      return emitText(options, context,
                      [&](llvm::raw_ostream &os) { os << ptx; });
    program.gpu = gpu->capability;
  }

  std::unique_ptr<llvm::Module> code =
      mlir::translateModuleToLLVMIR(module, llvmContext, "model");
  if (!code)
    return failure();
  if (isForGPU) {
    llvm::Constant *text = llvm::ConstantDataArray::getString(llvmContext, ptx);
    new llvm::GlobalVariable(*code, text->getType(), /*isConstant=*/true,
                             llvm::GlobalValue::ExternalLinkage, text,
                             "dlc_ptx");
  }
  std::unique_ptr<llvm::TargetMachine> machine =
      processor->createTargetMachine();
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  processor->specialize(*code);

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
  program.cpu = processor->name;
  program.features = processor->features;
  return report(
      writeLibrary(std::move(program), *machine, *name, options.output),
      context);
}

LogicalResult dlc::compile(ModuleOp module, const CompileOptions &options) {
  Stage last = options.emit.value_or(Stage::Assembly);
  mlir::PassManager passes(module.getContext());
  if (module.getOps<program::EntryOp>().empty()) {
    if (options.precision)
      passes.addNestedPass<mlir::func::FuncOp>(
          graph::createSetPrecisionPass({*options.precision}));
    if (options.training)
      addTrainingPasses(passes, *options.training);
    else
      addInferencePasses(passes);
    if (last >= Stage::Kernels)
      addKernelPasses(passes, options.target);
  }
  if (last >= Stage::Program)
    addProgramPasses(passes);
  if (failed(passes.run(module)))
    return failure();
  if (last > Stage::Program)
    return generateCode(module, options);

  // Weights are for other tools to read, not for a terminal.
  mlir::OpPrintingFlags flags;
  if (options.output.empty() || options.output == "-")
    flags.elideLargeResourceString(1024);
  return emitText(options, module.getContext(),
                  [&](llvm::raw_ostream &os) { module.print(os, flags); });
}
