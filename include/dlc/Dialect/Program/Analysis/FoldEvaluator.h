// Runs the kernel of a `program.fold` in the compiler.

#ifndef DLC_DIALECT_PROGRAM_ANALYSIS_FOLDEVALUATOR_H
#define DLC_DIALECT_PROGRAM_ANALYSIS_FOLDEVALUATOR_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "mlir/IR/AsmState.h"
#include "llvm/Support/ThreadPool.h"

namespace dlc::program {

/// Whether the compiler has the buffer's elements, or can compute them.
inline bool isKnown(Value buffer) {
  return isa_and_present<ConstantOp, FoldOp>(buffer.getDefiningOp());
}

/// bf16 or fp16, if that holds each element of a large `f32` constant exactly.
Type findExactHalf(Value buffer);

/// Whether it is one static nest of simple arithmetic, and each term of whose
/// offsets has only one index.
bool canEvaluate(kernel::FuncOp kernel);

/// Keeps its memory from one buffer to the next, since fresh pages would cost
/// more than the kernels do.
class FoldEvaluator {
public:
  /// The elements of a known buffer, which last until the next call.
  ArrayRef<char> getBytes(Value buffer);

private:
  ArrayRef<char> evaluate(Value buffer);

  std::vector<mlir::AsmResourceBlob> memory;
  size_t used = 0;
  /// Not the context's, which are busy generating code meanwhile.
  llvm::DefaultThreadPool threads;
};

} // namespace dlc::program

#endif // DLC_DIALECT_PROGRAM_ANALYSIS_FOLDEVALUATOR_H
