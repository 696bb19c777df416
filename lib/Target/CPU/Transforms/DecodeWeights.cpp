// Arranges a matmul whose weights are decoded from codes.

#include "DecodingMatmul.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_DECODEWEIGHTSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;
using cpu::DecodingMatmul;
using program::Launch;

/// A row of a panel of bytes is one cache line.
static constexpr int64_t panelWidth = 64;
/// Up to this many rows, decoding for each is quicker than going through
/// scratch.
static constexpr int64_t fewRows = 2;
/// How many rows meet a panel each time that it is decoded.
static constexpr int64_t blockRows = 512;
/// A longer running sum would lose digits.
static constexpr int64_t maxRegisterTerms = 8 * maxRunningTerms;

/// Four steps of K at once, so that the place of each code in its byte is
/// known.
static void scheduleInRegisters(DecodingMatmul matmul) {
  auto &[nest, sum, lhs, weight, k, n] = static_cast<DecodingSum &>(matmul);
  int64_t width = cpu::getTarget(nest).getVectorBytes() / 4;
  int64_t steps = mod(k.extent, 4) == 0 ? 4 : 2;
  mlir::Builder b(nest);
  nest.setScheduleAttr(
      b.getAttr<cpu::LoopsAttr>(b.getDenseI64ArrayAttr({1, 4 * width}), width,
                                /*vector=*/1, /*tasks=*/2));
  sum.setScheduleAttr(
      b.getAttr<cpu::LoopsAttr>(b.getDenseI64ArrayAttr(steps), 1, 0, 0));
}

static void decodeByPanel(DecodingMatmul matmul) {
  auto &[nest, sum, lhs, weight, k, n] = static_cast<DecodingSum &>(matmul);
  auto [panels, indices] = matmul.cutIntoPanels(blockRows, panelWidth);
  Loop column = getLoops(nest).back();
  mlir::ImplicitLocOpBuilder b(nest.getLoc(), nest);
  Access decoded{ScratchOp::create(b, BufferType::get(sum.getType()),
                                   k.extent * panelWidth),
                 k.index() * panelWidth + getIndices(column).front()};
  b.setInsertionPointToStart(ForOp::create(b, {k, column}).getBody());
  StoreOp::create(b, matmul.emitWeight(b), decoded.buffer, decoded.offset);
  matmul.replaceByDot(decoded);
  substituteIndices(panels, indices);
}

static void arrange(Launch launch, cpu::BlockQuantizer &quantizer,
                    mlir::SymbolTable &symbols) {
  std::optional<DecodingMatmul> matmul = DecodingMatmul::match(launch);
  if (!matmul)
    return;
  mergeLoops(matmul->nest, ArrayRef<Loop>(getLoops(matmul->nest)).drop_back(),
             0);
  if (quantizer.rewrite(*matmul, symbols))
    return;
  bool suitsRegisters = provablyLessEqual(matmul->k.extent, maxRegisterTerms);
  for (LoadOp load : llvm::drop_begin(matmul->sum.getOps<LoadOp>()))
    suitsRegisters &= matmul->pack(load, panelWidth, symbols);
  // Packing may have put a conversion before the product.
  matmul = DecodingMatmul::match(launch);
  launch.dropUnusedArguments();

  Dim rows = matmul->nest.getExtents().front();
  if (suitsRegisters && provablyLessEqual(rows, fewRows))
    return scheduleInRegisters(*matmul);
  if (suitsRegisters && !provablyLessEqual(fewRows + 1, rows)) {
    Launch few = launch.clone(symbols);
    few.op.setCondition(fewRows + 1 - rows);
    launch.op.setCondition(rows - fewRows);
    scheduleInRegisters(*DecodingMatmul::match(few));
  }
  decodeByPanel(*matmul);
}

namespace {
struct DecodeWeightsPass : cpu::impl::DecodeWeightsPassBase<DecodeWeightsPass> {
  void runOnOperation() override {
    cpu::BlockQuantizer quantizer;
    auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
      arrange(launch, quantizer, symbols);
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
