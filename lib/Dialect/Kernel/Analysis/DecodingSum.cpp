// Finds a matmul whose weights are computed from their codes within the sum.

#include "dlc/Dialect/Kernel/Analysis/DecodingSum.h"

using namespace dlc;
using namespace dlc::kernel;
namespace arith = mlir::arith;

std::optional<DecodingSum> DecodingSum::match(ForOp nest) {
  auto sum = dyn_cast<ReduceOp>(nest.getBody()->front());
  if (!sum || sum.getCombiner() != Combiner::Sum ||
      sum.getIndices().size() != 1 || nest.getIndices().size() < 2 ||
      !sum.getOps<Nest>().empty() ||
      !llvm::hasSingleElement(nest.getOps<Nest>()))
    return std::nullopt;
  auto product = sum.getYielded().getDefiningOp<arith::MulFOp>();
  auto lhs = dyn_cast<LoadOp>(sum.getBody()->front());
  SmallVector<Loop> rows = getLoops(nest);
  Loop n = rows.pop_back_val(), k = getLoops(sum).front();
  if (!product || !lhs || product.getLhs() != lhs || !lhs->hasOneUse() ||
      lhs.getOffset().usesIndex(n.id) || !asConstants({k.extent, n.extent}) ||
      llvm::none_of(sum.getOps<LoadOp>(),
                    [](LoadOp load) { return load.getType().isInteger(8); }))
    return std::nullopt;
  bool usesRows = false;
  for (Operation &op : llvm::drop_begin(*sum.getBody()))
    forEachFormula(&op, [&](const Dim &formula) {
      for (const Loop &row : rows)
        usesRows |= formula.usesIndex(row.id);
    });
  if (usesRows)
    return std::nullopt;
  return DecodingSum{nest, sum, lhs, product.getRhs(), k, n};
}

Value DecodingSum::emitWeight(mlir::OpBuilder &builder,
                              mlir::IRMapping buffers) {
  for (Operation &op : llvm::drop_begin(sum.getBody()->without_terminator()))
    if (&op != sum.getYielded().getDefiningOp())
      builder.clone(op, buffers);
  return buffers.lookup(weight);
}

DotOp DecodingSum::replaceByDot(const Access &decoded) {
  mlir::ImplicitLocOpBuilder builder(nest.getLoc(), sum);
  auto dot = DotOp::create(builder, sum.getType(), getAccesses(lhs).front(),
                           decoded, k);
  sum->replaceAllUsesWith(dot);
  sum.erase();
  return dot;
}
