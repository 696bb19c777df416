// The commands of `dlc`. They throw `std::exception`s that are fit to show.

#ifndef DLC_TOOLS_DLC_COMMANDS_H
#define DLC_TOOLS_DLC_COMMANDS_H

#include "Formats/Tensor.h"
#include "Report/Profile.h"
#include "dlc/Driver/Compiler.h"
#include "dlc/Loader/Loader.h"
#include "dlc/Support/OutputFiles.h"
#include "llvm/Support/FormatVariadic.h"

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

/// The cause has been printed.
struct Reported : std::exception {};

/// Runs the model on the samples in a .npz file, and gives its quantisation the
/// ranges that they take. Writes to `report`, if any, what error that leads to.
void calibrate(CompileOptions &options, const std::string &samples,
               llvm::raw_ostream *report);

/// These return a failure that has already been reported.
mlir::LogicalResult compileModel(CompileOptions options, std::string samples,
                                 std::string depfile, bool isQuiet,
                                 bool listsInputs);
mlir::LogicalResult writeReport(CompileOptions options, BenchOptions running);
mlir::LogicalResult verifyModel(CompileOptions options,
                                const BenchOptions &running,
                                std::optional<double> tolerance);
mlir::LogicalResult printInfo(const CompileOptions &options);

/// Writes the outputs to `outputFolder` unless that is empty.
void runLibrary(const RunOptions &options, llvm::StringRef outputFolder);
/// Gives a profile if one is asked for.
std::optional<Profile> benchLibrary(const BenchOptions &options,
                                    llvm::raw_ostream &os);

/// Reads the files that `RunOptions::inputs` names, in the model's order.
std::vector<std::optional<Tensor>>
readInputs(std::span<const dlc_tensor_info> infos,
           llvm::ArrayRef<std::string> files);

/// The same, and makes up those that have no file.
std::vector<Tensor> gatherInputs(std::span<const dlc_tensor_info> infos,
                                 const BenchOptions &options);

inline std::string formatBytes(double bytes) {
  return bytes < 1e6 ? llvm::formatv("{0:f0} KB", bytes / 1e3).str()
                     : llvm::formatv("{0:f1} MB", bytes / 1e6).str();
}

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_COMMANDS_H
