// Makes two sums of one that has too few results to share out.

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_SPLITSUMSPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

static constexpr int64_t fewResults = 256;
static constexpr int64_t leastElements = 1 << 16;
/// So that the second sum is a small share of the work.
static constexpr int64_t leastTerms = 16;

static void split(ReduceOp op) {
  ArrayRef<Dim> shape = getShape(op.getInput());
  if (op.getCombiner() != Combiner::Sum ||
      !provablyLessEqual(product(getShape(op)), fewResults) ||
      estimate(product(shape)) < leastElements)
    return;
  ArrayRef<int64_t> outer = op.getAxes();
  for (Dim terms = 1; !outer.empty() && estimate(terms) < leastTerms;)
    terms *= shape[outer.consume_back()];
  if (llvm::all_of(outer, [&](int64_t axis) { return shape[axis] == 1; }))
    return;
  GraphBuilder b(op.getLoc(), op);
  op.getInputMutable().assign(b.reduce(Combiner::Sum, op.getInput(),
                                       op.getAxes().drop_front(outer.size())));
}

namespace {
struct SplitSumsPass : graph::impl::SplitSumsPassBase<SplitSumsPass> {
  void runOnOperation() override { getOperation().walk(split); }
};
} // namespace
