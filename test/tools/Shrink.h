// Makes a failing graph small enough to read.

#ifndef DLC_TEST_TOOLS_SHRINK_H
#define DLC_TEST_TOOLS_SHRINK_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dlc::test {

/// Takes away results, operations and runs for as long as `fails` holds.
mlir::OwningOpRef<mlir::func::FuncOp>
shrink(mlir::func::FuncOp function,
       llvm::function_ref<bool(mlir::func::FuncOp)> fails);

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_SHRINK_H
