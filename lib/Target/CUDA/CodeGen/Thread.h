// Builds the code of one thread of a kernel: its place in the grid, and the
// instructions by which it works with its neighbours.

#ifndef DLC_LIB_TARGET_CUDA_CODEGEN_THREAD_H
#define DLC_LIB_TARGET_CUDA_CODEGEN_THREAD_H

#include "Schedule/Planning.h"
#include "dlc/Target/Common/FormulaEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::NVVM {
enum class ShflKind : uint32_t;
} // namespace mlir::NVVM

namespace dlc::cuda {

using kernel::Values;

/// How much of K one `mma.sync` takes: 32 bytes.
inline int64_t getMatrixDepth(Type precision) {
  return precision.isTF32() ? 8 : 32 / getByteWidth(precision);
}

class Thread : public mlir::ImplicitLocOpBuilder {
public:
  /// Starts the function for `kernel` at the end of `module`.
  Thread(kernel::FuncOp kernel, mlir::ModuleOp module);

  /// Sets `id` and `block`. It comes before all else.
  void setGrid(const Dim &blocks, int64_t threads);
  /// Comes before any load or store in global memory, since the kernel may have
  /// started before the last one has ended.
  void awaitLastKernel();
  /// Lets the next kernel's blocks take their places, and wait there. It comes
  /// after that wait, or all later kernels would start too.
  void startNextKernel();
  /// Ends the function, and gives the formulas that it takes after the buffers.
  Shape finish();

  Value getBuffer(Value argument);
  Value emit(const Dim &formula) { return formulas.emit(formula); }
  /// A new index with the value of a formula, which is below `range`.
  Dim bind(const Dim &formula, const Dim &range);
  /// A loop of fewer than 2^32 steps whose body is long, and is left as
  /// written: not unrolled, and with no counter of its own for each address.
  Values repeat(const Dim &steps, ValueRange carried,
                function_ref<Values(const Dim &, ValueRange)> body);
  Value constant(Type type, double value);
  /// `then` if `condition` is positive.
  Value choose(const Dim &condition, Value then, Value otherwise);

  //===--------------------------------------------------------------------===//
  // Memory
  //===--------------------------------------------------------------------===//

  /// A boolean takes a byte.
  Type getMemoryType(Type type) {
    return type.isInteger(1) ? getI8Type() : type;
  }
  Value advance(Value pointer, Type elementType, Value count);
  /// `count` elements with one instruction, from an address aligned to them
  /// all.
  Values load(Value address, Type elementType, int64_t count);
  void store(Value address, ValueRange elements);
  void combineAtomically(Value address, Value element,
                         kernel::Combiner combiner);
  /// One vector, as memory would hold the elements.
  Value pack(ValueRange elements);

  Value allocateShared(int64_t bytes);
  /// Lets later allocations overlap all earlier ones.
  void reuseShared() { sharedUsed = 0; }
  /// `bytes` in global memory for each of `count` users, and the part of
  /// `user`.
  Value allocateScratch(const Dim &bytes, const Dim &user, const Dim &count);

  /// Has the line at an address brought into the L2 cache.
  void prefetch(Value global);
  /// Starts a copy of 4, 8 or 16 bytes, of which those from `valid` on are
  /// zeros and are not read.
  void copyAsync(Value shared, Value global, int64_t bytes, const Dim &valid);
  /// Ends a group of copies.
  void commitCopies();
  /// Waits for all but the last `pending` groups of every thread in the block.
  /// `wgmma` reads shared memory by a path of its own, which needs a fence.
  void awaitCopies(int64_t pending, bool isForWgmma = false);

  //===--------------------------------------------------------------------===//
  // Working together
  //===--------------------------------------------------------------------===//

  void barrier();
  /// Combines the values of each `threads` neighbours in a warp, for them all.
  /// If `isConverged`, the whole warp does so at once.
  Value reduceInWarp(Value value, int64_t threads,
                     mlir::arith::AtomicRMWKind kind, bool isConverged);
  /// The same for a team that is part of a warp, or else the whole block. If
  /// the code `repeats`, no warp comes round again while another is still
  /// reading.
  Value reduceInTeam(Value value, int64_t threads,
                     mlir::arith::AtomicRMWKind kind, bool repeats);
  /// The value that another lane has. The whole warp does this at once.
  Value readLane(Value value, const Dim &lane);
  /// Four 8x8 matrices of 16 bits. Each lane gives the address of one row.
  Values loadMatrices(Value row, bool transposes);
  /// One `mma.sync` of shape m16n8, on fragments in `i32`s.
  Values multiplyMatrices(Type precision, ValueRange left, ValueRange right,
                          ValueRange accumulators);
  Value roundToTF32(Value value);

  /// An operand of `wgmma`, with 16 of the depth.
  struct SharedMatrix {
    Value descriptor;
    bool isContiguousInDepth;
  };
  /// Starts a group of `wgmma`s, one for each pair of operands. The results may
  /// only go to the next group, or to `awaitProducts`.
  Values startProducts(Type precision,
                       ArrayRef<std::array<SharedMatrix, 2>> steps,
                       ValueRange accumulators);
  /// Waits for all but the last `pending` groups.
  Values awaitProducts(int64_t pending, ValueRange accumulators);

  /// Calls a function of runtime/device.
  void call(StringRef name, ValueRange operands);
  /// Fills in the `DlcFault`, unless another thread has.
  void fail(Value message, Value first, Value second);

  kernel::FormulaEmitter formulas;
  /// The thread's number in its block, and the block's among those of its nest.
  Dim id, block;
  int64_t threads = 0;
  /// Lifts the limit on registers, at the cost of fewer threads at once.
  bool hasRegisterPressure = false;
  int64_t sharedBytes = 0;
  Dim scratchBytes;

private:
  Value takeFormula(const Dim &formula);
  Value assemble(StringRef text, StringRef constraints, Type resultType,
                 Value operand, bool hasEffects);
  Dim hide(const Dim &step, const Dim &range);
  Values pin(ValueRange values);
  Value shuffle(Value value, mlir::NVVM::ShflKind kind, Value lane,
                Value members);

  TargetAttr target;
  mlir::LLVM::LLVMFuncOp function;
  DenseSet<Value> readOnly;
  Shape precomputed;
  int64_t sharedUsed = 0;
  Value shared;
};

} // namespace dlc::cuda

#endif // DLC_LIB_TARGET_CUDA_CODEGEN_THREAD_H
