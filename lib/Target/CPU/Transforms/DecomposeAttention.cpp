// Turns `kernel.attend` into matmuls and an online softmax.

#include "Attention.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_DECOMPOSEATTENTIONPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using program::Launch;

/// More queries fill enough of a vector.
static constexpr int64_t fewQueries = 4;

static void decompose(Launch launch, int64_t keyBlock,
                      mlir::SymbolTable &symbols) {
  kernel::ForOp nest = launch.function.getNest();
  if (nest.getOps<kernel::AttendOp>().empty())
    return;
  Dim queries = nest.getExtents().end()[-2];
  Launch few;
  if (provablyLessEqual(queries, fewQueries)) {
    few = std::exchange(launch, {});
  } else if (!provablyLessEqual(fewQueries + 1, queries)) {
    few = launch.clone(symbols);
    few.op.setCondition(fewQueries + 1 - queries);
    launch.op.setCondition(queries - fewQueries);
  }
  if (few.op)
    cpu::buildSplitAttention(cpu::Attention(few), keyBlock, fewQueries,
                             symbols);
  if (launch.op)
    cpu::buildFlashAttention(cpu::Attention(launch), keyBlock);
}

namespace {
struct DecomposeAttentionPass
    : cpu::impl::DecomposeAttentionPassBase<DecomposeAttentionPass> {
  using Base::Base;
  void runOnOperation() override {
    auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
      decompose(launch, keyBlock, symbols);
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
