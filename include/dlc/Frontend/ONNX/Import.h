// Reads an ONNX model into the graph dialect.

#ifndef DLC_FRONTEND_ONNX_IMPORT_H
#define DLC_FRONTEND_ONNX_IMPORT_H

#include "dlc/Support/LLVM.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"

namespace dlc {

struct ImportOptions {
  /// Sizes for named dimensions.
  llvm::StringMap<int64_t> dims;
  /// Shapes for inputs, with -1 for a dynamic size of its own. Where they agree
  /// on a named dimension, they fix it in the other inputs too.
  llvm::StringMap<llvm::SmallVector<int64_t>> shapes;
  /// Makes each weight that is learnt a `graph.parameter`.
  bool keepsParameters = false;
  /// Makes them `graph.variable`s instead, and gives dropout and batch norm
  /// both their forms.
  bool isTrainable = false;
  /// Glob patterns of the names to keep constant, and of those to train even
  /// so.
  std::vector<std::string> frozen, unfrozen;
};

/// A module with the model as `@main`, or null after reporting an error. A file
/// that ends in `.onnxtxt` is ONNX text.
///
/// The location of an operation, or of an error in a node, is a NameLoc with
/// the node's name around the file's. Constants carry their initializer's name.
mlir::OwningOpRef<mlir::ModuleOp>
importONNX(StringRef path, const ImportOptions &options, MLIRContext &context);

/// The operators that have an import rule, in order, as "Add" or as
/// "ai.onnx.ml.Scaler".
SmallVector<StringRef> getONNXOperators();

} // namespace dlc

#endif // DLC_FRONTEND_ONNX_IMPORT_H
