// What all phases of a compilation share: progress, timing and errors.

#include "Phases.h"
#include "dlc/Driver/Library.h"
#include "dlc/Support/OutputFiles.h"

using namespace dlc;

mlir::TimingScope dlc::startPhase(const CompileOptions &options,
                                  StringRef phase) {
  options.onPhase(phase);
  return mlir::Timer(options.timer).nest(phase);
}

LogicalResult dlc::runPasses(mlir::ModuleOp module,
                             const CompileOptions &options, StringRef phase,
                             function_ref<void(mlir::PassManager &)> add) {
  mlir::TimingScope timing = startPhase(options, phase);
  mlir::PassManager passes(module.getContext());
  passes.enableVerifier(options.verifiesEachPass);
  passes.enableTiming(timing);
  add(passes);
  return passes.run(module);
}

LogicalResult dlc::emitText(const CompileOptions &options, MLIRContext *context,
                            function_ref<void(llvm::raw_ostream &)> print) {
  return report(
      writeOutputFile(options.output.empty() ? "-" : options.output, print),
      context);
}

LogicalResult dlc::report(llvm::Error error, MLIRContext *context) {
  bool isFailure = static_cast<bool>(error);
  llvm::handleAllErrors(
      std::move(error), [](const AlreadyReported &) {},
      [&](const llvm::ErrorInfoBase &cause) {
        mlir::emitError(mlir::UnknownLoc::get(context), cause.message());
      });
  return failure(isFailure);
}
