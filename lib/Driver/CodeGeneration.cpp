// From a planned program to a library, or to the text of its code.

#include "CodeGeneration.h"
#include "Describe.h"
#include "ModelFolder.h"
#include "Phases.h"
#include "Units.h"
#include "dlc/Driver/Library.h"
#include "mlir/IR/Threading.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Linker/Linker.h"

using namespace dlc;
using mlir::ModuleOp;

namespace {
/// The program in the LLVM dialect.
struct LoweredProgram {
  LogicalResult lower(ModuleOp program, const Backend &backend,
                      const CompileOptions &options);

  std::vector<Unit> units;
  std::string deviceCode;
  /// Of the program, for all hosts but the first.
  std::vector<mlir::OwningOpRef<ModuleOp>> copies;
};
} // namespace

static void embedDeviceCode(ModuleOp program, std::string text) {
  text += '\0';
  auto b = mlir::ImplicitLocOpBuilder::atBlockEnd(program.getLoc(),
                                                  program.getBody());
  mlir::LLVM::GlobalOp::create(
      b, mlir::LLVM::LLVMArrayType::get(b.getI8Type(), text.size()),
      /*isConstant=*/true, mlir::LLVM::Linkage::External, "dlc_ptx",
      b.getStringAttr(text));
}

LogicalResult LoweredProgram::lower(ModuleOp program, const Backend &backend,
                                    const CompileOptions &options) {
  SmallVector<ModuleOp> variants = {program};
  while (variants.size() < backend.getHosts().size())
    variants.push_back(*copies.emplace_back(program.clone()));
  for (auto [host, variant] : llvm::enumerate(variants))
    if (failed(runPasses(variant, options, "lowering", [&](auto &passes) {
          addLoweringPasses(passes, backend, host,
                            options.target.isolatesBuffers);
        })))
      return failure();

  registerTranslations(*program.getContext());
  FailureOr<std::string> text =
      backend.takeDeviceCode(program, options.emit == Level::LLVM);
  if (failed(text))
    return failure();
  if (!(deviceCode = *text).empty())
    embedDeviceCode(program, deviceCode);
  for (auto [host, variant] : llvm::enumerate(variants))
    takeUnits(variant, host, units);
  return success();
}

static LogicalResult printCode(ModuleOp module, const Backend &backend,
                               const UnitTranslator &translator,
                               const CompileOptions &options) {
  LoweredProgram lowered;
  if (failed(lowered.lower(module, backend, options)))
    return failure();
  if (backend.getGPU())
    return emitText(options, module.getContext(),
                    [&](llvm::raw_ostream &os) { os << lowered.deviceCode; });

  llvm::LLVMContext context;
  llvm::Module whole("model", context);
  for (const Unit &unit : lowered.units) {
    std::unique_ptr<llvm::Module> code = translator.translate(unit, context);
    if (!code || llvm::Linker::linkModules(whole, std::move(code)))
      return failure();
  }
  return emitText(options, module.getContext(), [&](llvm::raw_ostream &os) {
    if (options.emit == Level::LLVM)
      os << whole;
    else
      os << translator.hosts.back().emit(whole,
                                         llvm::CodeGenFileType::AssemblyFile);
  });
}

/// Each unit has an LLVM context of its own, so the objects are the same for
/// any number of threads.
static FailureOr<std::vector<std::string>>
compileUnits(ArrayRef<Unit> units, const UnitTranslator &translator,
             MLIRContext *context) {
  std::vector<std::string> objects(units.size());
  auto compile = [&](size_t number) {
    llvm::LLVMContext own;
    std::unique_ptr<llvm::Module> code =
        translator.translate(units[number], own);
    const Host &host = translator.hosts.back();
    llvm::raw_string_ostream os(objects[number]);
    if (code && getPlatform(host.triple) == Platform::Linux)
      os << host.emit(*code, llvm::CodeGenFileType::ObjectFile);
    else if (code)
      llvm::WriteBitcodeToFile(*code, os);
    return success(code != nullptr);
  };
  if (failed(mlir::failableParallelForEachN(context, 0, units.size(), compile)))
    return failure();
  return objects;
}

LogicalResult dlc::generateCode(ModuleOp module, const Backend &backend,
                                const CompileOptions &options) {
  MLIRContext *context = module.getContext();
  CompiledProgram program = describeProgram(module);
  program.hosts = backend.getHosts();
  program.gpu = backend.getGPU();
  program.needsExactGPU = backend.needsExactGPU();
  if (!program.states.empty() &&
      llvm::any_of(program.functions.front().outputs,
                   [](const TensorSignature &output) {
                     return output.name == "logits";
                   }))
    if (llvm::Error error =
            readGeneration(options.model).moveInto(program.generation))
      return report(std::move(error), context);
  UnitTranslator translator{program.hosts};
  for (const LaunchInfo &launch : program.launches)
    translator.kernels.insert(launch.kernel);
  if (options.emit)
    return printCode(module, backend, translator, options);

  auto name = chooseLibraryName(options.name, options.output);
  if (!name)
    return report(name.takeError(), context);
  translator.prefix = *name + ".";
  LoweredProgram lowered;
  mlir::TimingScope timing;
  auto generate = [&]() -> llvm::Expected<std::vector<std::string>> {
    if (failed(lowered.lower(module, backend, options)))
      return llvm::make_error<AlreadyReported>();
    timing = startPhase(options, "generating code");
    auto objects = compileUnits(lowered.units, translator, context);
    if (failed(objects))
      return llvm::make_error<AlreadyReported>();
    timing = startPhase(options, "writing");
    return std::move(*objects);
  };
  return report(
      writeLibrary(std::move(program), generate, *name, options.output),
      context);
}
