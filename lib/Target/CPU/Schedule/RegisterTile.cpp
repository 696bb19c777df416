// Chooses how many of a contraction's accumulators are kept in registers.

#include "RegisterTile.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

/// The cycles for one step of K. The rhs comes from the L2 cache, which gives a
/// vector every other cycle.
static double estimateCycles(int64_t rows, int64_t vectors, TargetAttr target,
                             DotAttr instruction) {
  if (rows == 0 || vectors == 0)
    return 0;
  auto divide = [](int64_t count, int64_t perCycle) {
    return static_cast<double>(count) / static_cast<double>(perCycle);
  };
  constexpr double loopOverhead = 0.1;
  // Two rows then take the time of one.
  int64_t steps = instruction.getMatrix() ? llvm::alignTo(rows, 2) : rows;
  return std::max({divide(steps * vectors, instruction.getUnits()),
                   divide(rows + vectors + 1, target.getLoadsPerCycle()),
                   static_cast<double>(
                       std::max(2 * vectors, instruction.getLatency()))}) +
         loopOverhead;
}

RegisterTile cpu::chooseRegisterTile(const Contraction &contraction,
                                     TargetAttr target, int64_t width,
                                     int64_t panel) {
  const Loop &m = contraction.m.front(), &n = contraction.n;
  DotOp dot = contraction.getDot();
  DotAttr instruction = target.findDot(dot);
  auto getCycles = [&](int64_t rows, int64_t vectors) {
    return estimateCycles(rows, vectors, target, instruction);
  };
  // The tile must suit any value of a dynamic size, so that gets no edge tile.
  constexpr int64_t divisible = 840;
  Dim rowExtent = atFirstIteration(m.extent);
  int64_t rows =
      std::max<int64_t>(rowExtent.asConstant().value_or(divisible), 1);
  int64_t vectors = llvm::divideCeil(
      n.extent.asConstant().value_or(divisible * width), width);

  // Unless rows are a fixed distance apart, each needs an address register.
  std::optional<Dim> stride = dot.getLhsOffset().getStride(m.id);
  int64_t maxRows = stride && stride->isConstant() ? 14 : 8;

  // A term needs some for itself.
  int64_t registers =
      target.getVectorRegisters() -
      std::min<int64_t>(llvm::range_size(dot.getTerm().getOps()), 6);

  // An operand in several parts needs two more to be taken apart.
  int64_t parts = instruction.getRegisters();
  // An instruction of one cycle is an add, whose product waits in a register.
  int64_t products = parts == 1 && instruction.getLatency() == 1;

  RegisterTile best{1, 1};
  double fewest = HUGE_VAL;
  for (int64_t v = std::min<int64_t>(vectors, rows <= 2 ? 8 : 4); v > 0; --v) {
    if (panel % (v * width) != 0)
      continue;
    int64_t fitting =
        (registers - (v + 1) * parts - 2 * (parts - 1) - products) / v;
    for (int64_t r = std::min({fitting, maxRows, rows}); r > 0; --r) {
      int64_t wholeTiles = rows / r;
      int64_t wholePanels = vectors / v;
      auto getPanelCycles = [&](int64_t count) {
        return static_cast<double>(wholeTiles) * getCycles(r, count) +
               getCycles(rows % r, count);
      };
      double cycles = static_cast<double>(wholePanels) * getPanelCycles(v) +
                      getPanelCycles(vectors % v);
      // Among near equals, the widest reads the lhs least often.
      if (cycles < 0.99 * fewest) {
        fewest = cycles;
        best = {r, v};
      }
    }
  }
  return best;
}
