// Lets an emitter write arithmetic on scalars or vectors as a formula:
//
//     return (x < 0).select(x * x + 1, x);
//
// A C++ number takes the type of the other operand. Integers are signed, and a
// comparison with NaN is false.

#ifndef DLC_TARGET_COMMON_NUMBER_H
#define DLC_TARGET_COMMON_NUMBER_H

#include "dlc/Support/LLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

namespace dlc {

class Number : public Value {
public:
  Number(mlir::ImplicitLocOpBuilder &builder, Value value)
      : Value(value), builder(&builder) {}

  mlir::ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  Type getElementType() const { return mlir::getElementTypeOrSelf(*this); }
  bool isSingle() const { return getElementType().isF32(); }

  Number lift(Value value) const { return {*builder, value}; }
  Number lift(double number) const;

  template <typename Op, typename... Others>
  Number apply(const Others &...others) const {
    return lift(Op::create(*builder, *this, lift(others)...));
  }
  template <typename FloatOp, typename IntegerOp>
  Number applyByType(Value rhs) const {
    return getElementType().isFloat() ? apply<FloatOp>(rhs)
                                      : apply<IntegerOp>(rhs);
  }
  Number compare(mlir::arith::CmpFPredicate ifFloat,
                 mlir::arith::CmpIPredicate ifInteger, Value rhs) const;

  /// The same value in another element type, rounded towards zero for an
  /// integer.
  Number to(Type elementType) const;
  /// A float's bits as an integer, or the reverse.
  Number bitcast() const;
  Number abs() const;
  Number sqrt() const;
  Number withSignOf(const Number &sign) const;
  /// NaN stays NaN.
  Number clamp(double low, double high) const;
  /// `*this * factor + addend`, in one rounding where the target can.
  Number fma(const auto &factor, const auto &addend) const {
    return multiplyAdd(lift(factor), lift(addend));
  }
  Number equals(const auto &rhs) const {
    return compare(mlir::arith::CmpFPredicate::OEQ,
                   mlir::arith::CmpIPredicate::eq, lift(rhs));
  }
  Number operator-() const { return apply<mlir::arith::NegFOp>(); }
  Number operator!() const { return apply<mlir::arith::XOrIOp>(-1); }

  // With this as the condition.

  template <typename Then, typename Otherwise>
  Number select(const Then &then, const Otherwise &otherwise) const {
    if constexpr (std::same_as<Then, Number>)
      return apply<mlir::arith::SelectOp>(then, then.lift(otherwise));
    else
      return select(otherwise.lift(then), otherwise);
  }
  /// Whether it holds in any lane.
  Value any() const;
  using Numbers = SmallVector<Number, 4>;
  /// A branch that all lanes take together.
  Numbers ifAny(function_ref<Numbers()> then, const Numbers &otherwise) const;

private:
  Number multiplyAdd(Value factor, Value addend) const;
  Type withElements(Type elementType) const;

  mlir::ImplicitLocOpBuilder *builder;
};

#define DLC_NUMBER_OPERATOR(symbol, ...)                                       \
  template <typename Lhs, typename Rhs>                                        \
    requires std::same_as<Lhs, Number> || std::same_as<Rhs, Number>            \
  Number operator symbol(const Lhs &lhs, const Rhs &rhs) {                     \
    using namespace mlir::arith;                                               \
    const Number &like =                                                       \
        std::get<!std::same_as<Lhs, Number>>(std::tie(lhs, rhs));              \
    Number x = like.lift(lhs), y = like.lift(rhs);                             \
    return __VA_ARGS__;                                                        \
  }
DLC_NUMBER_OPERATOR(+, x.applyByType<AddFOp, AddIOp>(y))
DLC_NUMBER_OPERATOR(-, x.applyByType<SubFOp, SubIOp>(y))
DLC_NUMBER_OPERATOR(*, x.applyByType<MulFOp, MulIOp>(y))
DLC_NUMBER_OPERATOR(/, x.apply<DivFOp>(y))
DLC_NUMBER_OPERATOR(&, x.apply<AndIOp>(y))
DLC_NUMBER_OPERATOR(|, x.apply<OrIOp>(y))
DLC_NUMBER_OPERATOR(^, x.apply<XOrIOp>(y))
DLC_NUMBER_OPERATOR(<<, x.apply<ShLIOp>(y))
DLC_NUMBER_OPERATOR(>>, x.apply<ShRSIOp>(y))
DLC_NUMBER_OPERATOR(<, x.compare(CmpFPredicate::OLT, CmpIPredicate::slt, y))
DLC_NUMBER_OPERATOR(>, x.compare(CmpFPredicate::OGT, CmpIPredicate::sgt, y))
DLC_NUMBER_OPERATOR(>=, x.compare(CmpFPredicate::OGE, CmpIPredicate::sge, y))
#undef DLC_NUMBER_OPERATOR

} // namespace dlc

#endif // DLC_TARGET_COMMON_NUMBER_H
