// The math library's patterns, and its arithmetic in twice the precision.

#include "dlc/Target/Common/MathLibrary.h"
#include "Floats.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"

using namespace dlc;
namespace math = mlir::math;

namespace {
template <typename Op, typename... Operands>
struct Expansion : mlir::OpRewritePattern<Op> {
  using Function = Number (MathLibrary::*)(Operands...) const;
  Expansion(MLIRContext *context, const MathLibrary &library, Function function)
      : mlir::OpRewritePattern<Op>(context), library(library),
        function(function) {}

  LogicalResult matchAndRewrite(Op op,
                                mlir::PatternRewriter &rewriter) const final {
    mlir::ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    Number x(builder, op->getOperands().front()),
        y(builder, op->getOperands().back());
    if constexpr (sizeof...(Operands) == 1)
      rewriter.replaceOp(op, Value((library.*function)(x)));
    else
      rewriter.replaceOp(op, Value((library.*function)(x, y)));
    return success();
  }

  const MathLibrary &library;
  Function function;
};
} // namespace

void MathLibrary::populatePatterns(mlir::RewritePatternSet &patterns) const {
  auto add = [&]<typename Op, typename... Operands>(
                 Op, Number (MathLibrary::*function)(Operands...) const) {
    patterns.add<Expansion<Op, Operands...>>(patterns.getContext(), *this,
                                             function);
  };
  add(math::AcosOp(), &MathLibrary::acos);
  add(math::AsinOp(), &MathLibrary::asin);
  add(math::AtanOp(), &MathLibrary::atan);
  add(math::CosOp(), &MathLibrary::cos);
  add(math::ErfOp(), &MathLibrary::erf);
  add(math::ExpOp(), &MathLibrary::exp);
  add(math::ExpM1Op(), &MathLibrary::expm1);
  add(math::LogOp(), &MathLibrary::log);
  add(math::Log1pOp(), &MathLibrary::log1p);
  add(math::PowFOp(), &MathLibrary::pow);
  add(math::SinOp(), &MathLibrary::sin);
  add(math::TanhOp(), &MathLibrary::tanh);
  add(mlir::arith::RemFOp(), &MathLibrary::fmod);
  // Its rational form for `f32` is faster, and holds everywhere.
  mlir::populateMathPolynomialApproximationPatterns(
      patterns,
      [](StringRef name) { return name == math::TanhOp::getOperationName(); },
      /*benefit=*/2);
}

Number MathLibrary::getProductError(const Number &x, const Number &y,
                                    const Number &product) const {
  if (hasFMA)
    return x.fma(y, -product);
  // Dekker's method.
  Number xHigh = getHighPart(x), xLow = x - xHigh;
  Number yHigh = getHighPart(y), yLow = y - yHigh;
  return xHigh * yHigh - product + xHigh * yLow + xLow * yHigh + xLow * yLow;
}

/// Knuth's two-sum.
MathLibrary::Pair MathLibrary::add(const Pair &x, const Pair &y) {
  Number head = x.head + y.head, taken = head - x.head;
  return {head, x.head - (head - taken) + (y.head - taken) + (x.tail + y.tail)};
}

MathLibrary::Pair MathLibrary::multiply(const Pair &x, const Pair &y) const {
  Number head = x.head * y.head;
  return {head, x.head.fma(
                    y.tail,
                    x.tail.fma(y.head, getProductError(x.head, y.head, head)))};
}
