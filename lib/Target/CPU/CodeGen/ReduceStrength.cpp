// Turns a product of an innermost loop's index into a running sum.

#include "dlc/Target/CPU/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_REDUCESTRENGTHPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace mlir;

/// Expects a step of 1, as all of dlc's loops have.
static void reduceStrength(scf::ForOp loop, RewriterBase &rewriter) {
  SmallVector<arith::MulIOp> products;
  SmallVector<Value> starts;
  rewriter.setInsertionPoint(loop);
  for (auto product : loop.getOps<arith::MulIOp>()) {
    if (product.getLhs() != loop.getInductionVar() ||
        !loop.isDefinedOutsideOfLoop(product.getRhs()))
      continue;
    products.push_back(product);
    starts.push_back(rewriter.createOrFold<arith::MulIOp>(
        product.getLoc(), loop.getLowerBound(), product.getRhs()));
  }
  auto advance = [&](OpBuilder &builder, Location loc,
                     ArrayRef<BlockArgument> sums) {
    SmallVector<Value> next;
    for (auto [product, sum] : llvm::zip_equal(products, sums)) {
      next.push_back(
          arith::AddIOp::create(builder, loc, sum, product.getRhs()));
      rewriter.replaceOp(product, sum);
    }
    return next;
  };
  if (!products.empty())
    (void)loop.replaceWithAdditionalYields(
        rewriter, starts, /*replaceInitOperandUsesInLoop=*/false, advance);
}

namespace {
struct ReduceStrengthPass
    : dlc::cpu::impl::ReduceStrengthPassBase<ReduceStrengthPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](scf::ForOp loop) {
      if (loop.getOps<scf::ForOp>().empty() && loop.getOps<scf::IfOp>().empty())
        reduceStrength(loop, rewriter);
    });
  }
};
} // namespace
