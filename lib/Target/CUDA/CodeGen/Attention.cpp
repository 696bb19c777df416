// Attention with scores that never leave the registers.
//
// A block takes its queries through the keys a few at a time, and keeps for
// each query the largest score so far, and the accumulators of the weights and
// of the weighted values relative to that. A larger score scales both
// accumulators down. This is the online softmax of Milakov and Gimelshein, as
// FlashAttention uses it. It stops after the last key that the mask shows to
// any of its queries.

#include "dlc/Dialect/Kernel/Transforms/Attention.h"
#include "BlockTile.h"

#include <numbers>

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
namespace arith = mlir::arith;
using arith::AtomicRMWKind;
using arith::CmpFPredicate;
using enum WarpTile::Side;

/// Exporters hide a key with the least float too. A mask below `hidden` leaves
/// no weight beside a score above `low`.
static constexpr double low = -1e30, hidden = 3 * low;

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
  State unpack(ValueRange all) const;
  static Values pack(const State &state);

  void fetch(const Dim &step);
  Values takeKeys(const Dim &first, const Dim &count, ValueRange carried);
  std::optional<Dim> countVisibleSteps();
  Dim hasLowRow(const State &state);
  Instances listScores(const Dim &firstKey);
  Values computeScores(const Dim &stage, const Dim &firstKey);
  void turnIntoWeights(Values &scores, State &state);
  void scaleRow(State &state, int64_t row, Value factor);
  Value guard(Value weight);
  Value real(double value) { return thread.constant(attend.getType(), value); }
  Value selectIf(CmpFPredicate predicate, Value lhs, Value rhs, Value then,
                 Value otherwise) {
    return arith::SelectOp::create(
        thread, arith::CmpFOp::create(thread, predicate, lhs, rhs), then,
        otherwise);
  }

  Thread &thread;
  AttendOp attend;
  Type precision;
  BlockTile block;
  SharedTile::Axis head, key;
  Dim steps;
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
    : thread(thread), attend(attend),
      precision(attend.getPrecision().value_or(nullptr)), block(thread, nest),
      head(getHead(attend)),
      key{getLoops(attend).front(), block.schedule.getK()},
      steps(ceilDiv(key.loop.extent, key.tile)),
      queries(thread, getAccesses(attend.getDot()).front(), precision,
              block.rows, head, 1, block.batch),
      keys(thread, getAccesses(attend.getDot()).back(), precision, key, head, 2,
           block.batch),
      values(thread, getAccesses(attend).front(), precision, block.columns, key,
             2, block.batch),
      scoreTile(block.getWarpTile(key.tile, precision, attend.getType(),
                                  queries, keys)),
      resultTile(block.getWarpTile(block.columns.tile, precision,
                                   attend.getType(), queries, values)) {}

AttentionEmitter::State AttentionEmitter::unpack(ValueRange all) const {
  int64_t rows = scoreTile.count(Rows);
  return {all.take_front(rows), all.slice(rows, rows),
          all.drop_front(2 * rows)};
}

Values AttentionEmitter::pack(const State &state) {
  return llvm::to_vector(llvm::concat<const Value>(
      state.runningMax, state.runningSum, state.accumulators));
}

void AttentionEmitter::emit() {
  thread.awaitLastKernel();
  thread.startNextKernel();
  queries.fetch(0, block.firstRow, 0);
  fetch(0);

  int64_t rows = scoreTile.count(Rows);
  Values carried = pack({Values(rows, real(-HUGE_VAL)), Values(rows, real(0)),
                         resultTile.makeZeros()});
  thread.hasRegisterPressure = true;
  if (std::optional<Dim> visible = countVisibleSteps()) {
    // The hidden keys get a second round only if they could matter after all.
    carried = thread.repeat(2, carried, [&](const Dim &round, ValueRange all) {
      Dim rest = (steps - *visible) * hasLowRow(unpack(all));
      return takeKeys(
          thread.bind(round * *visible, steps + 1),
          thread.bind((1 - round) * *visible + round * rest, steps + 1), all);
    });
  } else {
    carried = takeKeys(0, steps, carried);
  }
  State state = unpack(carried);

  // Without a finite maximum a row's weights are all NaN, or if guarded all 0.
  for (int64_t row : llvm::seq(rows)) {
    Value total = state.runningSum[row];
    Value scale = arith::DivFOp::create(thread, real(1), total);
    if (attend.getGuarded())
      scale = selectIf(CmpFPredicate::OGT, total, real(0), scale, real(0));
    scaleRow(state, row, thread.choose(key.loop.extent, scale, real(0)));
  }
  block.finish(resultTile, state.accumulators);
}

void AttentionEmitter::fetch(const Dim &step) {
  Dim stage = thread.bind(mod(step, 2), 2);
  thread.formulas.when(key.loop.extent - step * key.tile, [&] {
    keys.fetch(stage, step * key.tile, 0);
    values.fetch(stage, block.firstColumn, step * key.tile);
  });
  thread.commitCopies();
}

/// Takes `count` steps, of which the first is already being fetched.
Values AttentionEmitter::takeKeys(const Dim &first, const Dim &count,
                                  ValueRange carried) {
  return thread.repeat(count, carried, [&](const Dim &number, ValueRange all) {
    Dim step = first == 0 ? number : thread.bind(first + number, steps);
    State state = unpack(all);
    thread.awaitCopies(0);
    fetch(step + 1);
    Dim stage = thread.bind(mod(step, 2), 2);
    Values weights = computeScores(stage, step * key.tile);
    turnIntoWeights(weights, state);
    for (int64_t along = 0; along < key.tile; along += resultTile.getStep()) {
      Values left = scoreTile.takeFromSums(weights, along);
      // Of the weights as rounded, so that their errors largely cancel.
      state.runningSum = resultTile.sumRows(left, state.runningSum);
      state.accumulators = resultTile.multiply(
          left, resultTile.load(Columns, values, stage, along),
          state.accumulators);
    }
    return pack(state);
  });
}

/// Each thread looks at the mask from the end, until it finds one of its own
/// scores shown. Nothing if there is no mask, or too few keys to gain by it.
std::optional<Dim> AttentionEmitter::countVisibleSteps() {
  if (provablyLessEqual(steps, 2) || !attend.getOps<CheckOp>().empty())
    return std::nullopt;
  mlir::Block code;
  ScalarBuilder builder(attend, attend.getType());
  builder.setInsertionPointToStart(&code);
  Value mask = emitMask(builder, attend);
  if (!mask)
    return std::nullopt;

  auto lookAtLast = [&](ValueRange end) {
    Dim last = thread.formulas.bindIndex(end.front(), steps + 1) - 1;
    Instances instances = listScores(thread.bind(last, steps) * key.tile);
    LoopEmitter(thread).emitBlock(code, instances);
    Value largest = real(-HUGE_VAL);
    for (const Instance &instance : instances)
      largest =
          arith::MaximumFOp::create(thread, largest, instance.values.at(mask));
    Value next = selectIf(CmpFPredicate::OLE, largest, real(hidden),
                          thread.emit(last), end.front());
    Value goesOn = arith::AndIOp::create(
        thread,
        arith::CmpIOp::create(thread, arith::CmpIPredicate::ne, next,
                              end.front()),
        arith::CmpIOp::create(thread, arith::CmpIPredicate::sgt, next,
                              thread.emit(1)));
    return std::pair(Values{next}, Values{goesOn});
  };
  Value all = thread.emit(steps);
  Value own = thread.formulas
                  .when(steps - 1, all,
                        [&] { return thread.formulas.repeat(all, lookAtLast); })
                  .front();
  return thread.formulas.bindIndex(thread.reduceInTeam(own, thread.threads,
                                                       AtomicRMWKind::maxu,
                                                       /*repeats=*/false),
                                   steps + 1);
}

/// 1 if any row of the block has no score above `low` so far, and otherwise 0.
Dim AttentionEmitter::hasLowRow(const State &state) {
  Value found = thread.emit(0);
  for (Value maximum : state.runningMax)
    found =
        selectIf(CmpFPredicate::OLT, maximum, real(low), thread.emit(1), found);
  return thread.formulas.bindIndex(thread.reduceInTeam(found, thread.threads,
                                                       AtomicRMWKind::maxu,
                                                       /*repeats=*/true),
                                   2);
}

/// The lane's scores, in the order of its matrix.
Instances AttentionEmitter::listScores(const Dim &firstKey) {
  auto keyIndices = llvm::map_to_vector(
      llvm::seq(scoreTile.count(Columns)), [&](int64_t column) {
        return block.clamp(key, firstKey, scoreTile.locate(Columns, column));
      });
  Instances instances;
  for (int64_t row : llvm::seq(scoreTile.count(Rows))) {
    Dim index =
        block.clamp(block.rows, block.firstRow, scoreTile.locate(Rows, row))
            .first;
    for (const auto &[keyIndex, isActive] : keyIndices) {
      Instance &instance = instances.emplace_back();
      instance.isActive = isActive;
      instance.indices = block.batch;
      instance.indices[block.rows.loop.id] = index;
      instance.indices[key.loop.id] = keyIndex;
    }
  }
  return instances;
}

Values AttentionEmitter::computeScores(const Dim &stage, const Dim &firstKey) {
  Values scores = scoreTile.makeZeros();
  for (int64_t along = 0; along < head.loop.extent.getConstantTerm();
       along += scoreTile.getStep()) {
    Values left = scoreTile.load(Rows, queries, 0, along);
    scores = scoreTile.multiply(
        left, scoreTile.load(Columns, keys, stage, along), scores);
  }

  Instances instances = listScores(firstKey);
  for (auto [score, instance] : llvm::zip_equal(scores, instances))
    instance.values[attend.getDot()] = score;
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
      if (attend.getType().isF64())
        return mlir::math::ExpOp::create(thread, exponent).getResult();
      exponent =
          arith::MulFOp::create(thread, exponent, real(std::numbers::log2e));
      return mlir::math::Exp2Op::create(thread, exponent).getResult();
    };
    Value shrink = guard(weigh(std::exchange(state.runningMax[row], maximum)));
    scaleRow(state, row, shrink);
    state.runningSum[row] =
        arith::MulFOp::create(thread, state.runningSum[row], shrink);
    for (Value &score : line) {
      score = guard(weigh(score));
      if (attend.getRounded() != precision)
        score = roundWeight(thread, attend, score);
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
