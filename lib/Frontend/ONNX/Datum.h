// What a name in an ONNX graph stands for. The graph dialect has only tensors,
// so sequences and optionals end here.

#ifndef DLC_LIB_FRONTEND_ONNX_DATUM_H
#define DLC_LIB_FRONTEND_ONNX_DATUM_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"

namespace dlc::onnx_import {

/// A sequence is a list of tensors for as long as its length is static. After
/// that it is *packed* into two vectors: all its elements' elements, and a
/// table that gives each tensor's count of them and then its sizes.
struct Sequence {
  Dim getLength() const;
  /// Null while there is no tensor to tell it.
  std::optional<int64_t> getRank() const;
  Sequence pack(graph::GraphBuilder &b) const;

  /// `position` is in range, and is not negative.
  Value at(graph::GraphBuilder &b, const Dim &position) const;
  /// With `inserted` in place of `count` tensors from `position` on.
  Sequence splice(graph::GraphBuilder &b, const Dim &position, int64_t count,
                  ArrayRef<Value> inserted) const;
  /// Of a packed sequence, with a row for each tensor.
  Value getRows(graph::GraphBuilder &b) const;

  Type elementType;
  SmallVector<Value> list;
  Value elements;
  Value table;
  std::optional<int64_t> packedRank;
  /// Of a packed sequence whose tensors are known to have one shape.
  std::optional<Shape> commonShape;
};

struct Datum {
  Datum(Value tensor = {}) : tensor(tensor) {}
  Datum(Sequence sequence, bool isOptional = false)
      : sequence(std::move(sequence)), isOptional(isOptional) {}

  /// False for an input or output that a node leaves out.
  explicit operator bool() const { return tensor || sequence; }

  Value tensor;
  std::optional<Sequence> sequence;
  /// An optional tensor is a sequence of one at most.
  bool isOptional = false;
  /// A classifier's classes. With `isText` the tensor stands for strings, and
  /// holds their positions in this list, or else in the model's vocabulary.
  mlir::ArrayAttr labels;
  bool isText = false;
  /// Not empty if its rows stand for maps, as Manifest.fbs spells that.
  StringRef mapForm;
};

using Data = SmallVector<Datum, 2>;

/// The tensors that carry some data through a loop or out of a branch.
SmallVector<Value> toTensors(graph::GraphBuilder &b, ArrayRef<Datum> data);
/// Takes tensors from the front of `tensors` to make data like `patterns`.
Data fromTensors(ArrayRef<Datum> patterns, ValueRange &tensors);
/// Refuses data of different kinds, and lets an empty sequence among `patterns`
/// learn its rank.
void unify(llvm::MutableArrayRef<Datum> patterns, ArrayRef<Datum> others);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_DATUM_H
