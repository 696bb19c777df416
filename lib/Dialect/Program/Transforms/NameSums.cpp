// Lets the host compute the long sums of sizes that kernels use.

#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"

namespace dlc::program {
#define GEN_PASS_DEF_NAMESUMSPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;

static constexpr size_t maxTerms = 8;

namespace {
struct NameSumsPass : program::impl::NameSumsPassBase<NameSumsPass> {
  void runOnOperation() override;
  Dim shorten(const Dim &formula, LaunchOp launch);
  Dim name(const Dim &sum, LaunchOp launch);

  /// The sums and their names in each block, the latest last.
  DenseMap<mlir::Block *, SmallVector<std::pair<Dim, Dim>>> named;
  int64_t count = 0;
};
} // namespace

Dim NameSumsPass::name(const Dim &sum, LaunchOp launch) {
  auto &known = named[launch->getBlock()];
  Dim formula = sum;
  // A launch has few sums, and they follow from those of the one before.
  for (const auto &[earlier, name] : ArrayRef(known).take_back(4))
    if (Dim step = name + (sum - earlier);
        step.getTerms().size() < formula.getTerms().size())
      formula = step;
  if (formula.asAtom())
    return known.emplace_back(sum, formula).second;
  Dim name = Dim::symbol("dlc.sum" + std::to_string(count++),
                         /*isSigned=*/!provablyLessEqual(0, sum));
  mlir::OpBuilder builder(launch);
  LetOp::create(builder, launch.getLoc(), name, formula);
  return known.emplace_back(sum, name).second;
}

/// Names what is left of a stride, or of the start, without its common divisor.
Dim NameSumsPass::shorten(const Dim &formula, LaunchOp launch) {
  if (formula.getTerms().size() <= maxTerms)
    return formula;
  std::map<Dim, std::vector<Term>, DimLess> strides;
  for (Term term : formula.getTerms()) {
    Dim indices = 1;
    llvm::erase_if(term.factors, [&](const auto &atom) {
      if (atom->kind == Atom::Kind::Symbol)
        return false;
      bool isIndex = false;
      Dim(*atom).forEachVariable(
          [&](const Atom &each) { isIndex |= each.kind == Atom::Kind::Index; });
      indices *= isIndex ? Dim(*atom) : 1;
      return isIndex;
    });
    strides[indices].push_back(term);
  }
  Dim result = formula.getConstantTerm();
  for (auto &[indices, terms] : strides) {
    Dim stride(0, terms);
    int64_t divisor = getKnownDivisor(stride);
    if (terms.size() > maxTerms) {
      for (Term &term : terms)
        term.coefficient /= divisor;
      stride = name(Dim(0, terms), launch) * divisor;
    }
    result += indices * stride;
  }
  return result;
}

void NameSumsPass::runOnOperation() {
  named.clear();
  auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
    mlir::AttrTypeReplacer replacer;
    replacer.addReplacement([&](DimAttr dim) {
      return DimAttr::get(&getContext(), shorten(dim.getValue(), launch.op));
    });
    replacer.addReplacement([&](DimsAttr dims) {
      auto each = [&](const Dim &dim) { return shorten(dim, launch.op); };
      return DimsAttr::get(&getContext(),
                           llvm::map_to_vector<4>(dims.getValue(), each));
    });
    replacer.recursivelyReplaceElementsIn(launch.function);
  };
  if (failed(forEachLaunch(getOperation(), visit)))
    signalPassFailure();
}
