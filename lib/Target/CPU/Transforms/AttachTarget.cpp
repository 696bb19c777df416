// Describes the target in the module.

#include "dlc/Target/CPU/Passes.h"
#include "dlc/Target/Common/Backend.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_ATTACHTARGETPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;

namespace {
struct AttachTargetPass : cpu::impl::AttachTargetPassBase<AttachTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    auto target = dlc::cpu::TargetAttr::lookup(cpu, getOperation().getLoc());
    if (failed(target))
      return signalPassFailure();
    getOperation()->setAttr(targetAttrName, *target);
  }
};
} // namespace
