// Turns a scatter that overwrites into one whose order does not matter.

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_RANKUPDATESPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::graph;

/// One thread takes this many in about the time of the further launches.
static constexpr int64_t fewIndices = 256;

static void rankUpdates(ScatterOp op) {
  ArrayRef<Dim> positions = getShape(op.getIndices().front());
  if (op.getCombiner() || op.getInput().getDefiningOp<VariableOp>() ||
      provablyLessEqual(product(positions.drop_front(countBatchAxes(op))),
                        fewIndices))
    return;
  GraphBuilder b(op.getLoc(), op);
  int64_t axis = op.getAxis();
  ArrayRef<Dim> shape = getShape(op),
                indexed = shape.slice(axis, op.getIndices().size());
  Dim count = product(positions);

  // Updates are counted from 1, and 0 stands for none.
  Value ranks = b.reshape(b.apply(Fn::Add, b.iota(count), 1), positions);
  Value last = b.scatter(b.broadcastTo(b.scalar(b.getI64Type(), 0), indexed),
                         ranks, op.getIndices(), 0, Combiner::Max);

  Shape list(shape.take_front(axis));
  list.push_back(count);
  llvm::append_range(list, shape.drop_front(axis + indexed.size()));
  Shape none(list.size()), front = none;
  front[axis] = 1;
  Value updates = b.pad(b.reshape(op.getUpdates(), list),
                        b.scalar(getElementType(op), 0), front, none);
  Shape aligned(indexed);
  aligned.resize(shape.size() - axis, 1);
  Value isUntouched = b.reshape(b.apply(Fn::Eq, last, 0), aligned);
  op.replaceAllUsesWith(b.apply(
      Fn::Select, {isUntouched, op.getInput(), b.gather(updates, last, axis)}));
  op.erase();
}

namespace {
struct RankUpdatesPass : cuda::impl::RankUpdatesPassBase<RankUpdatesPass> {
  void runOnOperation() override {
    if (getStates(getOperation()).empty())
      llvm::for_each(llvm::to_vector(getOperation().getOps<ScatterOp>()),
                     rankUpdates);
  }
};
} // namespace
