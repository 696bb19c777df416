// Attention on tensor cores, with scores that never leave the registers.
//
// A block takes its queries through the keys a few at a time, and keeps for
// each query the largest score so far, and the accumulators of the weights and
// of the weighted values relative to that. A larger score scales both
// accumulators down. This is the online softmax of Milakov and Gimelshein, as
// FlashAttention uses it. Its weakness: keys that a causal mask hides are still
// computed.

#include "BlockTile.h"

#include <numbers>

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
namespace arith = mlir::arith;
using arith::AtomicRMWKind;
using arith::CmpFPredicate;
using enum WarpTile::Side;

namespace {
class AttentionEmitter {
public:
  AttentionEmitter(Thread &thread, ForOp nest, AttendOp attend);
  void emit();

private:
  /// What a lane carries from one block of keys to the next.
  struct State {
    Values runningMax, runningSum, accumulators;
  };

  Values computeScores(const Dim &stage, const Dim &firstKey);
  void turnIntoWeights(Values &scores, State &state);
  void scaleRow(State &state, int64_t row, Value factor);
  Value guard(Value weight);
  Value real(double value) {
    return thread.constant(thread.getF32Type(), value);
  }
  Value selectIf(CmpFPredicate predicate, Value lhs, Value rhs, Value then,
                 Value otherwise) {
    return arith::SelectOp::create(
        thread, arith::CmpFOp::create(thread, predicate, lhs, rhs), then,
        otherwise);
  }

  Thread &thread;
  AttendOp attend;
  BlockTile block;
  SharedTile::Axis head, key;
  SharedTile queries, keys, values;
  WarpTile scoreTile, resultTile;
};
} // namespace

void cuda::emitAttention(Thread &thread, ForOp nest, AttendOp attend) {
  AttentionEmitter(thread, nest, attend).emit();
}

static SharedTile::Axis getHead(AttendOp attend) {
  Loop loop = getLoops(attend.getDot()).front();
  return {loop, std::max<int64_t>(
                    llvm::PowerOf2Ceil(loop.extent.getConstantTerm()), 16)};
}

AttentionEmitter::AttentionEmitter(Thread &thread, ForOp nest, AttendOp attend)
    : thread(thread), attend(attend), block(thread, nest),
      head(getHead(attend)),
      key{getLoops(attend).front(), block.schedule.getK()},
      queries(thread, getAccesses(attend.getDot()).front(),
              *attend.getPrecision(), block.rows, head, 1, block.batch),
      keys(thread, getAccesses(attend.getDot()).back(), *attend.getPrecision(),
           key, head, 2, block.batch),
      values(thread, getAccesses(attend).front(), *attend.getPrecision(),
             block.columns, key, 2, block.batch),
      scoreTile(block.getWarpTile(key.tile, *attend.getPrecision(),
                                  attend.getType(), &queries, keys)),
      resultTile(block.getWarpTile(block.columns.tile, *attend.getPrecision(),
                                   attend.getType(), nullptr, values)) {}

void AttentionEmitter::emit() {
  auto fetch = [&](const Dim &step) {
    Dim stage = thread.bind(mod(step, 2), 2);
    thread.formulas.when(key.loop.extent - step * key.tile, [&] {
      keys.fetch(stage, step * key.tile, 0);
      values.fetch(stage, block.firstColumn, step * key.tile);
    });
    thread.commitCopies();
  };
  thread.awaitLastKernel();
  thread.startNextKernel();
  queries.fetch(0, block.firstRow, 0);
  fetch(0);

  int64_t rows = scoreTile.count(Rows);
  auto unpack = [&](ValueRange all) {
    return State{all.take_front(rows), all.slice(rows, rows),
                 all.drop_front(2 * rows)};
  };
  auto pack = [](const State &state) {
    return llvm::to_vector(llvm::concat<const Value>(
        state.runningMax, state.runningSum, state.accumulators));
  };
  State state{Values(rows, real(-HUGE_VAL)), Values(rows, real(0)),
              resultTile.makeZeros()};
  thread.hasRegisterPressure = true;
  state = unpack(thread.repeat(
      ceilDiv(key.loop.extent, key.tile), pack(state),
      [&](const Dim &step, ValueRange carried) {
        State next = unpack(carried);
        thread.awaitCopies(0);
        fetch(step + 1);
        Dim stage = thread.bind(mod(step, 2), 2);
        Values weights = computeScores(stage, step * key.tile);
        turnIntoWeights(weights, next);
        for (int64_t along = 0; along < key.tile;
             along += resultTile.getStep()) {
          Values left = resultTile.takeFromSums(weights, along);
          next.accumulators = resultTile.multiply(
              left, resultTile.load(Columns, values, stage, along),
              next.accumulators);
        }
        return pack(next);
      }));

  // Without a finite maximum a row's weights are all NaN, or if guarded all 0.
  for (int64_t row : llvm::seq(rows)) {
    Value total =
        thread.reduceInWarp(state.runningSum[row], 4, AtomicRMWKind::addf,
                            /*isConverged=*/true);
    Value scale = arith::DivFOp::create(thread, real(1), total);
    if (attend.getGuarded())
      scale = selectIf(CmpFPredicate::OGT, total, real(0), scale, real(0));
    scaleRow(state, row, thread.choose(key.loop.extent, scale, real(0)));
  }
  block.finish(resultTile, state.accumulators);
}

Values AttentionEmitter::computeScores(const Dim &stage, const Dim &firstKey) {
  Values scores = scoreTile.makeZeros();
  for (int64_t along = 0; along < head.loop.extent.getConstantTerm();
       along += scoreTile.getStep()) {
    Values left = scoreTile.load(Rows, queries, 0, along);
    scores = scoreTile.multiply(
        left, scoreTile.load(Columns, keys, stage, along), scores);
  }

  int64_t columns = scoreTile.count(Columns);
  auto keyIndices =
      llvm::map_to_vector(llvm::seq(columns), [&](int64_t column) {
        return block.clamp(key, firstKey, scoreTile.locate(Columns, column));
      });
  Instances instances;
  for (int64_t row : llvm::seq(scoreTile.count(Rows))) {
    Dim index =
        block.clamp(block.rows, block.firstRow, scoreTile.locate(Rows, row))
            .first;
    for (const auto &[keyIndex, isActive] : keyIndices) {
      Instance &instance = instances.emplace_back(
          Instance{block.batch,
                   {{attend.getDot(), scores[instances.size()]}},
                   isActive});
      instance.indices[block.rows.loop.id] = index;
      instance.indices[key.loop.id] = keyIndex;
    }
  }
  LoopEmitter(thread).emitBlock(*attend.getBody(), instances);
  for (auto [score, instance] : llvm::zip_equal(scores, instances))
    score =
        thread.choose(instance.isActive, instance.values.at(attend.getScore()),
                      real(-HUGE_VAL));
  return scores;
}

void AttentionEmitter::turnIntoWeights(Values &scores, State &state) {
  int64_t columns = scoreTile.count(Columns);
  for (int64_t row : llvm::seq(scoreTile.count(Rows))) {
    auto line = llvm::MutableArrayRef(scores).slice(row * columns, columns);
    Value maximum = state.runningMax[row];
    for (Value score : line)
      maximum = arith::MaximumFOp::create(thread, maximum, score);
    maximum = thread.reduceInWarp(maximum, 4, AtomicRMWKind::maximumf,
                                  /*isConverged=*/true);

    // While all is masked, a finite score may still come.
    Value origin = selectIf(CmpFPredicate::OEQ, maximum, real(-HUGE_VAL),
                            real(0), maximum);
    auto weigh = [&](Value score) {
      Value exponent = arith::SubFOp::create(thread, score, origin);
      exponent =
          arith::MulFOp::create(thread, exponent, real(std::numbers::log2e));
      return mlir::math::Exp2Op::create(thread, exponent).getResult();
    };
    Value shrink = weigh(std::exchange(state.runningMax[row], maximum));
    scaleRow(state, row, guard(shrink));
    Value &total = state.runningSum[row];
    total = arith::MulFOp::create(thread, total, shrink);
    for (Value &score : line) {
      score = weigh(score);
      total = arith::AddFOp::create(thread, total, score);
      score = guard(score);
    }
  }
}

void AttentionEmitter::scaleRow(State &state, int64_t row, Value factor) {
  int64_t columns = resultTile.count(Columns);
  for (Value &sum :
       llvm::MutableArrayRef(state.accumulators).slice(row * columns, columns))
    sum = arith::MulFOp::create(thread, sum, factor);
}

/// A weight is not negative, so this maximum only turns NaN into 0.
Value AttentionEmitter::guard(Value weight) {
  return attend.getGuarded() ? arith::MaxNumFOp::create(thread, weight, real(0))
                             : weight;
}
