// Compiles a model, from its file to a library or to the text of its IR.

#include "dlc/Driver/Compiler.h"
#include "CodeGeneration.h"
#include "Describe.h"
#include "ModelFolder.h"
#include "Phases.h"
#include "dlc/Driver/Library.h"
#include "dlc/Frontend/DataMetadata.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "dlc/Support/Locations.h"
#include "dlc/Support/OutputFiles.h"
#include "dlc/Target/ONNX/Export.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"

using namespace dlc;
using mlir::ModuleOp;

ErrorPrinter::ErrorPrinter(MLIRContext &context, StringRef model)
    : ScopedDiagnosticHandler(&context, [=](mlir::Diagnostic &diagnostic) {
        llvm::errs() << model << ": error: "
                     << describeAt(diagnostic.getLocation(), diagnostic.str())
                     << '\n';
      }) {
  context.printOpOnDiagnostic(false);
}

static LogicalResult addHints(ModuleOp module,
                              const llvm::StringMap<int64_t> &typicalSizes) {
  llvm::SetVector<StringRef> names;
  for (auto function : module.getOps<mlir::func::FuncOp>())
    for (Value input : function.getArguments())
      for (const Dim &size : graph::getShape(input))
        size.forEachVariable(
            [&](const Atom &atom) { names.insert(atom.name); });
  for (const auto &[name, size] : typicalSizes) {
    if (!names.contains(name))
      return mlir::emitError(mlir::UnknownLoc::get(module.getContext()))
             << "no input has a dynamic dimension named '" << name
             << "'; the model has "
             << (names.empty() ? "none"
                               : "'" + llvm::join(names, "', '") + "'");
    addTypicalSize(module, name, size);
  }
  return success();
}

bool dlc::isModelFolder(const std::string &path) {
  return llvm::sys::fs::is_directory(findModelFile(path));
}

mlir::OwningOpRef<ModuleOp> dlc::importModel(const CompileOptions &options,
                                             MLIRContext &context,
                                             std::vector<LayerInfo> *layers) {
  mlir::TimingScope timing = startPhase(options, "reading");
  ImportOptions importing = options.import;
  importing.isTrainable = options.training.has_value();
  importing.usesOwnLoss =
      options.training && options.training->loss == Loss::Output;
  std::string model = findModelFile(options.model);
  mlir::OwningOpRef<ModuleOp> module =
      isLanguageFile(model) || isModelFolder(model)
          ? importLanguage(model, importing, context, layers)
          : importONNX(model, importing, context);
  if (module && failed(addHints(*module, options.typicalSizes)))
    return nullptr;
  return module;
}

static bool writesWeights(const CompileOptions &options) {
  return !options.emit && StringRef(options.output).ends_with(".safetensors");
}

static bool writesONNX(const CompileOptions &options) {
  return !options.emit && StringRef(options.output).ends_with(".onnx");
}

LogicalResult dlc::checkOptions(const CompileOptions &options,
                                MLIRContext &context) {
  Location loc = mlir::UnknownLoc::get(&context);
  if (llvm::sys::fs::equivalent(options.model, options.output))
    return mlir::emitError(loc, "the output would overwrite the model");
  const Target &target = options.target;
  if (target.platform != Platform::Linux && target.device != Device::CPU)
    return mlir::emitError(loc, "--target cuda is only for --platform linux");
  if (options.import.keepsParameters &&
      llvm::is_contained({Platform::Wasm, Platform::None}, target.platform))
    return mlir::emitError(loc, "--platform ")
           << getName(target.platform)
           << " has no files, and so no --external-weights";
  if (!createBackend(target, context))
    return failure();
  if (target.device == Device::CPU && options.emit == Level::PTX)
    return mlir::emitError(loc, "--emit ptx needs --target cuda");
  if (target.device == Device::CPU &&
      (options.precision == graph::Precision::TF32 ||
       options.precision == graph::Precision::FP16))
    return mlir::emitError(loc, "a processor computes in fp32 or bf16; another "
                                "--precision needs --target cuda");
  if (options.quantization &&
      (options.training || options.import.keepsParameters ||
       writesWeights(options)))
    return mlir::emitError(loc, "--quantize is for a library that runs "
                                "inference, with its weights compiled in");
  if ((options.state.storesHalves || !options.state.pairs.empty()) &&
      options.training)
    return mlir::emitError(loc,
                           "--state and --fp16-cache are for a library that "
                           "runs inference");
  if (options.training && failed(report(options.training->verify(), &context)))
    return failure();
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
  if (writesONNX(options) &&
      (!isLanguageFile(options.model) || options.training ||
       options.quantization || options.precision ||
       options.import.keepsParameters))
    return mlir::emitError(loc, "only a .dl file can be written as ONNX, for "
                                "inference and with its weights as they are");
  if (options.emit || writesWeights(options) || writesONNX(options))
    return success();
  auto name = chooseLibraryName(options.name, options.output);
  return report(name ? checkLibraryPath(*name, options.output, target.platform)
                     : name.takeError(),
                &context);
}

static LogicalResult writeWeights(CompileOptions options,
                                  MLIRContext &context) {
  options.training.reset();
  options.import.keepsParameters = true;
  mlir::OwningOpRef<ModuleOp> module = importModel(options, context);
  if (!module)
    return failure();
  return report(writeWeightFile(describeWeights(*module), options.output),
                &context);
}

static LogicalResult writeONNX(ModuleOp module, const CompileOptions &options) {
  if (failed(
          runPasses(module, options, "optimising the graph", addPlainPasses)))
    return failure();
  FailureOr<std::string> bytes = exportONNX(
      *module.getOps<mlir::func::FuncOp>().begin(), dataMetadataKeys);
  if (failed(bytes))
    return failure();
  return report(writeOutputFile(options.output,
                                [&](llvm::raw_ostream &os) { os << *bytes; }),
                module.getContext());
}

LogicalResult dlc::compile(const CompileOptions &options,
                           MLIRContext &context) {
  ErrorPrinter printer(context, options.model);
  if (failed(checkOptions(options, context)))
    return failure();
  if (writesWeights(options))
    return writeWeights(options, context);
  mlir::OwningOpRef<ModuleOp> module = importModel(options, context);
  if (!module)
    return failure();
  return writesONNX(options) ? writeONNX(*module, options)
                             : compile(*module, options);
}

FailureOr<ModelInfo> dlc::readInfo(const CompileOptions &options,
                                   MLIRContext &context) {
  ErrorPrinter printer(context, options.model);
  ModelInfo info;
  mlir::OwningOpRef<ModuleOp> module =
      importModel(options, context, &info.layers);
  if (!module)
    return failure();
  for (auto function : module->getOps<mlir::func::FuncOp>())
    info.functions.push_back(describeSignature(function));
  info.metadata = describeMetadata(*module);
  return info;
}

LogicalResult dlc::compile(ModuleOp module, const CompileOptions &options) {
  Level last = options.emit.value_or(Level::Assembly);
  auto run = [&](StringRef phase, function_ref<void(mlir::PassManager &)> add) {
    return succeeded(runPasses(module, options, phase, add));
  };
  std::unique_ptr<Backend> backend =
      createBackend(options.target, *module.getContext());
  if (!backend || failed(mlir::verify(module)))
    return failure();
  // A model's own types never make a processor round its activations.
  std::optional<graph::Precision> precision = options.precision;
  if (!precision && !backend->getGPU())
    precision = graph::Precision::FP32;
  auto optimize = [&](mlir::PassManager &passes) {
    if (precision)
      passes.addNestedPass<mlir::func::FuncOp>(graph::createSetPrecisionPass(
          {*precision,
           /*keepsBytes=*/options.precision != graph::Precision::FP32}));
    if (options.training)
      addTrainingPasses(passes, *options.training);
    else
      addInferencePasses(passes, *backend, options.quantization, options.state);
  };

  if (module.getOps<program::EntryOp>().empty() &&
      !(run("optimising the graph", optimize) &&
        (last < Level::Kernels ||
         run(
             "making kernels",
             [&](auto &passes) { addKernelPasses(passes, *backend); }))))
    return failure();
  if (last >= Level::Program && !run("planning memory", addProgramPasses))
    return failure();
  if (last > Level::Program) {
    options.onProgram(module);
    return generateCode(module, *backend, options);
  }

  // Weights are for other tools to read, not for a terminal.
  mlir::OpPrintingFlags flags;
  if (options.output.empty() || options.output == "-")
    flags.elideLargeResourceString(1024);
  return emitText(options, module.getContext(),
                  [&](llvm::raw_ostream &os) { module.print(os, flags); });
}
