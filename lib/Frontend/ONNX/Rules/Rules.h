// The import rules: for each operator, how to build it from primitives.

#ifndef DLC_LIB_FRONTEND_ONNX_RULES_RULES_H
#define DLC_LIB_FRONTEND_ONNX_RULES_RULES_H

#include "../Node.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"

namespace dlc::onnx_import {

using graph::Expr;

struct Rule {
  /// Returns the node's first output, or null if it has set that.
  using Import = Value (*)(graph::GraphBuilder &b, Node &node);

  llvm::StringLiteral name;
  Import import;
  /// Most rules get narrow inputs widened, and their outputs are narrowed
  /// again.
  enum : uint8_t { Widened, AsStored } types = Widened;
};

ArrayRef<Rule> getActivationRules();
ArrayRef<Rule> getArithmeticRules();
ArrayRef<Rule> getAttentionRules();
ArrayRef<Rule> getBlockQuantizationRules();
ArrayRef<Rule> getCol2ImRules();
ArrayRef<Rule> getContractionRules();
ArrayRef<Rule> getControlFlowRules();
ArrayRef<Rule> getConvolutionRules();
ArrayRef<Rule> getDetectionRules();
ArrayRef<Rule> getExpertRules();
ArrayRef<Rule> getFeatureRules();
ArrayRef<Rule> getFusionRules();
ArrayRef<Rule> getGGUFRules();
ArrayRef<Rule> getIndexingRules();
ArrayRef<Rule> getLinearModelRules();
ArrayRef<Rule> getNormalizationRules();
ArrayRef<Rule> getOptimizerRules();
ArrayRef<Rule> getPoolRules();
ArrayRef<Rule> getQuantizationRules();
ArrayRef<Rule> getRandomRules();
ArrayRef<Rule> getRecurrentRules();
ArrayRef<Rule> getReductionRules();
ArrayRef<Rule> getResizeRules();
ArrayRef<Rule> getRetiredRules();
ArrayRef<Rule> getSamplingRules();
ArrayRef<Rule> getSelectionRules();
ArrayRef<Rule> getSequenceRules();
ArrayRef<Rule> getShapeRules();
ArrayRef<Rule> getSignalRules();
ArrayRef<Rule> getSlicingRules();
ArrayRef<Rule> getTreeRules();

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

/// A product of sums has exponentially many terms, so a sum that data decides
/// gets a name.
inline Dim condense(graph::GraphBuilder &b, const Dim &size) {
  return hasSignedName(size) ? b.bind(b.sizes(size, {})).front() : size;
}

/// An `i64` vector.
inline Expr listSizes(graph::GraphBuilder &b, ArrayRef<Dim> sizes) {
  return {b, b.sizes(sizes, Dim(std::ssize(sizes)))};
}

/// Refuses the node unless `numbers` fill the shape.
Expr makeConstant(graph::GraphBuilder &b, Type type, ArrayRef<double> numbers,
                  ArrayRef<Dim> shape, StringRef name);

/// Refuses a tensor of any other rank.
inline Expr expectRank(graph::GraphBuilder &b, Value x, int64_t rank,
                       StringRef name) {
  if (!x)
    refuse("'" + name + "' is missing");
  if (graph::getRank(x) != rank)
    refuse(llvm::formatv("'{0}' must have {1} axes, but is {2}", name, rank,
                         toString(graph::getShape(x))));
  return {b, x};
}

/// The first or last index of the extreme element, on an axis of size 1. As in
/// numpy, NaN is the most extreme.
Expr findExtreme(graph::GraphBuilder &b, graph::Combiner combiner, Value x,
                 int64_t axis, bool last = false);

/// Uniform in [0, 1), and new in each call and in each step of a loop.
Expr drawUniform(graph::GraphBuilder &b, Node &node, Type type,
                 ArrayRef<Dim> shape);

/// With `scale` and `shift`, which may be null, over the axes from `axis` on.
Value normalizeLayer(graph::GraphBuilder &b, Value x, int64_t axis,
                     double epsilon, Value scale, Value shift);
/// The same by the root mean square, and by groups of the channels on axis 1.
Value normalizeByRoot(graph::GraphBuilder &b, Value x, int64_t axis,
                      double epsilon, Value scale);
Value normalizeGroups(graph::GraphBuilder &b, Value x, int64_t groups,
                      double epsilon, Value scale, Value shift);

/// What Gemm gives.
Value multiplyAndAdd(graph::GraphBuilder &b, Node &node);

Value approximateGelu(graph::GraphBuilder &b, Value x);

/// One that an attribute names, as in a recurrent layer or a fused operator.
struct Activation {
  Value apply(graph::GraphBuilder &b, Value input) const;

  StringRef name;
  double alpha = 0;
  double beta = 0;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_RULES_H
