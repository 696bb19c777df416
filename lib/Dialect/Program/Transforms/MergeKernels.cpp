// Keeps one of each set of equal kernels.

#include "dlc/Dialect/Kernel/IR/Nests.h"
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
  function.getBody()->walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, op->getName(), op->hashProperties());
  });
  return hash;
}

static mlir::ArrayAttr takeMessages(kernel::FuncOp function) {
  SmallVector<Attribute> messages;
  for (kernel::CheckOp op : kernel::getChecks(function)) {
    messages.push_back(op.getMessageAttr());
    op.setMessage("");
  }
  return mlir::ArrayAttr::get(function.getContext(), messages);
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
  DenseMap<StringRef, mlir::ArrayAttr> messages;
  for (auto function :
       llvm::make_early_inc_range(getOperation().getOps<kernel::FuncOp>())) {
    messages[function.getSymName()] = takeMessages(function);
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
    if (mlir::ArrayAttr own = messages.lookup(launch.getKernel());
        own && !own.empty() && !launch.getMessages())
      launch.setMessagesAttr(own);
    launch.setKernel(twins.lookup_or(launch.getKernel(), launch.getKernel()));
  });
}
