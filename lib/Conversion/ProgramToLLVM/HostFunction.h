// Builds host code of any length out of short functions, since LLVM's time
// grows faster than a function does.
//
// The functions share nothing but the call's *frame*, which has a word for each
// name: a size, a counter, or a buffer's offset. Each function works out the
// formulas that it needs from those.

#ifndef DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTFUNCTION_H
#define DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTFUNCTION_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Target/Common/FormulaEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace dlc {

/// What the functions that make up one call have in common.
struct Frame {
  /// A name that nothing else has.
  Dim addName();

  /// How the functions' names start.
  std::string stem;
  int64_t functions = 0;
  llvm::StringMap<int32_t> words;
  /// One that was used before it had a value.
  std::optional<Dim> unknownName;
};

class HostFunction : public mlir::ImplicitLocOpBuilder {
public:
  /// Adds a function, and calls it from where `caller` is.
  HostFunction(Frame &frame, mlir::ImplicitLocOpBuilder &caller, Value call);
  HostFunction(const HostFunction &) = delete;

  /// May move on to another function, so no value can be kept across it.
  void startStep();
  /// All later steps are left out unless `condition` holds.
  void continueIf(Value condition);

  Value emit(const Dim &formula) { return formulas->emit(formula); }
  void define(const Dim &name, Value value);
  /// What the name stands for now, even if a callee has changed that.
  Value load(StringRef name);

  /// The call is the first argument.
  Value callRuntime(StringRef name, Type result, ArrayRef<Dim> numbers = {});
  /// The same for a function that gives a pointer, as an integer.
  Value findAddress(StringRef name, ArrayRef<Dim> numbers = {});
  /// Fills the function's one array of words, and gives its address.
  Value passWords(ValueRange values);
  /// After a failure the runtime reserves nothing and launches nothing.
  void check(graph::Relation relation, const Dim &lhs, const Dim &rhs,
             StringRef message);

  Type getPointerType() { return getType<mlir::LLVM::LLVMPointerType>(); }

  Frame &frame;
  Value call;
  std::optional<kernel::FormulaEmitter> formulas;

private:
  void enterCallee();
  Value locate(Value array, int32_t position);

  /// Where the functions for further steps are called, and its own `call`.
  std::pair<mlir::Block *, Value> trunk;
  int64_t steps = 0;
  Value frameWords;
  mlir::LLVM::AllocaOp passedWords;
  int64_t mostPassed = 0;
};

/// Adds a function that takes a call, and moves the builder into it.
Value startFunction(mlir::ImplicitLocOpBuilder &builder, mlir::ModuleOp module,
                    StringRef name, mlir::LLVM::Linkage linkage);

} // namespace dlc

#endif // DLC_LIB_CONVERSION_PROGRAMTOLLVM_HOSTFUNCTION_H
