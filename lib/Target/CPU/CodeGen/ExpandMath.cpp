// Replaces costly scalar functions by inline vector code.

#include "MissingInstructions.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "dlc/Target/CPU/Passes.h"
#include "dlc/Target/Common/MathLibrary.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
namespace arith = mlir::arith;
using mlir::PatternRewriter;

static bool hasFMA(TargetAttr target) {
  return target.has("fma") || target.getHost().triple.isAArch64();
}

namespace {
class VectorLibrary : public MathLibrary {
public:
  explicit VectorLibrary(TargetAttr target)
      : MathLibrary(::hasFMA(target)), hasScalef(target.has("avx512f")) {}

private:
  Number scale(Number x, const Number &exponent) const override {
    mlir::ImplicitLocOpBuilder &b = x.getBuilder();
    int64_t lanes = x.isSingle() ? 16 : 8;
    if (!hasScalef ||
        x.getType() != mlir::VectorType::get(lanes, x.getElementType()))
      return MathLibrary::scale(x, exponent);
    Value allLanes = arith::ConstantIntOp::create(b, -1, lanes);
    Value currentRounding = arith::ConstantIntOp::create(b, 4, 32);
    return x.lift(mlir::LLVM::CallIntrinsicOp::create(
                      b, x.getType(),
                      b.getStringAttr(
                          x.isSingle() ? "llvm.x86.avx512.mask.scalef.ps.512"
                                       : "llvm.x86.avx512.mask.scalef.pd.512"),
                      {x, exponent, x, allLanes, currentRounding})
                      .getResult(0));
  }

  bool hasScalef;
};

struct ExpandMathPass : cpu::impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override;
};
} // namespace

/// Without the instruction, an exact fma would be a call for each lane.
static LogicalResult unfuse(mlir::math::FmaOp op, PatternRewriter &rewriter) {
  Value product =
      arith::MulFOp::create(rewriter, op.getLoc(), op.getA(), op.getB());
  rewriter.replaceOpWithNewOp<arith::AddFOp>(op, product, op.getC());
  return success();
}

/// The engine chooses, so the math library counts on neither.
static LogicalResult fuseIfCheap(mlir::math::FmaOp op,
                                 PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<mlir::LLVM::FMulAddOp>(op, op.getA(), op.getB(),
                                                     op.getC());
  return success();
}

/// x86's own maximum gives its second operand if either is NaN, which is all
/// that is needed when the first is a number. Zeros' signs are not ordered.
template <typename Op>
static LogicalResult selectExtremum(Op op, PatternRewriter &rewriter) {
  mlir::ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Number x(builder, op.getLhs()), y(builder, op.getRhs());
  Number chosen = (isa<arith::MaximumFOp>(*op) ? y > x : y < x).select(y, x);
  llvm::APFloat constant(0.0);
  if (!matchPattern(y, mlir::m_ConstantFloat(&constant)) || constant.isNaN())
    chosen = y.compare(arith::CmpFPredicate::UNO, {}, y).select(y, chosen);
  rewriter.replaceOp(op, Value(chosen));
  return success();
}

/// No processor divides vectors of integers. Doubles give the exact quotient of
/// any that fit 32 bits, as sizes and indices nearly always do.
template <typename Op>
static LogicalResult divideAsFloats(Op op, PatternRewriter &rewriter) {
  constexpr StringRef isFallback = "cpu.fallback";
  if (!isa<mlir::VectorType>(op.getType()) || op->hasAttr(isFallback) ||
      matchPattern(op.getRhs(), mlir::m_Constant()))
    return failure();
  mlir::ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Number x(builder, op.getLhs()), y(builder, op.getRhs());
  Type word = builder.getI32Type(), real = builder.getF64Type();
  Number dividend = x.to(word), divisor = y.to(word);
  Number result = (dividend.to(real) / divisor.to(real)).to(word);
  if (isa<arith::RemSIOp, arith::RemUIOp>(*op))
    result = dividend - result * divisor;
  result = result.to(x.getElementType());

  auto fallBackIf = [&](const Number &isLarge) {
    auto copy = [&]() -> Number::Numbers {
      Operation *exact = builder.clone(*op);
      exact->setAttr(isFallback, builder.getUnitAttr());
      return {x.lift(exact->getResult(0))};
    };
    result = isLarge.ifAny(copy, {result}).front();
  };
  bool isWide = x.getElementType().isInteger(64);
  if (isa<arith::DivUIOp, arith::RemUIOp>(*op))
    fallBackIf(isWide ? !((x | y) >> 31).equals(0) : (x | y) < 0);
  else if (isWide)
    fallBackIf(!(((x + 0x1p30) | (y + 0x1p30)) >> 31).equals(0));
  rewriter.replaceOp(op, Value(result));
  return success();
}

void ExpandMathPass::runOnOperation() {
  TargetAttr target = getTarget(getOperation());
  VectorLibrary library(target);
  mlir::RewritePatternSet patterns(&getContext());
  library.populatePatterns(patterns);
  if (target.has("relaxed-simd"))
    patterns.add(fuseIfCheap);
  else if (!hasFMA(target))
    patterns.add(unfuse);
  populateMissingInstructions(patterns, target);
  patterns.add(selectExtremum<arith::MaximumFOp>);
  patterns.add(selectExtremum<arith::MinimumFOp>);
  patterns.add(divideAsFloats<arith::DivSIOp>);
  patterns.add(divideAsFloats<arith::DivUIOp>);
  patterns.add(divideAsFloats<arith::RemSIOp>);
  patterns.add(divideAsFloats<arith::RemUIOp>);
  arith::populateExpandBFloat16Patterns(patterns);
  if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
    signalPassFailure();
}
