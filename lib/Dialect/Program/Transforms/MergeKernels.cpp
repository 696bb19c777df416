// Keeps one of each set of equal kernels.

#include "dlc/Dialect/Program/Transforms/Passes.h"

#include <unordered_map>

namespace dlc::program {
#define GEN_PASS_DEF_MERGEKERNELSPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;
using mlir::OperationEquivalence;

static size_t hashBody(kernel::FuncOp function) {
  llvm::hash_code hash(0);
  function.getNest().walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, op->getName(), op->hashProperties());
  });
  return hash;
}

namespace {
struct MergeKernelsPass
    : program::impl::MergeKernelsPassBase<MergeKernelsPass> {
  void runOnOperation() override;
};
} // namespace

void MergeKernelsPass::runOnOperation() {
  std::unordered_map<size_t, SmallVector<kernel::FuncOp, 1>> kept;
  DenseMap<StringRef, StringRef> twins;
  for (auto function :
       llvm::make_early_inc_range(getOperation().getOps<kernel::FuncOp>())) {
    auto &candidates = kept[hashBody(function)];
    auto *twin = llvm::find_if(candidates, [&](kernel::FuncOp other) {
      return OperationEquivalence::isRegionEquivalentTo(
          &function.getRegion(), &other.getRegion(),
          OperationEquivalence::IgnoreLocations);
    });
    if (twin == candidates.end()) {
      candidates.push_back(function);
      continue;
    }
    twins[function.getSymName()] = twin->getSymName();
    function.erase();
  }
  getOperation().walk([&](LaunchOp launch) {
    launch.setKernel(twins.lookup_or(launch.getKernel(), launch.getKernel()));
  });
}
