// Uses the fewest loops that keep every offset linear.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"

namespace dlc::kernel {
#define GEN_PASS_DEF_SIMPLIFYLOOPSPASS
#include "dlc/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace dlc::kernel

using namespace dlc;
using namespace dlc::kernel;

/// Puts `replacement` where `count` loops stood, from `position` on.
static void replaceLoops(Nest nest, size_t position, size_t count,
                         ArrayRef<Loop> replacement, const IndexMap &values) {
  SmallVector<Loop> loops = getLoops(nest);
  auto *start = loops.begin() + position;
  loops.insert(loops.erase(start, start + count), replacement.begin(),
               replacement.end());
  setLoops(nest, loops);
  substituteIndices(nest, values);
}

static bool dropUnitLoop(Nest nest) {
  for (auto [position, loop] : llvm::enumerate(getLoops(nest))) {
    if (loop.extent == 1) {
      replaceLoops(nest, position, 1, {}, {{loop.id, 0}});
      return true;
    }
  }
  return false;
}

/// A size that some formula divides the loop's index by, and that divides its
/// extent evenly.
static std::optional<Dim> findDivisor(Nest nest, const Loop &loop) {
  std::optional<Dim> found;
  forEachFormula(nest, [&](const Dim &formula) {
    for (const Term &term : formula.getTerms())
      for (const auto &atom : term.factors)
        if (atom->kind == Atom::Kind::FloorDiv &&
            atom->operands[0] == loop.index() &&
            atom->operands[1] != loop.extent &&
            mod(loop.extent, atom->operands[1]) == 0)
          found = atom->operands[1];
  });
  return found;
}

static bool splitLoop(Nest nest) {
  // A contraction pays for a division once a tile, and wants its loops long.
  if (auto loops = dyn_cast<ForOp>(*nest);
      loops && !loops.getOps<DotOp>().empty())
    return false;
  for (auto [position, loop] : llvm::enumerate(getLoops(nest))) {
    if (std::optional<Dim> divisor = findDivisor(nest, loop)) {
      Loop outer{loop.id, floorDiv(loop.extent, *divisor)};
      Loop inner{getFreshIndex(nest), *divisor};
      replaceLoops(nest, position, 1, {outer, inner},
                   {{loop.id, outer.index() * *divisor + inner.index()}});
      return true;
    }
  }
  return false;
}

static bool canMerge(Nest nest, const Loop &outer, const Loop &inner) {
  bool isEven = true;
  forEachFormula(nest, [&](const Dim &formula) {
    std::optional<Dim> stride = formula.getStride(inner.id);
    isEven &= stride && formula.getStride(outer.id) == *stride * inner.extent;
  });
  return isEven;
}

static bool mergeNeighbors(Nest nest) {
  SmallVector<Loop> loops = getLoops(nest);
  for (size_t position = 0; position + 1 < loops.size(); ++position) {
    const Loop &outer = loops[position];
    const Loop &inner = loops[position + 1];
    if (canMerge(nest, outer, inner)) {
      replaceLoops(nest, position, 2,
                   Loop{inner.id, outer.extent * inner.extent},
                   {{outer.id, 0}});
      return true;
    }
  }
  return false;
}

void kernel::simplifyLoops(Nest nest) {
  for (auto step : {dropUnitLoop, splitLoop, dropUnitLoop, mergeNeighbors})
    while (step(nest)) {
    }
}

namespace {
struct SimplifyLoopsPass
    : kernel::impl::SimplifyLoopsPassBase<SimplifyLoopsPass> {
  void runOnOperation() override {
    getOperation().walk([](Nest nest) {
      // Attention keeps its keys, and the columns that its scores do not use.
      auto loops = dyn_cast<ForOp>(*nest);
      auto dot = dyn_cast<DotOp>(*nest);
      if (nest.getScheduleAttr() || isa<AttendOp>(*nest) ||
          (dot && dot.getGrouped()) || isInContraction(nest) ||
          (loops && !loops.getOps<AttendOp>().empty()))
        return;
      simplifyLoops(nest);
    });
  }
};
} // namespace
