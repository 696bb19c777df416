// A library as one LLVM module: its kernels, runtime, weights and manifest.

#include "WholeProgram.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Path.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

void WholeProgram::define(StringRef symbol, StringRef bytes,
                          uint64_t alignment) {
  GlobalVariable *declared = module->getNamedGlobal(symbol);
  if (!declared)
    return;
  declared->replaceInitializer(
      ConstantDataArray::getString(context, bytes, /*AddNull=*/false));
  declared->setAlignment(Align(alignment));
}

Error WholeProgram::link(uint64_t maxWeightBytes) {
  const Triple &triple = job.getTriple();
  if (countWeightBytes(job.program.weights) > maxWeightBytes)
    return createStringError(
        "the weights take " +
        Twine(countWeightBytes(job.program.weights) >> 20) +
        " MiB, and a library for --platform " + getName(getPlatform(triple)) +
        " holds " + Twine(maxWeightBytes >> 20));
  Expected<std::vector<std::string>> units = job.generate();
  if (!units)
    return units.takeError();

  // One runtime serves several triples of an architecture.
  module =
      cantFail(parseBitcodeFile({getRuntime(job.program), "runtime"}, context));
  module->setTargetTriple(triple);
  module->setDataLayout(triple.computeDataLayout());
  module->setSourceFileName(job.name);
  if (triple.isArch32Bit()) {
    module->getOrInsertModuleFlagsMetadata()->clearOperands();
    job.program.hosts.front().specialize(*module);
  }
  Linker linker(*module);
  for (const std::string &unit : *units)
    if (linker.linkInModule(
            cantFail(parseBitcodeFile({unit, "unit"}, context))))
      return createStringError("the kernels do not link with the runtime");

  std::string weights;
  raw_string_ostream os(weights);
  writeWeightsAt(0, job.program.weights, os);
  define("dlc_weights", weights,
         getPlatform(triple) == Platform::None ? 8 : 64);
  define("dlc_manifest", toStringRef(job.manifest), 8);
  return Error::success();
}

void WholeProgram::exportAPI(function_ref<bool(Function &, StringRef)> expose) {
  // A program's linker would keep one model's copy of a shared group.
  for (GlobalObject &object : module->global_objects())
    object.setComdat(nullptr);
  for (GlobalValue &symbol : module->global_values()) {
    if (symbol.isDeclaration() || symbol.hasAppendingLinkage() ||
        symbol.hasLocalLinkage())
      continue;
    symbol.setVisibility(GlobalValue::DefaultVisibility);
    std::string own = symbol.getName().substr(placeholderPrefix.size()).str();
    if (symbol.getName().starts_with(placeholderPrefix) &&
        expose(cast<Function>(symbol), own))
      symbol.setName(job.name + "_" + own);
    else
      symbol.setLinkage(GlobalValue::InternalLinkage);
  }
}

void WholeProgram::optimize(StringRef pipeline) {
  std::unique_ptr<TargetMachine> machine =
      job.program.hosts.back().createMachine();
  // The schedules have decided these.
  PipelineTuningOptions tuning;
  tuning.LoopInterleaving = tuning.LoopUnrolling = tuning.LoopVectorization =
      false;
  PassBuilder builder(machine.get(), tuning);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager calls;
  ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(*module, modules);
}

Expected<std::string> WholeProgram::writeObject() {
  return job.write(job.name + ".o", [&](raw_ostream &os) {
    os << job.program.hosts.back().emit(*module, CodeGenFileType::ObjectFile);
  });
}

Expected<std::string> WholeProgram::writeObjectOrArchive() {
  Expected<std::string> object = writeObject();
  if (!object ||
      !is_contained({".a", ".lib"}, sys::path::extension(job.outputPath)))
    return object;
  return linkArchive(job.workspace, *object, job.getTriple());
}
