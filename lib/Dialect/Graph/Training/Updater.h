// Builds an optimiser's updates of variables.

#ifndef DLC_LIB_DIALECT_GRAPH_TRAINING_UPDATER_H
#define DLC_LIB_DIALECT_GRAPH_TRAINING_UPDATER_H

#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Training/Passes.h"

namespace dlc::graph {

struct Gradient {
  VariableOp variable;
  Value values;
  /// Only rows that have a gradient are updated.
  bool isLazy = false;
  /// Unless null, `values` has just these rows. If one is there several times,
  /// all but the last are zero.
  Value rows;
};

class Updater {
public:
  /// Counts the step, and builds what all variables share. `rate` is an `f64`.
  Updater(GraphBuilder &b, const AddUpdatesPassOptions &options, Value rate);

  /// Scales the gradients down if together they are too long.
  void clip(llvm::MutableArrayRef<Gradient> gradients);
  void update(const Gradient &gradient);

private:
  GraphBuilder &b;
  const AddUpdatesPassOptions &options;
  enum Factor : uint8_t { StepSize, RootScale, Rate };
  /// A vector of those in each type.
  DenseMap<Type, Value> factors;
};

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_TRAINING_UPDATER_H
