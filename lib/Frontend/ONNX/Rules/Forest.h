// Decision trees in the one form that dlc runs, which is `graph.descend`'s.
//
// A row's features first become *keys*: unsigned integers in the features'
// order, so that every test is one comparison. A feature has one column of keys
// for the nodes that send NaN low, and one for those that send it high. For
// sets of categories it has a column for each word of them, with one bit set or
// none.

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
  struct Column {
    enum Kind : uint8_t { Nothing, MissingLow, MissingHigh, Categories };
    Kind kind = Nothing;
    int64_t feature = 0;
    /// The category that bit 0 stands for. The highest bit is NaN's.
    int64_t firstCategory = 0;

    auto operator<=>(const Column &) const = default;
  };
  struct Split {
    Column column;
    /// The greatest feature that goes low, or NaN if even the least goes high.
    double bound = 0;
    uint32_t categories = 0;
    std::array<int64_t, 2> children = {};
  };
  class Encoder;

  bool isLeaf(int64_t node) const { return node < leaves; }
  const Split &getSplit(int64_t node) const { return splits[node - leaves]; }
  ArrayRef<double> getWeights(int64_t leaf) const {
    return ArrayRef(weights).slice(leaf * targets, targets);
  }
  int64_t addSplit(const Split &split);
  int64_t addSearch(Column column, ArrayRef<double> bounds,
                    ArrayRef<int64_t> outcomes, int64_t ifMissing);
  int64_t addComparison(Branch branch, int64_t ifTrue, int64_t ifFalse);
  int64_t addCategories(const Branch &branch, ArrayRef<double> members,
                        int64_t ifTrue, int64_t ifFalse);
  bool areAlike(int64_t first, int64_t second, int64_t &budget) const;
  double roundDown(double value) const;

  Type type;
  int64_t leaves;
  int64_t targets;
  /// The nodes after the leaves.
  std::vector<Split> splits;
  /// The nodes that test for members, with what they were made from.
  std::map<int64_t, std::tuple<Branch, int64_t, int64_t>> memberships;
  /// NaN where a leaf says nothing of a target.
  Floats weights;

  static constexpr int64_t categoriesPerWord = 31;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_FOREST_H
