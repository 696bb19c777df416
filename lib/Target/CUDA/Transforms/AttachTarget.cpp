// Describes the target in the module.

#include "dlc/Target/CUDA/Passes.h"
#include "dlc/Target/Common/Backend.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_ATTACHTARGETPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;

namespace {
struct AttachTargetPass : cuda::impl::AttachTargetPassBase<AttachTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    auto target = dlc::cuda::TargetAttr::lookup(gpu, getOperation().getLoc());
    if (failed(target))
      return signalPassFailure();
    getOperation()->setAttr(targetAttrName, *target);
  }
};
} // namespace
