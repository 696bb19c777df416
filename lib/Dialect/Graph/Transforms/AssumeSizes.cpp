// Gives typical values to the dynamic sizes for which the default is far off.

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_ASSUMESIZESPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

namespace {
struct AssumeSizesPass : graph::impl::AssumeSizesPassBase<AssumeSizesPass> {
  void runOnOperation() override {
    auto assume = [&](const Dim &formula, int64_t size) {
      formula.forEachVariable([&](const Atom &name) {
        addTypicalSize(getOperation(), name.name, size);
      });
    };
    bool isTrained = false;
    getOperation().walk([&](VariableOp) { isTrained = true; });
    getOperation().walk([&](ConvOp conv) {
      ArrayRef<Dim> shape = getShape(conv.getInput());
      if (shape.size() != 4)
        return;
      if (!isTrained)
        assume(shape[0], 1);
      assume(shape[1] * shape[2], 256);
    });
    // With one value for both bounds, a slice would seem empty.
    getOperation().walk([&](SliceOp slice) {
      for (auto [start, size] : llvm::zip(slice.getStarts(), getShape(slice)))
        if (estimate(slice, size) == 0)
          start.forEachVariable([&](const Atom &name) {
            if (name.isSigned &&
                estimate(slice, substituteSymbols(size, {{name.name, 0}})) > 0)
              addTypicalSize(getOperation(), name.name, 0);
          });
    });
  }
};
} // namespace
