// Inline code for what LLVM would otherwise call a library for, lane by lane.

#include "MissingInstructions.h"
#include "dlc/Target/Common/Number.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace dlc;
namespace arith = mlir::arith;
namespace math = mlir::math;
using mlir::PatternRewriter;

/// A float's layout: the bits of its fraction, and the bias of its exponent.
static std::pair<int, int> getLayout(Type type) {
  const llvm::fltSemantics &format =
      cast<mlir::FloatType>(mlir::getElementTypeOrSelf(type))
          .getFloatSemantics();
  return {llvm::APFloat::semanticsPrecision(format) - 1,
          llvm::APFloat::semanticsMaxExponent(format)};
}

/// Adding a large power of two rounds the fraction away.
template <typename Op>
static LogicalResult roundByAdding(Op op, PatternRewriter &rewriter) {
  mlir::ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Number x(builder, op.getOperand()), size = x.abs();
  double large = std::ldexp(1, getLayout(x.getType()).first);
  Number whole = (size < large).select(size + large - large, size);
  if (isa<math::TruncOp>(*op))
    whole = (whole > size).select(whole - 1, whole);
  whole = whole.withSignOf(x);
  if (isa<math::FloorOp>(*op))
    whole = (whole > x).select(whole - 1, whole);
  if (isa<math::CeilOp>(*op))
    whole = (whole < x).select(whole + 1, whole).withSignOf(x);
  rewriter.replaceOp(op, Value(whole));
  return success();
}

/// In its new place, the exponent is off by a constant factor.
static LogicalResult widenHalf(arith::ExtFOp op, PatternRewriter &rewriter) {
  if (!mlir::getElementTypeOrSelf(op.getIn()).isF16())
    return failure();
  mlir::ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Number bits = Number(builder, op.getIn()).bitcast().to(builder.getI32Type());
  Number moved = (bits & 0x7fff) << 13;
  Number size =
      (moved >= 0x7c00 << 13)
          .select((moved | 0x7f800000).bitcast(), moved.bitcast() * 0x1p112);
  Number result = size.withSignOf(bits.bitcast());
  Type wanted = mlir::getElementTypeOrSelf(op.getType());
  rewriter.replaceOp(op, Value(wanted.isF32() ? result : result.to(wanted)));
  return success();
}

/// Adds a power of two whose last digit is the result's, which rounds once, to
/// nearest. The sum's low bits then are the result's significand.
static LogicalResult narrowToHalf(arith::TruncFOp op,
                                  PatternRewriter &rewriter) {
  mlir::ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Number x(builder, op.getIn());
  Type half = mlir::getElementTypeOrSelf(op.getType());
  if (half.isF32() || (half.isBF16() && x.isSingle()))
    return failure();
  auto [wideBits, wideBias] = getLayout(x.getType());
  auto [bits, bias] = getLayout(half);
  Number size = x.abs().clamp(0, std::ldexp(1, bias + 1));
  Number exponent =
      size.clamp(std::ldexp(1, 1 - bias), HUGE_VAL).bitcast() >> wideBits;
  Number addend = (exponent + (wideBits - bits)) << wideBits;
  Number code = (size + addend.bitcast()).bitcast() - addend +
                ((exponent - (wideBias - bias + 1)) << bits);
  code = x.equals(x).select(code, 0x7fff) |
         (x.bitcast() < 0).select(code.lift(0x8000), 0);
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, op.getType(),
                                                code.to(builder.getI16Type()));
  return success();
}

static LogicalResult narrowDouble(arith::TruncFOp op,
                                  PatternRewriter &rewriter) {
  return mlir::getElementTypeOrSelf(op.getIn()).isF64()
             ? narrowToHalf(op, rewriter)
             : failure();
}

void cpu::populateMissingInstructions(mlir::RewritePatternSet &patterns,
                                      TargetAttr target) {
  if (target.getHost().triple.isAArch64())
    return;
  if (!target.has("sse4.1") && !target.has("simd128"))
    patterns.add(roundByAdding<math::RoundEvenOp>)
        .add(roundByAdding<math::TruncOp>)
        .add(roundByAdding<math::FloorOp>)
        .add(roundByAdding<math::CeilOp>);
  if (target.has("f16c"))
    patterns.add(narrowDouble);
  else
    patterns.add(widenHalf).add(narrowToHalf);
}
