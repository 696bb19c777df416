// Lets one vector hold the features of several small groups.

#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_MERGEGROUPSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;

static void mergeGroups(ForOp nest) {
  std::optional<Contraction> product = Contraction::match(nest);
  if (!product || nest.getContraction() || nest.getSchedule() ||
      product->batch.empty() || !product->getDot())
    return;
  const Loop &group = product->batch.back(), &feature = product->n;
  int64_t lanes = cpu::getTarget(nest).getVectorBytes() / 4;
  std::optional<int64_t> features = feature.extent.asConstant();
  std::optional<Dim> channels = product->lhs.offset.getStride(group.id);
  if (!getElementType(product->lhs.buffer).isF32() ||
      !getElementType(product->rhs.buffer).isF32() ||
      !(features > 1 && features < lanes) || lanes % *features != 0 ||
      !channels ||
      !(channels->asConstant() > 0 && channels->asConstant() <= features) ||
      product->rhs.offset.getStride(feature.id) != 1 ||
      product->rhs.offset.getStride(group.id) != feature.extent ||
      getLoops(nest).end()[-2].id != group.id)
    return;
  mergeLoops(nest, {group, feature}, nest.getIndices().size() - 2);
  // Then the whole window is unrolled, and all channels share one shuffle.
  if (SmallVector<Loop> k = product->k; !k.empty()) {
    std::rotate(k.begin(), k.end() - 1, k.end());
    setLoops(product->product, k);
  }
}

namespace {
struct MergeGroupsPass : cpu::impl::MergeGroupsPassBase<MergeGroupsPass> {
  void runOnOperation() override { getOperation().walk(mergeGroups); }
};
} // namespace
