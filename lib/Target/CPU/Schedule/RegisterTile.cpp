// Chooses how many of a contraction's accumulators are kept in registers.

#include "RegisterTile.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

/// The cycles for one step of K. The rhs comes from the L2 cache, which gives a
/// vector every other cycle. `share` of the products take an instruction.
static double estimateCycles(int64_t rows, int64_t vectors, TargetAttr target,
                             DotAttr instruction, double share = 1) {
  if (rows == 0 || vectors == 0)
    return 0;
  auto divide = [](int64_t count, int64_t perCycle) {
    return static_cast<double>(count) / static_cast<double>(perCycle);
  };
  constexpr double loopOverhead = 0.1;
  // Two rows then take the time of one.
  int64_t steps = instruction.getMatrix() ? llvm::alignTo(rows, 2) : rows;
  return std::max({share * divide(steps * vectors, instruction.getUnits()),
                   divide(rows + vectors + 1, target.getLoadsPerCycle()),
                   static_cast<double>(
                       std::max(2 * vectors, instruction.getLatency()))}) +
         loopOverhead;
}

/// `countRows` says how many fit in the registers beside some vectors, if any.
static RegisterTile
findFastest(const Contraction &contraction, int64_t width,
            function_ref<int64_t(int64_t)> countRows,
            function_ref<double(int64_t, int64_t)> getCycles) {
  // The tile must suit any value of a dynamic size, so that gets no edge tile.
  constexpr int64_t divisible = 840;
  Dim rowExtent = atFirstIteration(contraction.m.front().extent);
  int64_t rows =
      std::max<int64_t>(rowExtent.asConstant().value_or(divisible), 1);
  int64_t vectors = llvm::divideCeil(
      contraction.n.extent.asConstant().value_or(divisible * width), width);

  RegisterTile best{1, 1};
  double fewest = HUGE_VAL;
  for (int64_t v = std::min<int64_t>(vectors, rows <= 2 ? 8 : 4); v > 0; --v) {
    for (int64_t r = std::min(countRows(v), rows); r > 0; --r) {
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

RegisterTile cpu::chooseRegisterTile(const Contraction &contraction,
                                     TargetAttr target, int64_t width,
                                     int64_t panel) {
  DotOp dot = contraction.getDot();
  DotAttr instruction = target.findDot(dot);
  // Unless rows are a fixed distance apart, each needs an address register.
  std::optional<Dim> stride =
      dot.getLhsOffset().getStride(contraction.m.front().id);
  int64_t maxRows = stride && stride->isConstant() ? 14 : 8;

  // A term needs some for itself.
  int64_t registers =
      target.getVectorRegisters() -
      std::min<int64_t>(llvm::range_size(dot.getTerm().getOps()), 6);

  // With no register to spare, LLVM often spills accumulators. But few rows
  // gain more from a wide panel, and a plain batch is often just one.
  const Dim &rows = contraction.m.front().extent;
  bool isBatch = rows.asAtom() && rows.asAtom()->kind == Atom::Kind::Symbol;
  if (!dot.getGrouped() && !isBatch &&
      estimate(dot, atFirstIteration(rows)) > 4)
    --registers;

  // An operand in several parts needs two more to be taken apart.
  int64_t parts = instruction.getRegisters();
  // Before a separate add, a product waits in a register. An instruction of one
  // cycle is such an add.
  bool lacksFMA = target.getHost().triple.isX86() && !target.has("fma");
  int64_t products = parts == 1 && (instruction.getLatency() == 1 || lacksFMA);

  auto countRows = [&](int64_t v) {
    int64_t fitting =
        (registers - (v + 1) * parts - 2 * (parts - 1) - products) / v;
    return panel % (v * width) == 0 ? std::min(fitting, maxRows) : 0;
  };
  return findFastest(
      contraction, width, countRows, [&](int64_t rows, int64_t vectors) {
        return estimateCycles(rows, vectors, target, instruction);
      });
}

/// Three steps of K have their operands in registers, with two sums of those.
/// With more than two vectors, the L2 cache would not keep up.
RegisterTile cpu::choosePairedTile(const Contraction &contraction,
                                   TargetAttr target, int64_t width) {
  auto countRows = [&](int64_t v) {
    return v > 2 ? 0
                 : std::min<int64_t>(
                       (target.getVectorRegisters() - 3 * (v + 1) - 2) / v, 12);
  };
  return findFastest(contraction, width, countRows,
                     [&](int64_t rows, int64_t vectors) {
                       return estimateCycles(rows, vectors, target,
                                             target.getFMA(), /*share=*/2. / 3);
                     });
}
