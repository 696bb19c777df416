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

std::optional<Convolution> Convolution::match(ForOp nest) {
  std::optional<Contraction> contraction = Contraction::match(nest);
  if (!contraction || !contraction->getDot() || !contraction->batch.empty() ||
      contraction->k.size() < 2)
    return std::nullopt;
  Convolution found{*contraction};
  SmallVector<Loop> others = found.m;
  llvm::erase_if(others, [](const Loop &loop) { return loop.extent == 1; });

  // A step of a tap moves as far through the input as a step of its pixel.
  for (const Loop &tap : llvm::reverse(found.getTaps())) {
    std::optional<Dim> stride = found.lhs.offset.getStride(tap.id);
    if (!stride || others.empty() ||
        stride != found.lhs.offset.getStride(others.back().id))
      return std::nullopt;
    found.pixels.insert(found.pixels.begin(), others.pop_back_val());
  }
  if (others.size() > 1)
    return std::nullopt;
  found.pixels.insert(found.pixels.begin(), others.empty()
                                                ? Loop{getFreshIndex(nest), 1}
                                                : others.front());
  return found;
}
