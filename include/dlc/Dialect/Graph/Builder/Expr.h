// Lets a rule write elementwise arithmetic as a formula:
//
//     Expr x(b, input);
//     return (x < 0).select(x * slope, x);
//
// The other operand may be a tensor, or a number or a Dim, which takes the
// first one's element type. Operands broadcast.

#ifndef DLC_DIALECT_GRAPH_BUILDER_EXPR_H
#define DLC_DIALECT_GRAPH_BUILDER_EXPR_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"

namespace dlc::graph {

class Expr : public Value {
public:
  Expr(GraphBuilder &b, Value value) : Value(value), b(&b) {}

  Expr lift(Value value) const { return {*b, value}; }
  Expr lift(const Dim &size) const {
    return lift(b->sizes(size, {})).to(getElementType(*this));
  }
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Expr lift(Number number) const {
    return lift(b->scalar(getElementType(*this), static_cast<double>(number)));
  }

  Expr apply(Fn fn) const { return lift(b->apply(fn, *this)); }
  Expr apply(Fn fn, const auto &rhs) const {
    return lift(b->apply(fn, {*this, lift(rhs)}));
  }
  Expr to(Type elementType) const {
    return lift(b->convert(*this, elementType));
  }
  Expr toIndex() const { return to(b->getI64Type()); }
  Expr equals(const auto &rhs) const { return apply(Fn::Eq, rhs); }
  Expr atLeast(const auto &low) const { return apply(Fn::Max, low); }
  Expr atMost(const auto &high) const { return apply(Fn::Min, high); }
  Expr clamp(const auto &low, const auto &high) const {
    return atLeast(low).atMost(high);
  }
  /// With this as the condition.
  Expr select(Value then, const auto &otherwise) const {
    return lift(
        b->apply(Fn::Select, {*this, then, lift(then).lift(otherwise)}));
  }

  Expr reshape(ArrayRef<Dim> shape) const {
    return lift(b->reshape(*this, shape));
  }
  Expr slice(int64_t axis, const Dim &start, const Dim &count) const {
    return lift(b->sliceAxis(*this, axis, start, count));
  }
  Expr reduce(Combiner combiner, ArrayRef<int64_t> axes) const {
    return lift(b->reduce(combiner, *this, axes));
  }
  Expr sum(ArrayRef<int64_t> axes) const { return reduce(Combiner::Sum, axes); }

  Expr operator-() const { return apply(Fn::Neg); }
  /// Logical negation.
  Expr operator~() const { return apply(Fn::Xor, 1); }

private:
  GraphBuilder *b;
};

template <typename Lhs, typename Rhs>
concept AnyExpr = std::same_as<Lhs, Expr> || std::same_as<Rhs, Expr>;

template <typename Lhs, typename Rhs>
Expr applyToEither(Fn fn, const Lhs &lhs, const Rhs &rhs) {
  if constexpr (std::same_as<Lhs, Expr>)
    return lhs.apply(fn, rhs);
  else
    return rhs.lift(lhs).apply(fn, rhs);
}

#define DLC_EXPR_OPERATOR(symbol, fn, first, second)                           \
  template <typename Lhs, typename Rhs>                                        \
    requires AnyExpr<Lhs, Rhs>                                                 \
  Expr operator symbol(const Lhs &lhs, const Rhs &rhs) {                       \
    return applyToEither(Fn::fn, first, second);                               \
  }

DLC_EXPR_OPERATOR(+, Add, lhs, rhs)
DLC_EXPR_OPERATOR(-, Sub, lhs, rhs)
DLC_EXPR_OPERATOR(*, Mul, lhs, rhs)
DLC_EXPR_OPERATOR(/, Div, lhs, rhs)
DLC_EXPR_OPERATOR(%, Rem, lhs, rhs)
DLC_EXPR_OPERATOR(&, And, lhs, rhs)
DLC_EXPR_OPERATOR(|, Or, lhs, rhs)
DLC_EXPR_OPERATOR(^, Xor, lhs, rhs)
DLC_EXPR_OPERATOR(<, Lt, lhs, rhs)
DLC_EXPR_OPERATOR(<=, Le, lhs, rhs)
DLC_EXPR_OPERATOR(>, Lt, rhs, lhs)
DLC_EXPR_OPERATOR(>=, Le, rhs, lhs)

#undef DLC_EXPR_OPERATOR

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_BUILDER_EXPR_H
