// Works out, while a graph is being built, the small tensors that follow from
// constants and sizes alone. This is how a front end turns
//
//     reshape(x, concat(gather(shape(x), 0), [-1]))
//
// into a reshape to `[batch, -1]`. It builds every operation as usual, and asks
// for the elements of a value where it needs a shape. Only what that value
// depends on is evaluated, and only once; the operations are left dead.
//
// What depends on data is given names with `graph.bind`, as far up as data
// movement leads, so that the elements around it keep their formulas.
//
// Sizes are taken to fit in 32-bit integers, and to be exact as floats.

#ifndef DLC_DIALECT_GRAPH_EVALUATOR_SIZEEVALUATOR_H
#define DLC_DIALECT_GRAPH_EVALUATOR_SIZEEVALUATOR_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Dialect/Graph/Evaluator/Tensor.h"

#include <variant>

namespace dlc::graph {

/// An element that depends on sizes. Only a float has a denominator, which is
/// positive.
struct Formula {
  Dim numerator;
  int64_t denominator = 1;
};

/// The operations that it has seen must stay as they are.
class SizeEvaluator {
public:
  /// The elements of `value`, if they are known and whole.
  std::optional<Shape> getDims(Value value);
  /// The same, with new names for those that are not. The shape must be static.
  /// A signed name in the result may have been clamped.
  Shape getOrBindDims(Value value, GraphBuilder &builder);
  /// The elements of `value`, if they do not depend on sizes either.
  std::optional<SmallVector<double>> getNumbers(Value value);

  /// Whether an operation has failed, and been reported.
  bool hasFailed() const { return anyFailure; }

private:
  using Formulas = std::vector<Formula>;
  using Unknown = std::monostate;
  using Contents = std::variant<Unknown, Tensor, Formulas>;

  const Contents &demand(Value value);
  void bind(Value value, GraphBuilder &builder, int depth);
  Contents compute(Operation *op);
  std::optional<Formulas> computeFormulas(Operation *op);
  std::optional<Formulas> computeElementwise(ElementwiseOp op);
  std::optional<Formulas> computeReduction(ReduceOp op);
  std::optional<Formulas> computeMovement(Operation *op);
  std::optional<Formulas> getFormulas(Value value);

  DenseMap<Value, Contents> known;
  bool anyFailure = false;
};

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_EVALUATOR_SIZEEVALUATOR_H
