// Fits a kernel that is scheduled for one processor to a lesser one.

#include "RegisterTile.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_RETARGETPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

static void narrowContraction(ForOp nest, const Processor &processor) {
  ScheduleAttr old = nest.getScheduleAttr();
  DotOp dot = *nest.getOps<DotOp>().begin();
  int64_t width =
      std::min(old.getWidth(),
               processor.vectorBytes / getByteWidth(dot.getType()));
  SmallVector<int64_t> tile(old.getTile().asArrayRef());
  RegisterTile registers =
      chooseRegisterTile(nest, dot, processor, width, tile.back());
  tile.pop_back_n(2);
  tile.append({registers.rows, registers.vectors * width});
  nest.setScheduleAttr(ScheduleAttr::get(
      nest.getContext(), {.tile = tile,
                          .width = width,
                          .vector = old.getVector(),
                          .tasks = old.getTasks(),
                          .rowBlock = static_cast<int64_t>(
                              llvm::alignTo(old.getRowBlock(), registers.rows)),
                          .depthBlock = old.getDepthBlock()}));
}

namespace {
struct RetargetPass
    : cpu::impl::RetargetPassBase<RetargetPass> {
  using Base::Base;

  void runOnOperation() override {
    auto processor = Processor::lookup(cpu, getOperation().getLoc());
    if (failed(processor))
      return signalPassFailure();
    getOperation().walk<mlir::WalkOrder::PreOrder>([&](Nest nest) {
      if (ScheduleAttr schedule = nest.getScheduleAttr();
          schedule && schedule.isContraction()) {
        narrowContraction(cast<ForOp>(*nest), *processor);
        return mlir::WalkResult::skip();
      }
      nest->removeAttr("schedule");
      return mlir::WalkResult::advance();
    });
  }
};
} // namespace
