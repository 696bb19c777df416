// Lowers a kernel's scalar code, for the iterations that one thread has.
//
// A thread works on several iterations side by side, the *instances*, and each
// operation is emitted for all of them before the next. That puts many loads in
// flight at once, and those of neighbouring elements become one vector.
//
// An instance past the end of its loop is clamped to the last iteration. It may
// then load and compute like any other, with no branch, and only its stores and
// its share of a sum are left out.

#ifndef DLC_LIB_TARGET_CUDA_CODEGEN_LOOPEMITTER_H
#define DLC_LIB_TARGET_CUDA_CODEGEN_LOOPEMITTER_H

#include "Thread.h"

namespace dlc::cuda {

struct Instance {
  IndexMap indices;
  /// The emitted value for each of the kernel's.
  DenseMap<Value, Value> values;
  /// Positive unless the instance only repeats another's work.
  Dim isActive = 1;
};
using Instances = SmallVector<Instance, 1>;

class LoopEmitter {
public:
  explicit LoopEmitter(Thread &thread) : thread(thread) {}

  /// Emits an outermost nest that is no contraction.
  void emitKernel(kernel::ForOp nest);

  /// Emits the operations of a block whose results the instances lack.
  void emitBlock(mlir::Block &block, Instances &instances);

  Dim resolve(const Dim &formula, const Instance &instance) const {
    return substituteIndices(formula, instance.indices,
                             thread.formulas.getRanges());
  }

private:
  // Loops and arithmetic: LoopEmitter.cpp
  using Body = function_ref<Values(Instances &, ValueRange carried)>;
  Values emitLoops(kernel::Nest nest, const Instances &outer,
                   ValueRange carried, Body body);
  Values emitInOrder(ArrayRef<kernel::Loop> loops, ArrayRef<Dim> starts,
                     const Instances &outer, ValueRange carried, Body body);
  Values emitTile(kernel::Nest nest, const Dim &number, const Instance &outer,
                  ValueRange carried, Body body);
  Shape findCorner(kernel::Nest nest, const Dim &number, const Instance &outer);
  void emitReduction(kernel::Nest nest, Instances &instances);
  void emitBranch(kernel::IfOp op, const Instances &instances);
  void emitScalarOp(Operation *op, Instances &instances);
  void emitCheck(kernel::CheckOp op, const Instance &instance);

  // Memory: LoopMemory.cpp
  /// Visits each run of instances that one instruction can serve.
  void forEachRun(
      const kernel::Access &access, Value shift, const Instances &instances,
      function_ref<void(size_t first, size_t count, Value address)> visit);
  Values load(const kernel::Access &access, Value shift,
              const Instances &instances);
  void store(kernel::StoreOp op, const Instances &instances);
  void allocateScratch(kernel::ForOp nest, const Dim &number, const Dim &count);

  Thread &thread;
  DenseMap<Value, Value> scratch;
  /// The threads that share an iteration of the outermost nest, and which of
  /// them this is.
  int64_t teamSize = 1;
  Dim rank;
};

} // namespace dlc::cuda

#endif // DLC_LIB_TARGET_CUDA_CODEGEN_LOOPEMITTER_H
