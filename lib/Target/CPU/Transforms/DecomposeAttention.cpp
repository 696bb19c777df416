// Turns `kernel.attend` into two matmuls and a softmax, in blocks of queries.

#include "dlc/Target/CPU/Passes.h"
#include "mlir/IR/IRMapping.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_DECOMPOSEATTENTIONPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;
using mlir::ImplicitLocOpBuilder;
namespace arith = mlir::arith;

/// Replaces a row of scores by the weights.
static void emitSoftmax(ImplicitLocOpBuilder &b, AttendOp attend,
                        const Access &score) {
  Type type = attend.getType();
  auto constant = [&](double value) -> Value {
    return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
  };
  auto reduce = [&](Combiner combiner, function_ref<Value(Value)> getTerm) {
    auto op = ReduceOp::create(b, type, combiner, getLoops(attend));
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(op.getBody());
    YieldOp::create(b, getTerm(LoadOp::create(b, score)));
    return op.getResult();
  };
  Value maximum = reduce(Combiner::Max, [](Value x) { return x; });
  Value sum = reduce(Combiner::Sum, [&](Value x) {
    x = mlir::math::ExpOp::create(b, arith::SubFOp::create(b, x, maximum));
    StoreOp::create(b, x, score.buffer, score.offset);
    return x;
  });
  Value scale = arith::DivFOp::create(b, constant(1), sum);

  b.setInsertionPointToStart(ForOp::create(b, getLoops(attend)).getBody());
  Value weight = arith::MulFOp::create(b, LoadOp::create(b, score), scale);
  if (std::optional<Type> half = attend.getRounded())
    weight = widenHalf(b, roundToHalf(b, weight, *half), *half, type);
  if (attend.getGuarded())
    weight = arith::SelectOp::create(
        b, arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, weight, weight),
        weight, constant(0));
  StoreOp::create(b, weight, score.buffer, score.offset);
}

/// With few queries, the heads that share their keys become more rows, or else
/// each would read the keys again.
static void mergeSharedHeads(ForOp nest, AttendOp attend) {
  constexpr int64_t fewRows = 8;
  SmallVector<Loop> rows = getLoops(nest);
  rows.pop_back();
  if (provablyLessEqual(rows.back().extent, fewRows) &&
      llvm::none_of(rows, [&](const Loop &loop) {
        return attend.getOffset().usesIndex(loop.id) ||
               attend.getDot().getRhsOffset().usesIndex(loop.id);
      }))
    mergeLoops(nest, rows, 0);
}

static void decompose(ForOp nest, AttendOp attend, int64_t blockRows) {
  mergeSharedHeads(nest, attend);
  SmallVector<Loop> heads = getLoops(nest);
  Loop column = heads.pop_back_val(), query = heads.pop_back_val(),
       key = getLoops(attend).front();
  unsigned fresh = getFreshIndex(nest);
  Loop batch{fresh, getTripCount(heads)};
  Loop block{fresh + 1, ceilDiv(query.extent, blockRows)};
  Dim start = getIndices(block).front() * blockRows;
  Loop row{fresh + 2, min(query.extent - start, blockRows, getRanges(block))};

  ImplicitLocOpBuilder b(nest.getLoc(), nest);
  auto blocks = ForOp::create(b, {batch, block});
  auto enter = [&](ArrayRef<Loop> loops) {
    b.setInsertionPointToEnd(blocks.getBody());
    b.setInsertionPointToStart(ForOp::create(b, loops).getBody());
  };
  b.setInsertionPointToStart(blocks.getBody());
  Access score{ScratchOp::create(b, BufferType::get(attend.getType()),
                                 atFirstIteration(row.extent) * key.extent),
               linearize(getIndices({row, key}), getExtents({row, key}))};

  enter({row, key});
  mlir::IRMapping copies;
  for (Operation &op : attend.getBody()->without_terminator())
    b.clone(op, copies);
  StoreOp::create(b, copies.lookup(attend.getScore()), score.buffer,
                  score.offset);
  enter(row);
  emitSoftmax(b, attend, score);

  nest->moveBefore(blocks.getBody(), blocks.getBody()->end());
  setLoops(nest, {row, column});
  b.setInsertionPoint(attend);
  attend->replaceAllUsesWith(DotOp::create(b, attend.getType(), score,
                                           getAccesses(attend).front(), key,
                                           attend.getPrecisionAttr()));
  attend.erase();
  IndexMap values = expressInOneLoop(heads, batch);
  values[query.id] = start + getIndices(row).front();
  substituteIndices(blocks, values);
}

namespace {
struct DecomposeAttentionPass
    : cpu::impl::DecomposeAttentionPassBase<DecomposeAttentionPass> {
  using Base::Base;
  void runOnOperation() override {
    ForOp nest = getOperation().getNest();
    if (auto all = nest.getOps<AttendOp>(); !all.empty())
      decompose(nest, *all.begin(), blockRows);
  }
};
} // namespace
