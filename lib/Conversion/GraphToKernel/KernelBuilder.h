// Writes one kernel, by asking the graph for its elements one at a time.

#ifndef DLC_LIB_CONVERSION_GRAPHTOKERNEL_KERNELBUILDER_H
#define DLC_LIB_CONVERSION_GRAPHTOKERNEL_KERNELBUILDER_H

#include "Storage.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"

namespace dlc {

class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  KernelBuilder(program::Launch launch, const FusionPlan &plan,
                const StorageMap &storage);
  /// Gives the launch the locations of all that went into the kernel.
  ~KernelBuilder();

  /// Computes a materialised value.
  void compute(Value root);
  /// Copies the elements of a tensor from one place to another.
  void copy(ArrayRef<Dim> shape, const Storage &from, const Storage &to);
  /// Fills what a pad adds around its operand.
  void fillBorder(graph::PadOp pad);
  /// Applies the updates to a result that holds the input.
  void scatter(graph::ScatterOp op);

private:
  using Index = ArrayRef<Dim>;

  // Loops.
  void forEach(ArrayRef<Dim> extents, function_ref<void(Index)> body);
  void forEachInOrder(ArrayRef<Dim> extents, function_ref<void(Index)> body);
  Value reduce(kernel::Combiner combiner, Type type, ArrayRef<Dim> extents,
               function_ref<Value(Index)> body);
  SmallVector<kernel::Loop> makeLoops(ArrayRef<Dim> extents);

  // Elements.
  Value getElement(Value tensor, Index index);
  Value computeElement(Operation *op, Index index);
  Value gather(graph::GatherOp op, Index index);
  Value descend(graph::DescendOp op, Index index);
  Value unroll(graph::ReduceOp op, Index index);
  Value multiply(graph::MatMulOp op, Index index);
  Value sumPairs(graph::ReduceOp op, ArrayRef<Value> pair, Index index);
  template <typename Op>
  Value findIndexed(Op op, Value tensor, Index position, int64_t first = 0);
  Value combine(graph::Combiner combiner, Value tensor, Value lhs, Value rhs);
  Value evaluate(const Dim &formula);
  kernel::Access locate(Value tensor, Index index);
  void store(Value element, const Storage &destination, Index index);

  // Anchors. Each builds the kernel's loops, and calls `finish` on the
  // innermost with one element of its result.
  void buildAnchor(graph::MatMulOp op);
  void buildAnchor(graph::ConvOp op);
  void buildAnchor(graph::PoolOp op);
  void buildAnchor(graph::ReduceOp op);
  void buildAnchor(graph::ScanOp op);
  void buildAnchor(graph::SortOp op);
  void buildAnchor(graph::SoftmaxOp op);
  void buildAnchor(graph::NormalizeOp op);
  void finish(Index index, Value element);

  class Row;
  void forEachRow(Value input, int64_t axis, function_ref<void(Row &)> body);

  program::Launch launch;
  const FusionPlan &plan;
  const StorageMap &storage;

  /// The value being computed, which is the one materialised value not to load.
  Value root;
  IndexRanges ranges;
  llvm::SetVector<Location> sources;

  struct Element {
    mlir::Block *block;
    Shape index;
    Value value;
  };
  DenseMap<Value, SmallVector<Element, 1>> elements;
};

} // namespace dlc

#endif // DLC_LIB_CONVERSION_GRAPHTOKERNEL_KERNELBUILDER_H
