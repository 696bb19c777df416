// Builds graphs as numpy would write them, out of the strict primitives.

#ifndef DLC_DIALECT_GRAPH_IR_GRAPHBUILDER_H
#define DLC_DIALECT_GRAPH_IR_GRAPHBUILDER_H

#include "dlc/Dialect/Graph/IR/Constants.h"
#include "mlir/IR/Builders.h"

namespace dlc::graph {

/// Sizes that must agree but cannot be proved to become `graph.assert`s. A
/// provable mistake is reported at the builder's location and sets
/// `hasFailed`. Building goes on with a placeholder, which is not valid IR, so
/// a front end need only check once for each source construct.
class GraphBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  bool hasFailed() const { return anyFailure; }
  /// Reports the first failure, and swallows those that follow from it.
  mlir::InFlightDiagnostic fail();

  /// `message` says what is wrong if the relation does not hold.
  void require(Relation relation, const Dim &lhs, const Dim &rhs,
               const Twine &message);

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

  //===--------------------------------------------------------------------===//
  // Elementwise, with numpy's broadcasting
  //===--------------------------------------------------------------------===//

  Value apply(Fn fn, ValueRange operands);
  /// With a scalar of the same element type as the second operand.
  Value apply(Fn fn, Value lhs, double rhs);
  Value convert(Value input, Type elementType);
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
  Value pad(Value input, Value filler, ArrayRef<Dim> low, ArrayRef<Dim> high);
  Value concat(ValueRange inputs, int64_t axis);
  /// Broadcasts the indices against each other, and converts them to `i64`.
  Value gather(Value input, ValueRange indices, int64_t axis);
  /// The same tensor under other formulas for its sizes, which must be equal.
  Value conform(Value input, ArrayRef<Dim> shape, const Twine &message);

  //===--------------------------------------------------------------------===//
  // Reductions and contractions
  //===--------------------------------------------------------------------===//

  Value reduce(Combiner combiner, Value input, ArrayRef<int64_t> axes);
  Value mean(Value input, ArrayRef<int64_t> axes);
  Value pool(Combiner combiner, Value input, ArrayRef<int64_t> window,
             ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations);
  Value softmax(Value input, int64_t axis);
  Value normalize(Value input, int64_t axis, double epsilon);
  /// As `numpy.matmul`: vectors are promoted, and batch axes broadcast.
  Value matmul(Value lhs, Value rhs);
  Value conv(Value input, Value filter, ArrayRef<int64_t> strides,
             ArrayRef<int64_t> dilations, int64_t groups);

  //===--------------------------------------------------------------------===//
  // Control flow
  //===--------------------------------------------------------------------===//

  /// `body` gets the number of the step and the carried values, and returns
  /// what a `graph.loop` yields.
  ValueRange
  loop(const Dim &steps, ValueRange inits,
       function_ref<SmallVector<Value>(const Dim &, ValueRange)> body);

private:
  /// Builds, verifies and folds a primitive. One that infers its type replaces
  /// `type`, which it keeps only as a placeholder.
  template <typename Op, typename... Args>
  Value make(Type type, Args &&...args) {
    return finish(Op::create(*this, type, std::forward<Args>(args)...));
  }
  Value finish(Operation *op);
  void requireWindowsFit(Value input, ArrayRef<Dim> window,
                         ArrayRef<int64_t> strides,
                         ArrayRef<int64_t> dilations);

  bool anyFailure = false;
};

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_IR_GRAPHBUILDER_H
