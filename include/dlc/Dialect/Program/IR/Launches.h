// Builds and edits a kernel together with its launch.

#ifndef DLC_DIALECT_PROGRAM_IR_LAUNCHES_H
#define DLC_DIALECT_PROGRAM_IR_LAUNCHES_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "mlir/IR/IRMapping.h"

namespace dlc::program {

/// A kernel and its only launch. Until equal kernels are merged each has just
/// one, so a pass may fit the kernel to the buffers that it is given.
struct Launch {
  LaunchOp op;
  kernel::FuncOp function;

  /// Adds a kernel with an empty body, named after `kind`, and launches it at
  /// the builder's insertion point.
  static Launch create(mlir::OpBuilder &builder, Location loc,
                       mlir::SymbolTable &symbols, StringRef kind);

  /// The kernel's argument for a buffer of the program, added if need be.
  Value getArgument(Value buffer);
  /// The program's buffer for one of the kernel's; null for scratch.
  Value getBuffer(Value argument);
  /// The constant behind one of the kernel's buffers, if it is one.
  ConstantOp getConstant(Value argument);

  /// Maps the arguments of another kernel to this one's for the same buffers.
  mlir::IRMapping mapArgumentsOf(Launch other);

  /// Stops passing what the kernel does not use, and erases the buffers that
  /// this leaves without a user.
  void dropUnusedArguments();
  void erase(mlir::SymbolTable &symbols);
};

/// The launches in program order. Fails if two share a kernel.
FailureOr<SmallVector<Launch>> getLaunches(mlir::SymbolTable &symbols);

} // namespace dlc::program

#endif // DLC_DIALECT_PROGRAM_IR_LAUNCHES_H
