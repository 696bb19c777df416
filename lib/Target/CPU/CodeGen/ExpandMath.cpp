// Replaces costly scalar functions by inline vector code.

#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "dlc/Target/CPU/Passes.h"
#include "dlc/Target/Common/FormulaEmitter.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <numbers>

namespace dlc::cpu {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
namespace arith = mlir::arith;
namespace math = mlir::math;
using arith::CmpFPredicate;

namespace {
/// Builds arithmetic on scalars or vectors of the type of one operation.
class MathBuilder : public mlir::ImplicitLocOpBuilder {
public:
  MathBuilder(Operation *op, mlir::PatternRewriter &rewriter, TargetAttr target)
      : ImplicitLocOpBuilder(op->getLoc(), rewriter),
        type(op->getResult(0).getType()), target(target) {}

  // Each gives the replacement for an operation, or null to leave it.
  Value expand(math::ExpOp op);
  Value expand(math::LogOp op);
  Value expand(math::ErfOp op);
  Value expand(math::FmaOp op);
  Value expand(arith::MaximumFOp op) { return choose(CmpFPredicate::OGT, op); }
  Value expand(arith::MinimumFOp op) { return choose(CmpFPredicate::OLT, op); }

private:
  template <typename Op, typename... Args>
  Value make(Args &&...args) {
    return Op::create(*this, std::forward<Args>(args)...);
  }
  Value splat(mlir::TypedAttr value) {
    return kernel::broadcastLike(*this, make<arith::ConstantOp>(value), type);
  }
  Value real(double value) {
    return splat(getFloatAttr(mlir::getElementTypeOrSelf(type), value));
  }
  Value integer(int32_t value) { return splat(getI32IntegerAttr(value)); }
  bool isSingle() const { return mlir::getElementTypeOrSelf(type).isF32(); }

  Value selectIf(CmpFPredicate predicate, Value lhs, Value rhs, Value then,
                 Value otherwise) {
    return make<arith::SelectOp>(make<arith::CmpFOp>(predicate, lhs, rhs), then,
                                 otherwise);
  }
  Value choose(CmpFPredicate beats, Operation *op);
  Value clamp(Value x, double low, double high);
  /// The coefficients start with the constant term.
  Value polynomial(Value x, ArrayRef<double> coefficients);
  Value scale(Value x, Value exponent);

  Type type;
  TargetAttr target;
};

template <typename Op>
struct Expansion : mlir::OpRewritePattern<Op> {
  Expansion(MLIRContext *context, TargetAttr target)
      : mlir::OpRewritePattern<Op>(context), target(target) {}

  LogicalResult matchAndRewrite(Op op,
                                mlir::PatternRewriter &rewriter) const final {
    Value replacement = MathBuilder(op, rewriter, target).expand(op);
    if (replacement)
      rewriter.replaceOp(op, replacement);
    return success(replacement != nullptr);
  }

  TargetAttr target;
};

struct ExpandMathPass : cpu::impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override;
};
} // namespace

void ExpandMathPass::runOnOperation() {
  MLIRContext *context = &getContext();
  mlir::RewritePatternSet inlined(context);
  inlined.add<Expansion<math::ExpOp>, Expansion<math::LogOp>,
              Expansion<math::ErfOp>, Expansion<math::FmaOp>,
              Expansion<arith::MaximumFOp>, Expansion<arith::MinimumFOp>>(
      context, getTarget(getOperation()));
  mlir::populateMathPolynomialApproximationPatterns(
      inlined, [](StringRef name) {
        return name == math::TanhOp::getOperationName() ||
               name == math::ExpM1Op::getOperationName() ||
               name == math::Log1pOp::getOperationName();
      });

  arith::populateExpandBFloat16Patterns(inlined);
  // LLVM calls the C library for the others by itself.
  mlir::RewritePatternSet calls(context);
  mlir::populateMathToLibmConversionPatterns(calls);
  mlir::ConversionTarget target(*context);
  target.addIllegalOp<math::AcosOp, math::AsinOp, math::AtanOp, math::ErfOp,
                      math::ExpM1Op, math::Log1pOp>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });

  if (failed(applyPatternsGreedily(getOperation(), std::move(inlined))) ||
      failed(applyPartialConversion(getOperation(), target, std::move(calls))))
    signalPassFailure();
}

/// x86's own maximum gives its second operand if either is NaN, which is all
/// that is needed when the first is a number. Zeros' signs are not ordered.
Value MathBuilder::choose(CmpFPredicate beats, Operation *op) {
  Value x = op->getOperand(0);
  Value y = op->getOperand(1);
  Value chosen = selectIf(beats, y, x, y, x);
  llvm::APFloat constant(0.0);
  if (matchPattern(y, mlir::m_ConstantFloat(&constant)) && !constant.isNaN())
    return chosen;
  return selectIf(CmpFPredicate::UNO, y, y, y, chosen);
}

Value MathBuilder::clamp(Value x, double low, double high) {
  Value raised = make<arith::MaximumFOp>(x, real(low));
  return make<arith::MinimumFOp>(raised, real(high));
}

Value MathBuilder::polynomial(Value x, ArrayRef<double> coefficients) {
  Value sum = real(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = make<math::FmaOp>(sum, x, real(coefficient));
  return sum;
}

/// Without the instruction, an exact fma would be a call for each lane.
Value MathBuilder::expand(math::FmaOp op) {
  if (target.has("fma") || target.getHost().triple.isAArch64())
    return nullptr;
  return make<arith::AddFOp>(make<arith::MulFOp>(op.getA(), op.getB()),
                             op.getC());
}

/// x * 2^exponent, for a whole exponent between -252 and 254.
Value MathBuilder::scale(Value x, Value exponent) {
  if (target.has("avx512f") &&
      type == mlir::VectorType::get(16, getF32Type())) {
    Value allLanes = make<arith::ConstantIntOp>(-1, 16);
    Value currentRounding = make<arith::ConstantIntOp>(4, 32);
    return mlir::LLVM::CallIntrinsicOp::create(
               *this, type, getStringAttr("llvm.x86.avx512.mask.scalef.ps.512"),
               {x, exponent, x, allLanes, currentRounding})
        .getResult(0);
  }
  // Adding 1.5 * 2^23 leaves the integer in the low bits, even for NaN. Two
  // factors reach the denormals and infinity, which one cannot.
  Type bitsType = integer(0).getType();
  Value whole = make<arith::SubIOp>(
      make<arith::BitcastOp>(bitsType,
                             make<arith::AddFOp>(exponent, real(0x1.8p23))),
      integer(0x4b400000));
  Value half = make<arith::ShRSIOp>(whole, integer(1));
  for (Value part : {half, make<arith::SubIOp>(whole, half)}) {
    Value biased = make<arith::AddIOp>(part, integer(127));
    x = make<arith::MulFOp>(
        x,
        make<arith::BitcastOp>(type, make<arith::ShLIOp>(biased, integer(23))));
  }
  return x;
}

/// 2^n * exp(r), where x = n * ln(2) + r. The polynomial is a minimax fit for
/// |r| <= ln(2) / 2, with a relative error of 3e-9.
Value MathBuilder::expand(math::ExpOp op) {
  if (!isSingle())
    return nullptr;
  Value x = clamp(op.getOperand(), -110, 89);
  Value rounder = real(0x1.8p23);
  Value n = make<arith::SubFOp>(
      make<math::FmaOp>(x, real(std::numbers::log2e), rounder), rounder);
  // In two parts, the first short enough that its product with n is exact.
  constexpr double coarse = 0x1.62ep-1;
  Value r = make<math::FmaOp>(n, real(-coarse), x);
  r = make<math::FmaOp>(n, real(coarse - std::numbers::ln2), r);
  return scale(polynomial(r, {1, 1, 0.49999994, 0.16666521, 0.04166839,
                              0.008368736, 0.001381456}),
               n);
}

/// n * ln(2) + 2 * atanh((m - 1) / (m + 1)), where x = 2^n * m with m within a
/// factor of sqrt(2) of 1.
Value MathBuilder::expand(math::LogOp op) {
  if (!isSingle())
    return nullptr;
  Value x = op.getOperand();
  Value isDenormal = make<arith::CmpFOp>(CmpFPredicate::OLT, x, real(0x1p-126));
  Value normal = make<arith::SelectOp>(isDenormal,
                                       make<arith::MulFOp>(x, real(0x1p24)), x);
  Value bits = make<arith::BitcastOp>(integer(0).getType(), normal);
  constexpr int32_t bitsOfRootHalf = 0x3f3504f3;
  Value exponent = make<arith::ShRSIOp>(
      make<arith::SubIOp>(bits, integer(bitsOfRootHalf)), integer(23));
  Value m = make<arith::BitcastOp>(
      type,
      make<arith::SubIOp>(bits, make<arith::ShLIOp>(exponent, integer(23))));
  Value n = make<arith::SIToFPOp>(type, exponent);
  n = make<arith::SelectOp>(isDenormal, make<arith::SubFOp>(n, real(24)), n);

  Value above = make<arith::SubFOp>(m, real(1));
  Value s = make<arith::DivFOp>(above, make<arith::AddFOp>(m, real(1)));
  Value series = polynomial(make<arith::MulFOp>(s, s),
                            {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9});
  Value result = make<math::FmaOp>(n, real(std::numbers::ln2),
                                   make<arith::MulFOp>(s, series));
  Value zero = real(0);
  result = selectIf(CmpFPredicate::UEQ, x, real(HUGE_VAL), x, result);
  result = selectIf(CmpFPredicate::OEQ, x, zero, real(-HUGE_VAL), result);
  return selectIf(CmpFPredicate::OLT, x, zero, real(NAN), result);
}

/// x * P(x^2) / Q(x^2), a minimax fit for |x| <= 3.92, beyond which erf rounds
/// to 1. The fit goes on to pass 1, so that clamping makes the limit exact.
Value MathBuilder::expand(math::ErfOp op) {
  if (!isSingle())
    return nullptr;
  Value x = clamp(op.getOperand(), -4.25, 4.25);
  Value square = make<arith::MulFOp>(x, x);
  Value p = polynomial(square, {1.1283791, 0.19040534, 0.05274856, 0.0037655663,
                                0.00028488124, 2.0500909e-6});
  Value q = polynomial(square, {1, 0.5020751, 0.11410864, 0.014969114,
                                0.0011625227, 3.809168e-5});
  return clamp(make<arith::DivFOp>(make<arith::MulFOp>(x, p), q), -1, 1);
}
