// Gives convolutions of halves enough channels for wide copies.

#include "Schedule/Planning.h"
#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_PADCHANNELSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::graph;

static void padChannels(ConvOp conv) {
  constexpr int64_t unit = cuda::leastWideCopy / 2;
  std::optional<int64_t> channels =
      getShape(conv.getInput()).back().asConstant();
  if (!conv.getPrecision() || !isHalf(*conv.getPrecision()) ||
      conv.getGroups() != 1 || !channels || *channels % unit == 0)
    return;
  GraphBuilder builder(conv.getLoc(), conv);
  auto pad = [&](mlir::OpOperand &operand, int fromEnd) {
    Shape low(getShape(operand.get()).size()), high = low;
    high.end()[-fromEnd] = unit - *channels % unit;
    operand.set(builder.pad(operand.get(),
                            builder.scalar(getElementType(operand.get()), 0),
                            low, high));
  };
  pad(conv.getInputMutable(), 1);
  pad(conv.getFilterMutable(), 2);
}

namespace {
struct PadChannelsPass : cuda::impl::PadChannelsPassBase<PadChannelsPass> {
  void runOnOperation() override { getOperation().walk(padChannels); }
};
} // namespace
