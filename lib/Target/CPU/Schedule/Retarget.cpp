// Reschedules a kernel for a lesser processor, for multiversioning.

#include "RegisterTile.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_RETARGETPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

static void retarget(const Contraction &contraction, MatmulAttr old) {
  ForOp nest = contraction.nest;
  TargetAttr target = getTarget(nest);
  int64_t width = std::min(old.getWidth(),
                           target.getVectorBytes() /
                               getByteWidth(contraction.getAccumulatorType()));
  auto [mr, vectors] =
      chooseRegisterTile(contraction, target, width, old.getNr());
  nest.setScheduleAttr(MatmulAttr::get(nest.getContext(), mr, vectors * width,
                                       width, llvm::alignTo(old.getMc(), mr),
                                       old.getKc(), /*prefetch=*/false,
                                       old.getRowsFirst()));
}

namespace {
struct RetargetPass : cpu::impl::RetargetPassBase<RetargetPass> {
  void runOnOperation() override {
    getOperation().walk([](Nest nest) {
      if (MatmulAttr old = getMatmulSchedule(nest))
        retarget(Contraction::get(cast<ForOp>(*nest)), old);
      else
        nest->removeAttr("schedule");
    });
  }
};
} // namespace
