// What the passes that schedule kernels for a GPU, and their lowering, agree
// on.

#include "Planning.h"

#include <numeric>

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

Type cuda::getTensorCoreType(DotOp dot) {
  Type lhs = getElementType(dot.getLhs());
  if (lhs.isSignlessInteger(8) && lhs == getElementType(dot.getRhs()) &&
      dot.getType().isInteger(32))
    return lhs;
  return dot.getPrecision().value_or(nullptr);
}

int64_t cuda::getRun(const Access &access, const Loop &loop) {
  constexpr unsigned unused = 1 << 20;
  for (int64_t run = vectorBytes / getElementBytes(access.buffer); run > 1;
       run /= 2) {
    Loop element{unused, run};
    Dim start =
        substituteIndices(access.offset,
                          {{loop.id, run * loop.index() + element.index()}},
                          getRanges(element)) -
        element.index();
    if (!start.usesIndex(unused) && getKnownDivisor(start) % run == 0)
      return run;
  }
  auto at = [&](int64_t step) {
    return atFirstIteration(
        substituteIndices(access.offset, {{loop.id, step}}));
  };
  return at(1) - at(0) == 1;
}

bool cuda::dividesByName(const Dim &offset) {
  return llvm::any_of(offset.getTerms(), [](const Term &term) {
    return llvm::any_of(term.factors, [](const auto &atom) {
      return atom->kind == Atom::Kind::FloorDiv &&
             !atom->operands[1].isConstant();
    });
  });
}

Dim cuda::countTiles(ArrayRef<Loop> loops, ArrayRef<int64_t> tile) {
  Dim count = 1;
  for (auto [loop, size] : llvm::zip_equal(loops, tile))
    count *= ceilDiv(loop.extent, size);
  return count;
}

SmallVector<int64_t> cuda::getTile(Nest nest) {
  LoopsAttr schedule = getLoopsSchedule(nest);
  return schedule ? llvm::to_vector(schedule.getTile().asArrayRef())
                  : SmallVector<int64_t>(nest.getIndices().size(), 1);
}

int64_t cuda::getTeamSize(Nest nest) {
  return getLoopsSchedule(nest) ? getLoopsSchedule(nest).getThreads() : 1;
}

std::optional<int64_t> cuda::getRequiredThreads(ForOp nest) {
  if (MatmulAttr schedule = getMatmulSchedule(nest))
    return schedule.getWarpsM() * schedule.getWarpsN() * warpThreads;
  int64_t teamSize = getTeamSize(nest);
  bool hasBarriers = false;
  nest.walk([&](Operation *op) {
    hasBarriers |=
        isa<SortOp>(op) || (teamSize > warpThreads && isa<ReduceOp, DotOp>(op));
  });
  return hasBarriers ? std::optional(teamSize) : std::nullopt;
}

Dim cuda::countBlocks(ForOp nest, int64_t threads) {
  MatmulAttr schedule = getMatmulSchedule(nest);
  if (!schedule) {
    Dim tiles =
        nest.getOrdered() ? 1 : countTiles(getLoops(nest), getTile(nest));
    return ceilDiv(tiles * getTeamSize(nest), threads);
  }
  Contraction contraction = Contraction::get(nest);
  return getTripCount(contraction.batch) *
         countTiles({contraction.m.front(), contraction.n},
                    {schedule.getM(), schedule.getN()});
}

//===----------------------------------------------------------------------===//
// Teams
//===----------------------------------------------------------------------===//

SmallVector<Nest> cuda::getDivisibleNests(ForOp nest) {
  SmallVector<Nest> nests;
  nest.walk([&](Nest inner) {
    bool isInnermost = inner->getRegion(0).getOps<Nest>().empty();
    if (inner != nest && isInnermost && !isOrdered(inner))
      nests.push_back(inner);
  });
  return nests;
}

bool cuda::needsTeams(ForOp nest) {
  if (!nest.getOps<ScratchOp>().empty())
    return !nest.getOps<SortOp>().empty();
  constexpr int64_t leastTeamWork = 16;
  auto isLongAndContiguous = [](Nest loops, const Access &access) {
    return !loops.getIndices().empty() &&
           !provablyLessEqual(loops.getExtents().back(), leastTeamWork - 1) &&
           getRun(access, getLoops(loops).back()) > 0;
  };
  bool isLong = false, innerIsContiguous = false, outerIsContiguous = false;
  for (Nest inner : getDivisibleNests(nest)) {
    isLong |=
        !provablyLessEqual(getTripCount(getLoops(inner)), leastTeamWork - 1);
    inner->walk([&](Operation *op) {
      for (const Access &access : getAccesses(op)) {
        // What neighbouring threads all read is one broadcast.
        if (!nest.getIndices().empty() &&
            !access.offset.usesIndex(nest.getIndices().back()))
          continue;
        innerIsContiguous |= isLongAndContiguous(inner, access);
        outerIsContiguous |= isLongAndContiguous(nest, access);
      }
    });
  }
  return isLong && (innerIsContiguous || !outerIsContiguous);
}
