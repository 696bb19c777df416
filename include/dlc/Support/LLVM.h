// Brings the most common LLVM and MLIR names into the dlc namespace.

#ifndef DLC_SUPPORT_LLVM_H
#define DLC_SUPPORT_LLVM_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "mlir/IR/Operation.h"
#include "mlir/Support/LLVM.h"

namespace dlc {
using llvm::ArrayRef;
using llvm::cast;
using llvm::DenseMap;
using llvm::DenseSet;
using llvm::dyn_cast;
using llvm::dyn_cast_if_present;
using llvm::failed;
using llvm::failure;
using llvm::FailureOr;
using llvm::function_ref;
using llvm::isa;
using llvm::isa_and_present;
using llvm::LogicalResult;
using llvm::SmallVector;
using llvm::SmallVectorImpl;
using llvm::StringRef;
using llvm::succeeded;
using llvm::success;
using llvm::Twine;
using mlir::Attribute;
using mlir::Location;
using mlir::MLIRContext;
using mlir::Operation;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;
} // namespace dlc

#endif // DLC_SUPPORT_LLVM_H
