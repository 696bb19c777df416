// Reads an ONNX model into the graph dialect.

#ifndef DLC_FRONTEND_ONNX_IMPORT_H
#define DLC_FRONTEND_ONNX_IMPORT_H

#include "dlc/Frontend/Options.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"

namespace dlc {

/// A module with the model as `@main`, or null after reporting an error. A file
/// that ends in `.onnxtxt` is ONNX text.
///
/// The location of an operation, or of an error in a node, is a NameLoc with
/// the node's name around the file's. Constants carry their initializer's name.
mlir::OwningOpRef<mlir::ModuleOp>
importONNX(StringRef path, const ImportOptions &options, MLIRContext &context);

/// Writes as JSON what a library's metadata would say of the file, even if that
/// cannot be compiled. Throws if it cannot be read.
void printONNXMetadata(StringRef path, llvm::raw_ostream &os);

/// The operators that have an import rule, in order, as "Add" or as
/// "ai.onnx.ml.Scaler".
SmallVector<StringRef> getONNXOperators();

} // namespace dlc

#endif // DLC_FRONTEND_ONNX_IMPORT_H
