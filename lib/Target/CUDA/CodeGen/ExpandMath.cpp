// Replaces scalar functions by inline code, since a GPU has no C library.

#include "dlc/Target/CUDA/Passes.h"
#include "dlc/Target/Common/MathLibrary.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <numbers>

namespace dlc::cuda {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;

static Number callIntrinsic(StringRef name, const Number &x) {
  mlir::ImplicitLocOpBuilder &b = x.getBuilder();
  return x.lift(mlir::LLVM::CallIntrinsicOp::create(
                    b, x.getType(), b.getStringAttr(name), Value(x))
                    .getResult(0));
}

/// For attention's weights, of which denormal ones do not count.
static LogicalResult useHardwareExp2(mlir::math::Exp2Op op,
                                     mlir::PatternRewriter &rewriter) {
  mlir::ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Value(callIntrinsic("llvm.nvvm.ex2.approx.ftz",
                                             {builder, op.getOperand()})));
  return success();
}

namespace {
class DeviceLibrary : public MathLibrary {
public:
  DeviceLibrary() : MathLibrary(/*hasFMA=*/true) {}

private:
  /// The hardware's power of 2, corrected for the rounding of its exponent.
  Number exp(const Number &x) const override {
    if (!x.isSingle())
      return MathLibrary::exp(x);
    constexpr double high = static_cast<float>(std::numbers::log2e);
    Number bounded = x.clamp(-110, 89), exponent = bounded * high;
    Number error =
        bounded.fma(std::numbers::log2e - high,
                    getProductError(bounded, x.lift(high), exponent));
    return callIntrinsic("llvm.nvvm.ex2.approx", exponent) *
           error.fma(std::numbers::ln2, 1);
  }

  Number divideRoughly(const Number &x, const Number &y) const override {
    return x * callIntrinsic("llvm.nvvm.rcp.approx.ftz.f", y);
  }
};

struct ExpandMathPass : cuda::impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    DeviceLibrary library;
    mlir::RewritePatternSet patterns(&getContext());
    library.populatePatterns(patterns);
    patterns.add(useHardwareExp2);
    mlir::walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
