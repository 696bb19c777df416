// Reads a file in dlc's own language into the graph dialect. Mistakes in it are
// printed to standard error, with their lines.

#ifndef DLC_FRONTEND_LANG_IMPORT_H
#define DLC_FRONTEND_LANG_IMPORT_H

#include "dlc/Frontend/Options.h"
#include "dlc/Support/Dim.h"
#include "dlc/Support/TrainingConfig.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Path.h"

namespace dlc {

inline bool isLanguageFile(StringRef path) {
  return llvm::sys::path::extension(path).equals_insensitive(".dl");
}

/// A function of the library, or a call of an instance within it.
struct LayerInfo {
  int depth = 0;
  std::string name;
  std::string model;
  std::string output;
  /// These two take in the layers within it.
  int64_t parameters = 0;
  Dim flops;
};

/// A module with a function for each that the file exports, or null. For a
/// Hugging Face folder, that file is the built-in one of its architecture. To
/// be trained, the first is the model, and `@evaluate` and `@step` are its two
/// forms. Locations are NameLocs such as "net.dl:12".
mlir::OwningOpRef<mlir::ModuleOp>
importLanguage(StringRef path, const ImportOptions &options,
               MLIRContext &context, std::vector<LayerInfo> *layers = nullptr);

/// What the `train` block says, if there is one.
FailureOr<TrainingConfig> readTrainBlock(StringRef path, MLIRContext &context);

} // namespace dlc

#endif // DLC_FRONTEND_LANG_IMPORT_H
