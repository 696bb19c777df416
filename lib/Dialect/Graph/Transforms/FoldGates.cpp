// Multiplies weights, not pixels, by the gates of squeeze-and-excite.

#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Dialect/Sym/IR/SymOps.h"

namespace dlc::graph {
#define GEN_PASS_DEF_FOLDGATESPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

/// Whether it is a sigmoid or a hard one, which no weight can overflow by.
static bool isGate(Value value) {
  auto isBound = [](Value bound) {
    return matchSplat(bound) >= 0.0 && matchSplat(bound) <= 1.0;
  };
  return matchFn(value, Fn::Sigmoid) ||
         matchOther(matchOther(value, Fn::Min, isBound), Fn::Max, isBound);
}

static Value foldGate(ConvOp op, GraphBuilder &builder) {
  ArrayRef<Dim> filter = getShape(op.getFilter()), output = getShape(op);
  Dim pixels = product(output.drop_front().drop_back()),
      channels = filter.end()[-2];
  Value gate;
  Value image = matchOther(op.getInput(), Fn::Mul, [&](Value factor) {
    gate = skipBroadcast(factor);
    return isGate(gate) &&
           product(getShape(gate).drop_front().drop_back()) == 1;
  });
  // These weights are not packed or paired, so they must be far fewer than the
  // pixels.
  if (!image || !op.getInput().hasOneUse() ||
      !op.getFilter().getDefiningOp<ConstantOp>() || op.getPrecision() ||
      op.getGroups() != 1 || product(filter.drop_back(2)) != 1 ||
      llvm::product_of(op.getStrides()) != 1 ||
      estimate(op, pixels) < 8 * filter.back().getConstantTerm() ||
      filter.back().getConstantTerm() > 96)
    return nullptr;
  Value gates =
      builder.reshape(gate, {getShape(gate).front(), getShape(gate).back(), 1});
  Value weights = builder.apply(
      Fn::Mul,
      {gates, builder.reshape(op.getFilter(), {channels, filter.back()})});
  return builder.reshape(
      builder.matmul(builder.reshape(image, {output.front(), pixels, channels}),
                     weights),
      output);
}

namespace {
struct FoldGatesPass : graph::impl::FoldGatesPassBase<FoldGatesPass> {
  void runOnOperation() override {
    if (failed(applyRules(getOperation(), foldGate)))
      signalPassFailure();
  }
};
} // namespace
