// Attention for a few queries, as in decoding: threads divide the keys.

#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Dialect/Kernel/Transforms/Attention.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_SPLITATTENTIONPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;
namespace arith = mlir::arith;

/// They fill no more than one `mma`.
static constexpr int64_t fewQueries = 16;
/// A thread takes the keys of one part, and later all the parts.
static constexpr int64_t leastPartKeys = 16, maxParts = 64;

namespace {
class Splitter {
public:
  Splitter(Launch launch, const Contraction &contraction);
  void run(mlir::SymbolTable &symbols);

private:
  void buildScores(Launch launch);
  void buildParts(Launch launch);
  void buildResult(Launch launch);

  Access locateScore(Launch user, const Dim &key) {
    return {user.getArgument(scores), row * keys.extent + key};
  }
  /// A part's maximum, its sum of weights, and its weighted values.
  std::array<Access, 3> locatePart(Launch user);
  SmallVector<Loop> withRows(ArrayRef<Loop> loops) {
    return llvm::to_vector(llvm::concat<const Loop>(rows, loops));
  }

  Launch whole;
  AttendOp attend;
  ScalarBuilder b;
  /// The batch, the heads and the queries, and a number for each of all those.
  SmallVector<Loop> rows;
  Dim row;
  Loop keys, column, part;
  Dim partKeys;
  Value scores, statistics, totals;
};
} // namespace

Splitter::Splitter(Launch launch, const Contraction &contraction)
    : whole(launch), attend(cast<AttendOp>(*contraction.product)),
      b(launch.op, attend.getType()), rows(contraction.batch),
      keys(contraction.k.front()), column(contraction.n),
      partKeys(max(ceilDiv(keys.extent, maxParts), leastPartKeys)) {
  rows.append(contraction.m);
  row = linearize(getIndices(rows), getExtents(rows));
  part = {getFreshIndex(attend), ceilDiv(keys.extent, partKeys)};
}

void Splitter::run(mlir::SymbolTable &symbols) {
  Dim count = getTripCount(rows);
  scores = whole.allocate(attend.getType(), count * keys.extent);
  statistics = whole.allocate(attend.getType(), count * maxParts * 2);
  totals = whole.allocate(attend.getType(), count * maxParts * column.extent);
  for (auto [kind, build] : {std::pair("scores", &Splitter::buildScores),
                             {"attention", &Splitter::buildParts},
                             {"combine", &Splitter::buildResult}}) {
    Launch launch = whole.createHelper(symbols, kind);
    (this->*build)(launch);
    launch.dropUnusedArguments();
  }
  whole.erase(symbols);
}

std::array<Access, 3> Splitter::locatePart(Launch user) {
  Dim number = row * maxParts + part.index();
  return {{{user.getArgument(statistics), 2 * number},
           {user.getArgument(statistics), 2 * number + 1},
           {user.getArgument(totals),
            number * column.extent + getIndices(column).front()}}};
}

void Splitter::buildScores(Launch launch) {
  launch.enterLoops(b, withRows(keys));
  mlir::IRMapping copies = launch.mapArgumentsOf(whole);
  for (Operation &op : attend.getBody()->without_terminator())
    b.clone(op, copies);
  b.store(copies.lookup(attend.getScore()), locateScore(launch, keys.index()));
}

void Splitter::buildParts(Launch launch) {
  launch.enterLoops(b, withRows({part, column}));
  Dim first = part.index() * partKeys;
  Loop own{keys.id, min(keys.extent - first, partKeys)};
  Access score = locateScore(launch, first + own.index());
  Access value = getAccesses(attend).front();
  value = {launch.getArgument(whole.getBuffer(value.buffer)),
           substituteIndices(value.offset, {{keys.id, first + own.index()}})};

  Value peak = b.reduce(Combiner::Max, own, [&] { return b.load(score); });
  peak = b.max(peak, b.getLowest());
  auto weigh = [&] { return b.exp(b.sub(b.load(score), peak)); };
  Value sum = b.reduce(Combiner::Sum, own, weigh);
  Value total = b.reduce(Combiner::Sum, own, [&] {
    Value weight = roundWeight(b, attend, weigh());
    return b.mul(weight, b.load(value));
  });

  auto [maximumPlace, sumPlace, totalPlace] = locatePart(launch);
  b.store(total, totalPlace);
  // Only the first column writes what all have in common.
  Value isFirst = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                        b.evaluate(getIndices(column).front()),
                                        b.evaluate(0));
  b.createBlock(&IfOp::create(b, isFirst).getRegion());
  b.store(peak, maximumPlace);
  b.store(sum, sumPlace);
}

void Splitter::buildResult(Launch launch) {
  launch.enterLoops(b, withRows(column));
  auto [maximum, sum, total] = locatePart(launch);
  Value peak = b.reduce(Combiner::Max, part, [&] { return b.load(maximum); });
  auto addUp = [&](const Access &term) {
    return b.reduce(Combiner::Sum, part, [&] {
      Value weight = b.exp(b.sub(b.load(maximum), peak));
      return b.mul(weight, b.load(term));
    });
  };
  Value weights = addUp(sum), scale = b.div(b.constant(1), weights);
  emitResult(b, attend, addUp(total), scale, launch.mapArgumentsOf(whole));
}

namespace {
struct SplitAttentionPass
    : cuda::impl::SplitAttentionPassBase<SplitAttentionPass> {
  using Base::Base;

  void runOnOperation() override {
    int64_t enough = 2 * cuda::getTarget(getOperation()).getMultiprocessors();
    auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
      ForOp nest = launch.function.getNest();
      if (!nest.getContraction() || nest.getSchedule() ||
          nest.getOps<AttendOp>().empty())
        return;
      Contraction contraction = Contraction::get(nest);
      if (launch.versionOn(
              min(min(fewQueries + 1 - getTripCount(contraction.m),
                      enough - getTripCount(contraction.batch)),
                  contraction.k.front().extent - fewKeys.getValue()),
              symbols))
        Splitter(launch, contraction).run(symbols);
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
