// Chooses how many of a contraction's sums are kept in registers.

#include "RegisterTile.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

/// The cycles for one step of depth, on a core with two FMA units of latency 4
/// that loads two values a cycle, and a vector from its cache every other one.
static double getCycles(int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0)
    return 0;
  double loopOverhead = 0.1;
  return static_cast<double>(std::max<int64_t>(
             {rows * vectors, rows + vectors + 1, 4 * vectors, 8})) /
             2 +
         loopOverhead;
}

RegisterTile cpu::chooseRegisterTile(ForOp nest, DotOp dot,
                                     const Processor &processor, int64_t width,
                                     int64_t panel) {
  Loop row = getLoops(nest).end()[-2], column = getLoops(nest).back();
  // A dynamic size is taken to leave nothing over.
  constexpr int64_t divisible = 840;
  Dim rowExtent = atFirstIteration(row.extent);
  int64_t rows =
      std::max<int64_t>(rowExtent.asConstant().value_or(divisible), 1);
  int64_t vectors = llvm::divideCeil(
      column.extent.asConstant().value_or(divisible * width), width);

  // Unless rows are a fixed distance apart, each needs an address register.
  std::optional<Dim> stride = dot.getLhsOffset().getStride(row.id);
  int64_t maxRows = stride && stride->isConstant() ? 14 : 8;

  // A term needs some for itself.
  int64_t registers =
      processor.vectorRegisters -
      std::min<int64_t>(llvm::range_size(dot.getTerm().getOps()), 6);

  RegisterTile best{1, 1};
  double fewest = HUGE_VAL;
  for (int64_t v = std::min<int64_t>(vectors, rows <= 2 ? 8 : 4); v > 0; --v) {
    if (panel % (v * width) != 0)
      continue;
    int64_t fitting = (registers - v - 1) / v;
    for (int64_t r = std::min({fitting, maxRows, rows}); r > 0; --r) {
      int64_t wholeTiles = rows / r;
      int64_t wholePanels = vectors / v;
      auto getPanelCycles = [&](int64_t count) {
        return static_cast<double>(wholeTiles) * getCycles(r, count) +
               getCycles(rows % r, count);
      };
      double cycles = static_cast<double>(wholePanels) * getPanelCycles(v) +
                      getPanelCycles(vectors % v);
      // Among near equals, the widest reads the left operand least often.
      if (cycles < 0.99 * fewest) {
        fewest = cycles;
        best = {r, v};
      }
    }
  }
  return best;
}
