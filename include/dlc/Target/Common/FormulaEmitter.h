// Emits formulas, and the loops and branches that they bound, as `arith` and
// `scf` operations on i64.
//
// Each part of a formula is emitted once, in the outermost loop that knows all
// of its indices. So an offset such as `n * d0 + d1 + 16` costs the innermost
// loop one addition, with no optimiser behind it.

#ifndef DLC_TARGET_COMMON_FORMULAEMITTER_H
#define DLC_TARGET_COMMON_FORMULAEMITTER_H

#include "dlc/Support/Dim.h"
#include "mlir/IR/Builders.h"

namespace dlc::kernel {

using Values = SmallVector<Value>;

class FormulaEmitter {
public:
  /// `getSymbol` is asked for each name once, with the builder where it is now.
  FormulaEmitter(mlir::ImplicitLocOpBuilder &builder,
                 std::function<Value(StringRef)> getSymbol);

  /// From now on asks `provide`, once each, for divisions and choices that use
  /// no index and read no memory.
  void precomputeWith(std::function<Value(const Dim &)> provide) {
    getPrecomputed = std::move(provide);
  }

  /// A vector if the formula uses an index that is bound to one.
  Value emit(const Dim &formula);
  /// The address of an element. `base` must be known outside all loops.
  Value emitAddress(Value base, Type elementType, const Dim &offset);

  /// A new index that stands for a value that is not negative.
  Dim bindIndex(Value value, std::optional<Dim> range = std::nullopt);
  /// An index for what no formula can say. Neither operand may be negative.
  Dim bindExclusiveOr(const Dim &lhs, const Dim &rhs);

  /// The index of a vector's lanes.
  Dim getLanes(int64_t width);
  const IndexRanges &getRanges() const { return ranges; }

  /// Runs `body` for each index in [begin, end). Like `when`, it emits only the
  /// control flow that the bounds leave in doubt.
  Values forEach(const Dim &begin, const Dim &end, ValueRange carried,
                 function_ref<Values(const Dim &, ValueRange)> body);
  void forEach(const Dim &begin, const Dim &end,
               function_ref<void(const Dim &)> body);
  /// Runs `body` for indices from 0 up to `end`, while what it gives is
  /// positive.
  void forEachWhile(const Dim &end, function_ref<Dim(const Dim &)> body);
  /// `step` gives the next values and some conditions. It is repeated while any
  /// of those holds.
  Values repeat(ValueRange first,
                function_ref<std::pair<Values, Values>(ValueRange)> step);

  /// Gives what `body` does if `count` is positive, and otherwise `fallback`.
  Values when(const Dim &count, ValueRange fallback,
              function_ref<Values()> body);
  void when(const Dim &count, function_ref<void()> body);

private:
  /// A region that is being filled.
  struct Scope {
    /// The loop or branch being filled within it, if any.
    Operation *child = nullptr;
    std::map<Dim, Value, DimLess> values;
    DenseMap<std::pair<Value, Type>, std::map<Dim, Value, DimLess>> addresses;
    DenseMap<std::pair<Value, Value>, Dim> exclusiveOrs;
  };

  Values fill(mlir::Region &region, function_ref<Values()> body);
  size_t getDepth(const Dim &formula) const;
  std::pair<Dim, Dim> splitInnermost(const Dim &formula) const;
  Value emitAt(size_t depth, function_ref<Value()> build);
  Value emitUncached(const Dim &formula);
  Value emitAtom(const Atom &atom);
  template <typename Op, typename... Flags>
  Value combine(Value lhs, Value rhs, Flags... flags);

  mlir::ImplicitLocOpBuilder &builder;
  std::function<Value(StringRef)> getSymbol;
  std::function<Value(const Dim &)> getPrecomputed;
  std::vector<Scope> scopes;
  /// For each index, the position in `scopes` of the scope that binds it.
  SmallVector<size_t> depths;
  IndexRanges ranges;
  DenseMap<int64_t, Dim> lanes;
};

/// `value` as a vector of the same length as `like`, if that is a vector.
Value broadcastLike(mlir::ImplicitLocOpBuilder &builder, Value value,
                    Type like);

} // namespace dlc::kernel

#endif // DLC_TARGET_COMMON_FORMULAEMITTER_H
