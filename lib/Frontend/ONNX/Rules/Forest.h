// Decision trees in the one form that dlc runs. Every node compares a feature
// with a threshold, and has a child each for "not above", "above" and NaN. A
// leaf is its own child, so all samples can take as many steps as the deepest
// needs.

#ifndef DLC_LIB_FRONTEND_ONNX_RULES_FOREST_H
#define DLC_LIB_FRONTEND_ONNX_RULES_FOREST_H

#include "Rules.h"

namespace dlc::onnx_import {

class Forest {
public:
  /// In the order of ONNX's numbers for them.
  enum class Test : uint8_t {
    LessEqual,
    Less,
    GreaterEqual,
    Greater,
    Equal,
    NotEqual,
    Member
  };

  struct Branch {
    int64_t feature;
    Test test;
    /// The threshold, or the members.
    Floats values;
    bool isTrueIfMissing;
  };

  /// The leaves are the nodes from 0 up, and have no weights yet.
  Forest(Type featureType, int64_t leaves, int64_t targets);

  void addWeight(int64_t leaf, int64_t target, double weight);
  /// Its children must be there already. Returns its node.
  int64_t addBranch(Branch branch, int64_t ifTrue, int64_t ifFalse);

  /// Combines the weights of the leaves that each sample reaches from `roots`.
  /// A target with none gets 0.
  Expr predict(graph::GraphBuilder &b, Value samples, ArrayRef<int64_t> roots,
               graph::Combiner combiner) const;

private:
  int64_t addNode(int64_t feature, double threshold,
                  std::array<int64_t, 3> next);
  int64_t addSearch(int64_t feature, ArrayRef<double> bounds,
                    ArrayRef<int64_t> outcomes, int64_t ifMissing);
  double roundDown(double value) const;
  double getBelow(double value) const;

  Type type;
  int64_t leaves;
  int64_t targets;
  Floats features, thresholds, children;
  /// The most steps from each node to a leaf.
  Ints heights;
  /// NaN where a leaf says nothing of a target.
  Floats weights;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_FOREST_H
