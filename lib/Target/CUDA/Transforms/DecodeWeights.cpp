// Decodes quantised weights ahead of a matmul with many rows.

#include "dlc/Dialect/Kernel/Analysis/DecodingSum.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_DECODEWEIGHTSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;

/// Up to this many rows, decoding for each is less work than writing the
/// weights out and reading them again.
static constexpr int64_t fewRows = 8;

static void decodeAhead(Launch launch, mlir::SymbolTable &symbols) {
  std::optional<DecodingSum> matmul =
      DecodingSum::match(launch.function.getNest());
  if (!matmul ||
      !launch.versionOn(
          product(matmul->nest.getExtents().drop_back()) - fewRows, symbols))
    return;
  const Loop &k = matmul->k, &n = matmul->n;
  mlir::ImplicitLocOpBuilder b(launch.op.getLoc(), launch.op);
  Value weights = launch.allocate(matmul->sum.getType(), n.extent * k.extent);
  Dim offset = n.index() * k.extent + k.index();

  Launch decoder = launch.createHelper(symbols, "decode");
  decoder.enterLoops(b, {n, k});
  Value weight = matmul->emitWeight(b, decoder.mapArgumentsOf(launch));
  StoreOp::create(b, weight, decoder.getArgument(weights), offset);
  decoder.dropUnusedArguments();

  // tf32 keeps more of the lhs than the bytes that the model allows.
  std::optional<Type> precision = matmul->sum.getPrecision();
  if (precision == b.getI8Type())
    precision = b.getTF32Type();
  matmul->replaceByDot({launch.getArgument(weights), offset})
      .setPrecision(precision);
  launch.dropUnusedArguments();
}

namespace {
struct DecodeWeightsPass
    : cuda::impl::DecodeWeightsPassBase<DecodeWeightsPass> {
  void runOnOperation() override {
    if (failed(program::forEachLaunch(getOperation(), decodeAhead)))
      signalPassFailure();
  }
};
} // namespace
