// Finds where Winograd's form would be less right than the direct one.

#include "Guards.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace dlc;
using namespace dlc::kernel;
namespace arith = mlir::arith;
namespace math = mlir::math;
using arith::CmpFPredicate;
using mlir::ImplicitLocOpBuilder;

/// A short fraction is a multiple of one over this.
static constexpr float denominator = 256;

static Value emitFloat(ImplicitLocOpBuilder &builder, float value) {
  return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
}

static Value emitReduction(ImplicitLocOpBuilder &builder, Combiner combiner,
                           ArrayRef<Loop> loops,
                           function_ref<Value()> emitTerm) {
  auto reduce =
      ReduceOp::create(builder, builder.getF32Type(), combiner, loops);
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(reduce.getBody());
  YieldOp::create(builder, emitTerm());
  return reduce;
}

bool cpu::winograd::hasDesignedFilter(ArrayRef<float> filters, int64_t channels,
                                      int64_t features) {
  std::vector<int64_t> designed(features);
  std::vector<bool> isUsed(features);
  int64_t count = channels * features;
  for (int64_t i : llvm::seq(count)) {
    auto taps =
        llvm::map_range(llvm::seq(std::ssize(filters) / count),
                        [&](int64_t tap) { return filters[tap * count + i]; });
    designed[i % features] += llvm::all_of(taps, [&](float tap) {
      return std::floor(tap * denominator) == tap * denominator ||
             std::abs(tap) == std::abs(filters[i]);
    });
    if (llvm::any_of(taps, [](float tap) { return tap != 0; }))
      isUsed[i % features] = true;
  }
  return llvm::any_of(llvm::seq(features), [&](int64_t feature) {
    return isUsed[feature] && 2 * designed[feature] >= channels;
  });
}

Value cpu::winograd::emitIsDesigned(
    ImplicitLocOpBuilder &builder, const Loop &channel,
    function_ref<SmallVector<Value>()> loadTaps) {
  auto compare = [&](CmpFPredicate predicate, Value lhs, Value rhs) {
    return arith::CmpFOp::create(builder, predicate, lhs, rhs);
  };
  Value designed = emitReduction(builder, Combiner::Sum, channel, [&] {
    SmallVector<Value> taps = loadTaps();
    Value first = math::AbsFOp::create(builder, taps.front()),
          count = emitFloat(builder, 1);
    for (Value tap : taps) {
      Value scaled =
          arith::MulFOp::create(builder, tap, emitFloat(builder, denominator));
      Value isShort = compare(CmpFPredicate::OEQ,
                              math::FloorOp::create(builder, scaled), scaled);
      Value isAlike = compare(CmpFPredicate::OEQ,
                              math::AbsFOp::create(builder, tap), first);
      Value isPlain = arith::OrIOp::create(builder, isShort, isAlike);
      count = arith::SelectOp::create(builder, isPlain, count,
                                      emitFloat(builder, 0));
    }
    return count;
  });
  Value magnitude = emitReduction(builder, Combiner::Sum, channel, [&] {
    Value sum = emitFloat(builder, 0);
    for (Value tap : loadTaps())
      sum = arith::AddFOp::create(builder, sum,
                                  math::AbsFOp::create(builder, tap));
    return sum;
  });
  Value half = emitFloat(
      builder, static_cast<float>(channel.extent.getConstantTerm()) / 2);
  Value isMostly = compare(CmpFPredicate::OGE, designed, half);
  return arith::AndIOp::create(
      builder, isMostly,
      compare(CmpFPredicate::OGT, magnitude, emitFloat(builder, 0)));
}

Value cpu::winograd::emitIsSpoilt(ImplicitLocOpBuilder &builder,
                                  const Access &outputs, ArrayRef<Loop> pixels,
                                  const Loop &feature) {
  // A pixel's magnitude is the L1 norm of its features.
  Shape room = getExtents(pixels);
  Access norms{
      ScratchOp::create(builder, outputs.buffer.getType(), product(room)),
      linearize(getIndices(pixels), room)};
  {
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(ForOp::create(builder, pixels).getBody());
    Value norm = emitReduction(builder, Combiner::Sum, feature, [&] {
      return math::AbsFOp::create(builder, LoadOp::create(builder, outputs));
    });
    StoreOp::create(builder, norm, norms.buffer, norms.offset);
  }
  auto loadNorm = [&]() -> Value { return LoadOp::create(builder, norms); };
  Value total = emitReduction(builder, Combiner::Sum, pixels, loadNorm);
  Value least = emitReduction(builder, Combiner::Min, pixels, loadNorm);

  // How far below the mean the least pixel may lie. With few features, one is
  // often small by chance.
  int64_t spread =
      std::max<int64_t>(256 / feature.extent.getConstantTerm(), 16);
  Value allowed = arith::MulFOp::create(
      builder, least,
      emitFloat(builder,
                static_cast<float>(spread * product(room).getConstantTerm())));
  // As a difference, infinity exceeds even infinity.
  Value excess = arith::SubFOp::create(builder, total, allowed);
  return arith::CmpFOp::create(builder, CmpFPredicate::UGT, excess,
                               emitFloat(builder, 0));
}
