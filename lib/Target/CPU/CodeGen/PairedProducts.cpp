// The register tile of a paired dot. Schedule/Pairing.h explains the method.

#include "ContractionEmitter.h"
#include "DotInstructions.h"
#include "dlc/Target/Common/DotStep.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
namespace arith = mlir::arith;

/// If a row of the tile must not be paired, none is.
Values ContractionEmitter::emitPairedProducts(const Strip &strip,
                                              const Dim &number,
                                              ArrayRef<Slot> rows,
                                              const Dim &kBlock, Values zeros) {
  using Place = TileEmitter::Place;
  mlir::ImplicitLocOpBuilder &builder = emitter.builder;
  Type type = zeros.front().getType();
  size_t columns = strip.columns.size();
  // The lhs is the same along a row, and the rhs along a column.
  Tile firstColumn = makeTile({strip.batch, strip.columns.take_front()}, rows);
  Tile firstRow = makeTile(strip, rows.front());
  Loop step = getLoops(dot).front(), third = getLoops(dot).back();
  Range k{0, step.extent};
  if (kBlocks != 1)
    k = {kBlock * schedule.getKc(),
         min((kBlock + 1) * schedule.getKc(), step.extent)};

  auto enter = [&](const Tile &tile, const Dim &position) {
    return TileEmitter::expand(
        TileEmitter::expand(tile, step, Slot{position, nullptr}, 1), third,
        Slot{0, nullptr}, 1);
  };
  auto locate = [&](const Access &access, const Tile &tile) {
    return llvm::map_to_vector(tile.instances, [&](const Instance &instance) {
      return emitter.locate(access, nullptr, tile, instance);
    });
  };
  auto load = [&](const Access &access, Place place, const Dim &which) {
    place.offset += which * *access.offset.getStride(third.id);
    return broadcastLike(builder,
                         extendOperand(builder, emitter.load(place, lanes),
                                       access.buffer, dot.getType()),
                         type);
  };
  // Calls `body` for each accumulator, with the operands of some of a step's
  // thirds.
  auto accumulate =
      [&](const Dim &position, ArrayRef<Dim> thirds, Values accumulators,
          function_ref<Value(ValueRange, ValueRange, Value)> body) {
        auto loadThirds = [&](const Access &access, const Place &place) {
          return llvm::map_to_vector(thirds, [&](const Dim &which) {
            return load(access, place, which);
          });
        };
        auto right = llvm::map_to_vector(
            locate(contraction.rhs, enter(firstRow, position)),
            [&](const Place &place) {
              return loadThirds(contraction.rhs, place);
            });
        Value *sum = accumulators.begin();
        for (const Place &place :
             locate(contraction.lhs, enter(firstColumn, position))) {
          auto left = loadThirds(contraction.lhs, place);
          for (ValueRange column : right) {
            *sum = body(left, column, *sum);
            ++sum;
          }
        }
        return accumulators;
      };

  auto emitPlainly = [&] {
    return formulas.forEach(
        k.begin, k.end, zeros, [&](const Dim &position, ValueRange outer) {
          return formulas.forEach(
              0, third.extent, outer, [&](const Dim &which, ValueRange inner) {
                return accumulate(position, which, inner,
                                  [&](ValueRange a, ValueRange b, Value sum) {
                                    return emitMultiplyAdd(builder, a[0], b[0],
                                                           sum);
                                  });
              });
        });
  };
  if (!getTarget(dot).pairsProducts())
    return emitPlainly();

  Values rowSums = emitter.loadAll(
      {dot.getPairSums()[0], *dot.getLhsSumOffset()}, nullptr, firstColumn);
  Value total = rowSums.front();
  for (Value sum : llvm::drop_begin(rowSums))
    total = emitter.add(total, sum);
  Dim mayPair = formulas.bindIndex(arith::ExtUIOp::create(
      builder, builder.getI64Type(),
      arith::CmpFOp::create(builder, arith::CmpFPredicate::ORD, total, total)));

  Values results = formulas.when(mayPair, zeros, [&] {
    Values start = formulas.when(1 - kBlock, zeros, [&] {
      Values columnSums = emitter.loadAll(
          {dot.getPairSums()[1], *dot.getRhsSumOffset()}, nullptr, firstRow);
      for (Value &sum : columnSums)
        sum = arith::NegFOp::create(builder, broadcastLike(builder, sum, type));
      Values sums;
      for (size_t i : llvm::seq(zeros.size()))
        sums.push_back(arith::SubFOp::create(
            builder, columnSums[i % columns],
            broadcastLike(builder, rowSums[i / columns], type)));
      return sums;
    });
    return formulas.forEach(
        k.begin, k.end, start, [&](const Dim &position, ValueRange carried) {
          Tile first = enter(firstRow, position);
          if (schedule.getPrefetch() && std::ssize(rows) == mr && mr > 2)
            emitPrefetch(strip, number, first, kBlock);
          else if (dot.getStreamed())
            emitter.prefetchAhead(locate(contraction.rhs, first).front(),
                                  3 * nr);
          return accumulate(position, {0, 1, 2}, carried,
                            [&](ValueRange a, ValueRange b, Value sum) {
                              return emitPairedStep(builder, a, b, sum);
                            });
        });
  });
  return formulas.when(1 - mayPair, results, emitPlainly);
}
