// Builds graphs as numpy would write them, out of the strict primitives.

#ifndef DLC_DIALECT_GRAPH_BUILDER_GRAPHBUILDER_H
#define DLC_DIALECT_GRAPH_BUILDER_GRAPHBUILDER_H

#include "dlc/Dialect/Graph/IR/Constants.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringSet.h"

namespace dlc::graph {

/// Sizes that must agree but cannot be proved to become `graph.assert`s. A
/// provable mistake is reported at the builder's location, and is a failure.
class GraphBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  ~GraphBuilder();

  /// Called after a failure has been reported. A front end throws here, so that
  /// no rule goes on with a value of the wrong shape. Otherwise building goes
  /// on with a placeholder, which is not valid IR.
  std::function<void()> onFailure;
  bool hasFailed() const { return anyFailure; }
  /// Forgets a failure, so that the next is reported too.
  void clearFailure() { anyFailure = false; }
  /// Reports the first failure, and swallows those that follow from it.
  void fail(const Twine &message);

  /// `message` says what is wrong if the relation does not hold.
  void require(Relation relation, const Dim &lhs, const Dim &rhs,
               const Twine &message);
  /// Keeps a view from folding with the view before it, for a front end in
  /// which any value can be the source of a gradient.
  bool keepsOperands = false;

  /// Uses what the checks so far say of the least value of each name.
  Dim simplify(const Dim &formula) const;

  //===--------------------------------------------------------------------===//
  // Sources
  //===--------------------------------------------------------------------===//

  Value constant(TensorType type, mlir::AsmResourceBlob blob);
  /// A tensor of rank 0.
  Value scalar(mlir::TypedAttr value);
  Value scalar(Type elementType, double value);
  /// The result of reducing nothing.
  Value identity(Combiner combiner, Type elementType);
  /// An `i64` tensor with a static shape.
  Value sizes(ArrayRef<Dim> values, ArrayRef<Dim> shape);
  Value iota(const Dim &size);
  Value isTraining();
  /// A key for `drawUniform` that differs from all before it.
  Value takeRandomStream() { return sizes(Dim(~randomStreams++), {}); }

  /// New names for the elements of a small tensor of integers. The call fails
  /// if one is too large for a name.
  Shape bind(Value input, bool isSigned = false);
  /// The same for bounds such as those of a slice, of which all that are past
  /// the limit of a name mean the same.
  Shape bindClamped(Value input, bool isSigned = false);
  /// Fails the call if such a name has been clamped.
  void requireUnclamped(const Dim &name);

  //===--------------------------------------------------------------------===//
  // Elementwise, with numpy's broadcasting
  //===--------------------------------------------------------------------===//

  Value apply(Fn fn, ValueRange operands);
  /// With a scalar of the same element type as the second operand.
  Value apply(Fn fn, Value lhs, double rhs);
  /// Between any two types. What is too large for a float of 8 bits becomes its
  /// largest value if `saturates`, and else its infinity or NaN.
  Value convert(Value input, Type elementType, bool saturates = true);
  Value bitcast(Value input, Type elementType);
  /// A narrow tensor in the 32-bit type that holds its values; any other as it
  /// is.
  Value widen(Value input);
  /// The result of an operation that was computed on widened operands, in
  /// their own type. Whoever widens a half again gets it unrounded.
  Value narrowResult(Value result, Type elementType);
  /// A conversion that the model asks for, and so always rounds.
  Value convertExplicitly(Value input, Type elementType, bool saturates = true);
  Value detach(Value input);
  Shape broadcastShapes(ArrayRef<Dim> lhs, ArrayRef<Dim> rhs);

  //===--------------------------------------------------------------------===//
  // Data movement
  //===--------------------------------------------------------------------===//

  Value reshape(Value input, ArrayRef<Dim> shape);
  /// Adds leading axes as needed.
  Value broadcastTo(Value input, ArrayRef<Dim> shape);
  Value transpose(Value input, ArrayRef<int64_t> permutation);
  Value moveAxis(Value input, int64_t from, int64_t to);
  Value slice(Value input, ArrayRef<Dim> starts, ArrayRef<int64_t> steps,
              ArrayRef<Dim> shape);
  Value sliceAxis(Value input, int64_t axis, const Dim &start, const Dim &count,
                  int64_t step = 1);
  Value reindex(Value input, ArrayRef<Dim> formulas, ArrayRef<Dim> shape);
  Value pad(Value input, Value filler, ArrayRef<Dim> low, ArrayRef<Dim> high);
  Value concat(ValueRange inputs, int64_t axis);
  /// Broadcasts the indices against each other, and converts them to `i64`.
  Value gather(Value input, ValueRange indices, int64_t axis);
  /// The same, and broadcasts the updates to what the indices pick.
  Value scatter(Value input, Value updates, ValueRange indices, int64_t axis,
                std::optional<Combiner> combiner = std::nullopt);
  /// The same tensor under other formulas for its sizes, which must be equal.
  Value conform(Value input, ArrayRef<Dim> shape, const Twine &message);

  //===--------------------------------------------------------------------===//
  // Reductions and contractions
  //===--------------------------------------------------------------------===//

  Value reduce(Combiner combiner, Value input, ArrayRef<int64_t> axes);
  Value mean(Value input, ArrayRef<int64_t> axes);
  Value pool(Combiner combiner, Value input, ArrayRef<int64_t> window,
             ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations);
  Value scan(Combiner combiner, Value input, int64_t axis);
  /// The positions of the `count` least or greatest elements along the last
  /// axis, of any type, in order. NaN is the greatest.
  Value sort(Value input, const Dim &count, bool isDescending = false);
  /// Integers that are ordered as `sort` orders the elements.
  Value getSortKeys(Value input);
  Value softmax(Value input, int64_t axis);
  Value normalize(Value input, int64_t axis, double epsilon);
  /// As `numpy.matmul`: vectors are promoted, and batch axes broadcast.
  Value matmul(Value lhs, Value rhs);
  Value conv(Value input, Value filter, ArrayRef<int64_t> strides,
             ArrayRef<int64_t> dilations, int64_t groups);
  /// What the `f32` products built from now on may be rounded to, if anything.
  mlir::TypeAttr precision;

  //===--------------------------------------------------------------------===//
  // Control flow
  //===--------------------------------------------------------------------===//

  using Values = SmallVector<Value>;
  using LoopBody = function_ref<Values(const Dim &step, ValueRange carried)>;

  /// `body` returns what a `graph.loop` yields. If it changes the sizes of a
  /// carried value, it is called again with new names for them.
  Values loop(const Dim &steps, ValueRange inits, LoopBody body);
  /// Within the body of a loop that has `maxBoundSize` steps for want of a
  /// bound: makes reaching them an error.
  void requireEnd(const Dim &step);
  /// Within a body: ends the loop after this step unless `condition` is
  /// positive.
  void continueIf(const Dim &condition) { loopCondition = condition; }
  /// `condition` is 0 or 1. The two sides may give different sizes.
  Values branch(const Dim &condition, function_ref<Values()> then,
                function_ref<Values()> otherwise);
  /// Takes back all between `op` and the insertion point.
  void discardAfter(Operation *op);
  /// Those of the enclosing loops.
  Shape getCounters();

private:
  /// Builds, verifies and folds a primitive. One that infers its type replaces
  /// `type`, which it keeps only as a placeholder.
  template <typename Op, typename... Args>
  Value make(Type type, Args &&...args) {
    return finish(Op::create(*this, type, std::forward<Args>(args)...));
  }
  void noteAtLeast(const Dim &formula, int64_t least);
  Value finish(Operation *op);
  void check(LogicalResult reported);
  void requireWindowsFit(Value input, ArrayRef<Dim> window,
                         ArrayRef<int64_t> strides,
                         ArrayRef<int64_t> dilations);

  SmallVector<Value> prepareIndices(ValueRange indices);
  Value encodeSmallFloat(Value input, mlir::FloatType type, bool saturates);
  mlir::TypeAttr getPrecision(Value factor) const {
    return getElementType(factor).isF32() ? precision : nullptr;
  }
  Dim makeName(bool isSigned = false);

  class LoopBuilder;

  bool anyFailure = false;
  llvm::StringMap<int64_t> leastValues;
  std::optional<Dim> loopCondition;
  llvm::StringSet<> takenNames;
  int64_t namesMade = 0;
  int64_t randomStreams = 0;
  /// Bodies that had to be built again. A front end may still refer to them.
  std::vector<mlir::OwningOpRef<Operation *>> drafts;
};

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_BUILDER_GRAPHBUILDER_H
