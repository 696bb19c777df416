// The commands of `dlc`. They throw `std::exception`s that are fit to show.

#ifndef DLC_TOOLS_DLC_COMMANDS_H
#define DLC_TOOLS_DLC_COMMANDS_H

#include "Tensor.h"
#include "dlc/Driver/Compiler.h"
#include "dlc/Loader/Loader.h"

namespace dlc::tool {

struct RunOptions {
  std::string library;
  /// Each is "name=file", or a file for the first input that has none.
  std::vector<std::string> inputs;
  loader::Options context;
  /// By default, the first.
  std::string function;

  int findFunction(const loader::Library &loaded) const {
    return function.empty() ? 0 : loaded.findFunction(function);
  }
};

struct BenchOptions : RunOptions {
  llvm::StringMap<int64_t> dims;
  double seconds;
  bool profile;
  std::string trace;
};

/// These two return a failure that the compiler has already reported.
mlir::LogicalResult compileModel(const CompileOptions &options);
mlir::LogicalResult printInfo(const CompileOptions &options);

/// Writes the outputs to `outputFolder` unless that is empty.
void runLibrary(const RunOptions &options, llvm::StringRef outputFolder);
void benchLibrary(const BenchOptions &options);

/// Reads the files that `RunOptions::inputs` names, in the model's order.
std::vector<std::optional<Tensor>>
readInputs(std::span<const dlc_tensor_info> infos,
           llvm::ArrayRef<std::string> files);

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_COMMANDS_H
