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

  /// The same, just before this launch and under its condition.
  Launch createHelper(mlir::SymbolTable &symbols, StringRef kind);
  /// A buffer just before this launch, which takes no room if that does not
  /// run.
  Value allocate(Type element, const Dim &size);

  /// Gives an empty kernel its loops, and moves the builder into them.
  void enterLoops(mlir::ImplicitLocOpBuilder &builder,
                  ArrayRef<kernel::Loop> loops);

  /// The kernel's argument for a buffer of the program, added if need be.
  Value getArgument(Value buffer);
  /// The program's buffer for one of the kernel's; null for scratch.
  Value getBuffer(Value argument);

  /// Whether one of the kernel's buffers is the same in every call.
  bool isFixed(Value argument);

  /// Whether it stores to one of the program's buffers, and never reads it.
  bool onlyStores(Value buffer);
  /// Whether it fills the border of its one buffer with a constant.
  bool fillsConstantBorder();
  /// Whether nothing but buffers, and any `Skipped`, lies between the two.
  template <typename... Skipped>
  bool follows(Launch earlier) {
    Operation *before = op->getPrevNode();
    while (isa_and_present<AllocOp, Skipped...>(before))
      before = before->getPrevNode();
    return before && before == earlier.op;
  }

  /// The outermost loop around the launch in which nothing changes one of the
  /// kernel's buffers, or else the launch itself.
  Operation *findLoopThatKeeps(Value argument);

  /// For a kernel whose last argument is its only result. If the compiler can
  /// compute that, a `program.fold` replaces it and this launch. Gives the
  /// result either way.
  Value foldIfKnown(mlir::SymbolTable &symbols);

  /// A copy of the kernel, launched just before this one.
  Launch clone(mlir::SymbolTable &symbols);

  /// From now on it runs only where `condition` is positive too.
  void restrict(const Dim &condition);
  /// Versions the launch: it runs where `condition` is positive, and a copy
  /// runs elsewhere. If it never is, changes nothing and gives false.
  bool versionOn(const Dim &condition, mlir::SymbolTable &symbols);

  /// Maps the arguments of another kernel to this one's for the same buffers.
  mlir::IRMapping mapArgumentsOf(Launch other);

  /// Stops passing what the kernel does not use, and erases the buffers that
  /// this leaves without a user.
  void dropUnusedArguments();
  void erase(mlir::SymbolTable &symbols);
};

/// Copies elements to a new buffer of `size`, where each goes to `offset`,
/// rounded if `half` is a type. The copy is folded if it can be, and otherwise
/// launched at the builder's insertion point.
struct Copy {
  Value create(mlir::ImplicitLocOpBuilder &builder, mlir::SymbolTable &symbols,
               StringRef kind) const;

  /// In one of the program's buffers.
  kernel::Access source;
  SmallVector<kernel::Loop> loops;
  Dim offset;
  Dim size;
  Type half;
  /// Of the copy's launch. Where a launch does not run, its buffers may be
  /// empty.
  DimAttr condition;
};

/// The launches in program order. Fails if two share a kernel.
FailureOr<SmallVector<Launch>> getLaunches(mlir::SymbolTable &symbols);
/// Visits those of a module, but none that `visit` adds.
LogicalResult
forEachLaunch(Operation *module,
              function_ref<void(Launch, mlir::SymbolTable &)> visit);

} // namespace dlc::program

#endif // DLC_DIALECT_PROGRAM_IR_LAUNCHES_H
