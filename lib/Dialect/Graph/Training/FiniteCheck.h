// Fails a step before it assigns anything, unless all that it would is finite.

#ifndef DLC_LIB_DIALECT_GRAPH_TRAINING_FINITECHECK_H
#define DLC_LIB_DIALECT_GRAPH_TRAINING_FINITECHECK_H

#include "Updater.h"

namespace dlc::graph {

/// Collects bounds on magnitudes, each as a share of what is safe. NaN counts
/// as too much.
class FiniteCheck {
public:
  /// `rate` is an `f64`.
  FiniteCheck(GraphBuilder &b, const AddUpdatesPassOptions &options, Value rate)
      : b(b), options(options), rate(b, rate) {}

  void addGradient(Value gradient);
  /// A gradient that is still to be computed, and that its operands bound.
  void addProduct(MatMulOp product);
  /// The next value of a running statistic.
  void addStatistic(Value next, Value variable);

  /// `loss` may be null.
  void require(Value loss);

private:
  Expr findPeak(Value tensor);
  void addBound(const Expr &bound, Type gradientType);

  GraphBuilder &b;
  const AddUpdatesPassOptions &options;
  Expr rate;
  SmallVector<Value> shares;
};

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_TRAINING_FINITECHECK_H
