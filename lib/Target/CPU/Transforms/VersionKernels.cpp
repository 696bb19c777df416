// Gives a kernel versions for a dynamic size that turns out to be very small.

#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Dialect/Kernel/Transforms/Passes.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_VERSIONKERNELSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;

/// A product of names, and what it may turn out to be.
using Case = std::pair<Dim, int64_t>;

/// 0 unless the extent is a product of names.
static size_t countNames(const Dim &extent) {
  ArrayRef<Term> terms = extent.getTerms();
  auto isName = [](const auto &atom) {
    return atom->kind == Atom::Kind::Symbol;
  };
  return terms.size() == 1 && extent.getConstantTerm() == 0 &&
                 terms[0].coefficient == 1 &&
                 llvm::all_of(terms[0].factors, isName)
             ? terms[0].factors.size()
             : 0;
}

/// The extent along which a short kernel loads, if it stores along another.
static std::optional<Dim> findTransposedExtent(ForOp nest) {
  constexpr size_t maxOperations = 16;
  SmallVector<Loop> loops = getLoops(nest);
  if (loops.size() < 2 || !nest.getOps<Nest>().empty() ||
      nest.getBody()->getOperations().size() > maxOperations)
    return std::nullopt;
  for (LoadOp load : nest.getOps<LoadOp>())
    for (const Loop &loop : ArrayRef(loops).drop_back())
      if (!load.getShift() && load.getOffset().getStride(loop.id) == 1 &&
          load.getOffset().usesIndex(loops.back().id))
        return loop.extent;
  return std::nullopt;
}

static SmallVector<Case> findCases(Launch launch) {
  constexpr int64_t maxChannels = 4, wideRow = 16;
  ForOp nest = launch.function.getNest();
  if (std::optional<Contraction> product = Contraction::match(nest)) {
    if (product->getDot() && !product->batch.empty() &&
        countNames(product->n.extent) && launch.isFixed(product->lhs.buffer))
      return {{product->n.extent, 1}};
    return {};
  }
  std::optional<Dim> loaded = findTransposedExtent(nest);
  if (!loaded)
    return {};
  SmallVector<Case> cases;
  Dim stored = nest.getExtents().back();
  for (auto [extent, other] : {std::pair(*loaded, stored), {stored, *loaded}}) {
    size_t names = countNames(extent);
    int64_t most = names == 1 && !other.isConstant() ? maxChannels
                   : names > 1 && !provablyLessEqual(other, wideRow - 1) ? 1
                                                                         : 0;
    for (int64_t size = 1; size <= most; ++size)
      cases.emplace_back(extent, size);
  }
  return cases;
}

static void specialize(FuncOp kernel, const Case &known) {
  llvm::StringMap<int64_t> values;
  known.first.forEachVariable(
      [&](const Atom &atom) { values[atom.name] = known.second; });
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](DimAttr dim) {
    return DimAttr::get(dim.getContext(),
                        substituteSymbols(dim.getValue(), values));
  });
  replacer.addReplacement([&](DimsAttr dims) {
    return DimsAttr::get(
        dims.getContext(),
        llvm::map_to_vector<4>(dims.getValue(), [&](const Dim &dim) {
          return substituteSymbols(dim, values);
        }));
  });
  replacer.recursivelyReplaceElementsIn(kernel);
  simplifyLoops(kernel.getNest());
}

static void addVersions(Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  if (nest.getSchedule() || nest.getOrdered() || nest.getContraction() ||
      !llvm::hasSingleElement(*launch.function.getBody()))
    return;
  for (const Case &known : findCases(launch)) {
    auto [extent, size] = known;
    Dim distance = max(extent - size, size - extent);
    Launch version = launch.clone(symbols);
    version.restrict(1 - distance);
    launch.restrict(distance);
    specialize(version.function, known);
  }
}

namespace {
struct VersionKernelsPass
    : cpu::impl::VersionKernelsPassBase<VersionKernelsPass> {
  void runOnOperation() override {
    if (failed(program::forEachLaunch(getOperation(), addVersions)))
      signalPassFailure();
  }
};
} // namespace
