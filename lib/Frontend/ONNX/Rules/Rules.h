// The import rules: for each operator, how to build it from primitives.

#ifndef DLC_LIB_FRONTEND_ONNX_RULES_RULES_H
#define DLC_LIB_FRONTEND_ONNX_RULES_RULES_H

#include "../Node.h"

namespace dlc::onnx_import {

struct Rule {
  /// Returns the node's first output.
  using Import = Value (*)(graph::GraphBuilder &b, Node &node);

  llvm::StringLiteral name;
  Import import;
};

ArrayRef<Rule> getActivationRules();
ArrayRef<Rule> getArithmeticRules();
ArrayRef<Rule> getContractionRules();
ArrayRef<Rule> getIndexingRules();
ArrayRef<Rule> getNormalizationRules();
ArrayRef<Rule> getRecurrentRules();
ArrayRef<Rule> getReductionRules();
ArrayRef<Rule> getResizeRules();
ArrayRef<Rule> getShapeRules();
ArrayRef<Rule> getSlicingRules();
ArrayRef<Rule> getWindowRules();

/// A scalar with the element type of `other`.
inline Value scalarLike(graph::GraphBuilder &b, Value other, double value) {
  return b.scalar(graph::getElementType(other), value);
}

/// A size as a scalar with the element type of `other`.
inline Value sizeLike(graph::GraphBuilder &b, Value other, const Dim &size) {
  return b.convert(b.sizes(size, {}), graph::getElementType(other));
}

inline Value logicalNot(graph::GraphBuilder &b, Value x) {
  return b.apply(graph::Fn::Xor, x, 1);
}

/// Adds trailing axes of size 1, so that `x` broadcasts from `axis` on against
/// a tensor of rank `rank`.
inline Value alignTo(graph::GraphBuilder &b, Value x, int64_t axis,
                     int64_t rank) {
  Shape shape(graph::getShape(x));
  shape.resize(std::max(std::ssize(shape), rank - axis), 1);
  return b.reshape(x, shape);
}

/// The index along `axis`, to broadcast against a tensor of this shape.
inline Value iotaAlong(graph::GraphBuilder &b, ArrayRef<Dim> shape,
                       int64_t axis) {
  return alignTo(b, b.iota(shape[axis]), axis, std::ssize(shape));
}

/// Merges the axes from `axis` on into one.
inline Value mergeFrom(graph::GraphBuilder &b, Value x, int64_t axis) {
  Shape shape(graph::getShape(x).take_front(axis));
  shape.push_back(product(graph::getShape(x).drop_front(axis)));
  return b.reshape(x, shape);
}

inline Value reverse(graph::GraphBuilder &b, Value x, int64_t axis) {
  const Dim &size = graph::getShape(x)[axis];
  return b.sliceAxis(x, axis, size - 1, size, -1);
}

inline Ints getAxesFrom(int64_t first, Value x) {
  return llvm::to_vector(llvm::seq(first, graph::getRank(x)));
}

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_RULES_H
