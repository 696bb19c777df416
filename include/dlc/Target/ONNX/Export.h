// Writes a function of the graph dialect as an ONNX model.

#ifndef DLC_TARGET_ONNX_EXPORT_H
#define DLC_TARGET_ONNX_EXPORT_H

#include "dlc/Support/LLVM.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dlc {

/// The model's bytes, or a failure after reporting what ONNX cannot express.
/// Checks of sizes are left out, and so is printing. Of the module's metadata,
/// it keeps `metadataKeys`.
FailureOr<std::string> exportONNX(mlir::func::FuncOp function,
                                  ArrayRef<StringRef> metadataKeys);

} // namespace dlc

#endif // DLC_TARGET_ONNX_EXPORT_H
