// Finds the batch, M, N and K of a contraction from the strides of its
// operands.

#include "dlc/Dialect/Kernel/Analysis/Contraction.h"

using namespace dlc;
using namespace dlc::kernel;

std::optional<Contraction> Contraction::match(ForOp nest) {
  auto inner = nest.getOps<Nest>();
  SmallVector<Loop> loops = getLoops(nest);
  if (loops.empty() || nest.getOrdered() || !llvm::hasSingleElement(inner) ||
      !isa<DotOp, AttendOp>(*inner.begin()))
    return std::nullopt;
  Contraction found{.nest = nest, .product = *inner.begin()};
  found.k = getLoops(found.product);
  found.n = loops.pop_back_val();
  found.lhs = getAccesses(found.product).front();
  found.rhs = getAccesses(found.product).back();
  Dim keys;
  if (auto attend = dyn_cast<AttendOp>(*found.product)) {
    found.lhs = getAccesses(attend.getDot()).front();
    keys = attend.getDot().getRhsOffset();
  } else if (found.lhs.offset.usesIndex(found.n.id)) {
    std::swap(found.lhs, found.rhs);
  }

  if (nest.getContraction()) {
    found.m = {loops.pop_back_val()};
    found.batch = loops;
    return found;
  }
  if (found.lhs.offset.usesIndex(found.n.id) ||
      (found.n.extent != 1 && !found.rhs.offset.usesIndex(found.n.id)))
    return std::nullopt;
  for (const Loop &loop : loops) {
    bool isBatch =
        found.rhs.offset.usesIndex(loop.id) || keys.usesIndex(loop.id);
    (isBatch ? found.batch : found.m).push_back(loop);
  }
  return found;
}

SmallVector<Operation *> Contraction::getEpilogue() const {
  SmallVector<Operation *> epilogue;
  for (Operation &op : *ForOp(nest).getBody())
    if (&op != product)
      epilogue.push_back(&op);
  return epilogue;
}

static Convolution::Axis matchAxis(const Loop &pixel, const Loop &tap,
                                   const Dim &offset) {
  Dim pixelStep = offset.getStride(pixel.id).value_or(0),
      tapStep = offset.getStride(tap.id).value_or(0);
  auto divide = [](const Dim &whole, const Dim &unit) -> int64_t {
    constexpr int64_t largest = 64;
    int64_t ratio = floorDiv(whole, unit).asConstant().value_or(0);
    return ratio > 0 && ratio <= largest && whole == unit * ratio ? ratio : 0;
  };
  if (int64_t stride = divide(pixelStep, tapStep))
    return {pixel, tap, stride, 1};
  if (int64_t dilation = divide(tapStep, pixelStep))
    return {pixel, tap, 1, dilation};
  return {pixel, tap};
}

std::optional<Convolution> Convolution::match(ForOp nest) {
  std::optional<Contraction> contraction = Contraction::match(nest);
  if (!contraction || !contraction->getDot() || contraction->batch.size() > 1 ||
      contraction->k.size() < 2)
    return std::nullopt;
  Convolution found{*contraction};
  ArrayRef<Loop> pixels = found.m, taps = ArrayRef(found.k).drop_back();
  while (pixels.size() > taps.size() + 1 && pixels.back().extent == 1)
    pixels = pixels.drop_back();
  if (pixels.size() != taps.size() + 1)
    return std::nullopt;
  found.image = pixels.front();
  found.group =
      found.batch.empty() ? Loop{getFreshIndex(nest), 1} : found.batch.front();
  for (auto [pixel, tap] : llvm::zip_equal(pixels.drop_front(), taps))
    found.axes.push_back(matchAxis(pixel, tap, found.lhs.offset));
  return found;
}
