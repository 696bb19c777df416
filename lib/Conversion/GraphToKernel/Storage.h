// Bufferisation: gives each materialised value its place in a buffer.

#ifndef DLC_LIB_CONVERSION_GRAPHTOKERNEL_STORAGE_H
#define DLC_LIB_CONVERSION_GRAPHTOKERNEL_STORAGE_H

#include "FusionPlan.h"
#include "dlc/Dialect/Program/IR/ProgramOps.h"

namespace dlc {

/// Where the elements of a tensor lie in one of the program's buffers.
struct Storage {
  Value buffer;
  Dim offset;
  Shape strides;
  /// If the first axis counts sequences, which each have their own memory, the
  /// one at index 0.
  std::optional<Dim> firstRow;
  /// For a state's input, the buffer of its output, which may be the same.
  Value twin;

  static Storage getDense(Value buffer, ArrayRef<Dim> shape);
  /// Dense in a plain call. On sequences, the axis that grows has their
  /// capacity.
  static Storage getState(Value buffer, ArrayRef<Dim> shape,
                          graph::StateAttr state, bool hasRows);

  Dim locate(ArrayRef<Dim> index) const;
  /// The part that starts at `corner`.
  Storage getPart(ArrayRef<Dim> corner) const;

  bool operator==(const Storage &) const = default;
};

inline Type getBufferType(Value tensor) {
  return kernel::BufferType::get(graph::getElementType(tensor));
}
inline Type getScalarType(Value tensor) {
  return kernel::getScalarType(graph::getElementType(tensor));
}

/// The operands that a pad, concat, scatter or reshape starts from, each with
/// its place in `whole`. That of a reshape has one only if `whole` is dense.
SmallVector<std::pair<Value, Storage>> getPieces(Operation *op,
                                                 const Storage &whole);

using StorageMap = DenseMap<Value, Storage>;

/// A value lives in the first place that needs it: one of `outputs`, a piece of
/// what is assembled, or its own stored reshape. Only a second such place then
/// costs a copy. All other values get buffers of their own, which `builder`
/// creates.
void assignStorage(mlir::Block &graph, const FusionPlan &plan,
                   ArrayRef<std::pair<Value, Storage>> outputs,
                   mlir::OpBuilder &builder, StorageMap &storage);

/// A new buffer for a tensor.
Storage allocate(Value tensor, mlir::OpBuilder &builder);

} // namespace dlc

#endif // DLC_LIB_CONVERSION_GRAPHTOKERNEL_STORAGE_H
