// A library as one LLVM module: its kernels, runtime, weights and manifest.
//
// Only ELF's linker can join objects and then hide their symbols. In one module
// that is done before there is an object, and so works for any format.

#ifndef DLC_LIB_DRIVER_PACKAGING_FORMATS_WHOLEPROGRAM_H
#define DLC_LIB_DRIVER_PACKAGING_FORMATS_WHOLEPROGRAM_H

#include "ObjectFormat.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace dlc::packaging {

class WholeProgram {
public:
  explicit WholeProgram(Job &job) : job(job) {}

  /// The weights must be below `maxWeightBytes`.
  llvm::Error link(uint64_t maxWeightBytes = uint64_t{15} << 27);
  /// Makes all private but the functions of the API, and calls `expose` for
  /// each, with its name after the prefix. One that it gives false for is
  /// dropped.
  void exportAPI(function_ref<bool(llvm::Function &, StringRef)> expose =
                     [](llvm::Function &, StringRef) { return true; });
  /// `passes` is a pipeline, as LLVM's `opt` takes it.
  void optimize(StringRef passes = "globaldce");
  /// These return the file's path.
  llvm::Expected<std::string> writeObject();
  llvm::Expected<std::string> writeObjectOrArchive();

  llvm::Module *operator->() { return module.get(); }

private:
  void define(StringRef symbol, StringRef bytes, uint64_t alignment);

  Job &job;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
};

} // namespace dlc::packaging

#endif // DLC_LIB_DRIVER_PACKAGING_FORMATS_WHOLEPROGRAM_H
