// Decides which values of a graph are materialised, and so where kernels end.

#ifndef DLC_LIB_CONVERSION_GRAPHTOKERNEL_FUSIONPLAN_H
#define DLC_LIB_CONVERSION_GRAPHTOKERNEL_FUSIONPLAN_H

#include "Attention.h"
#include "dlc/Conversion/Passes.h"

namespace dlc {

/// An operation whose buffer is filled piece by piece.
inline bool isAssembled(Operation *op) {
  return isa_and_present<graph::PadOp, graph::ConcatOp, graph::ScatterOp>(op);
}

/// A scatter into a variable that is then assigned to it. It is done in place,
/// when all else is.
bool updatesVariable(Operation *op);

class FusionPlan {
public:
  /// An anchor, and what is computed from each of its elements in its kernel.
  struct Group {
    Operation *anchor;
    /// The reshapes and transposes on the way to the materialised value, in
    /// order.
    SmallVector<Operation *, 2> views;
  };

  FusionPlan(mlir::Block &graph, const FusionOptions &options);

  const FusionOptions &options;

  /// The attention that ends in a product, if it is to be one kernel.
  const Attention *getAttention(Operation *product) const {
    auto found = attentions.find(product);
    return found == attentions.end() ? nullptr : &found->second;
  }

  /// Whether a matmul computes each weight from its codes as it needs it.
  bool decodesWeights(Operation *product) const {
    return decodingProducts.contains(product);
  }

  /// Whether a reduction is plain scalar code, with a term for each element.
  bool isUnrolled(Operation *reduce) const { return unrolled.contains(reduce); }

  bool isMaterialized(Value value) const {
    return value.getParentBlock() != &graph || materialized.contains(value);
  }

  /// The group that ends in a materialised value, if any does.
  const Group *getGroup(Value root) const {
    auto found = groups.find(root);
    return found == groups.end() ? nullptr : &found->second;
  }

private:
  void materializeRequiredValues();
  void materializeFixedValues();
  void findAttention();
  void recomputeMasks(const Attention &attention);
  void findDecodedWeights();
  void findSharedTerms();
  void growGroup(Operation *anchor);
  void materializeOperands();
  void placeProducers();

  mlir::Block &graph;
  DenseSet<Value> materialized;
  DenseMap<Operation *, Attention> attentions;
  DenseSet<Operation *> decodingProducts;
  DenseSet<Operation *> unrolled;
  /// The steps that decode weights, or make a mask or shared terms. Each user
  /// repeats them.
  DenseSet<Operation *> recomputed;
  DenseMap<Value, Group> groups;
  /// The anchors and what they have absorbed.
  DenseSet<Operation *> grouped;
};

} // namespace dlc

#endif // DLC_LIB_CONVERSION_GRAPHTOKERNEL_FUSIONPLAN_H
