// Pools a large window one axis at a time.

#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_SEPARATEPOOLSPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

/// Storing an element and loading it again takes about as long as so many taps.
static constexpr int64_t tapsPerPass = 12;

/// The last axis goes first, so that a gradient still finds the first peak in
/// row-major order.
static Value separate(PoolOp op, GraphBuilder &builder) {
  using Sizes = SmallVector<int64_t>;
  Sizes window(op.getWindow()), strides(op.getStrides());
  auto taps = llvm::find_if(llvm::reverse(window),
                            [](int64_t size) { return size > 1; });
  if (taps == window.rend())
    return nullptr;
  int64_t axis = window.rend() - taps - 1;
  Sizes ownWindow(window.size(), 1), ownStrides = ownWindow;
  std::swap(ownWindow[axis], window[axis]);
  std::swap(ownStrides[axis], strides[axis]);
  int64_t others = llvm::product_of(window);
  if ((ownWindow[axis] + tapsPerPass) * llvm::product_of(strides) + others >=
      ownWindow[axis] * others)
    return nullptr;
  Value rows = builder.pool(op.getCombiner(), op.getInput(), ownWindow,
                            ownStrides, op.getDilations());
  return builder.pool(op.getCombiner(), rows, window, strides,
                      op.getDilations());
}

namespace {
struct SeparatePoolsPass
    : graph::impl::SeparatePoolsPassBase<SeparatePoolsPass> {
  void runOnOperation() override {
    if (failed(applyRules(getOperation(), separate)))
      signalPassFailure();
  }
};
} // namespace
