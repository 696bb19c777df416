// Proves inequalities between Dims.
//
// To show that a polynomial is not negative, replace one atom at a time by a
// bound that can only make the polynomial smaller, until every term is plainly
// non-negative. This is Fourier-Motzkin elimination cut down to one inequality:
// quick and sound, but it never splits into cases, so it is not complete.
// Most claims that it is asked about are false, so it first tries some values.

#include "dlc/Support/Dim.h"
#include "llvm/Support/DJB.h"

#include <cmath>

using namespace dlc;

namespace {

/// A value for each name and index.
struct Sample {
  /// NaN if an index has no value here.
  double evaluate(const Dim &dim) const;
  double evaluate(const Atom &atom) const;

  const IndexRanges &ranges;
  double scale;
  bool takesLastIndex;
};

class Prover {
public:
  explicit Prover(const IndexRanges &ranges) : ranges(ranges) {}

  bool isNonNegative(const Dim &dim);

private:
  bool hasCounterexample(const Dim &dim) const;
  bool isPlainlyNonNegative(const Dim &dim);
  bool isNonNegative(const Atom &atom);
  bool eliminate(const Dim &dim, const Atom &atom);

  const IndexRanges &ranges;
  /// Bounds the search, which is exponential in the number of atoms.
  int steps = 256;
};

} // namespace

bool dlc::provablyLessEqual(const Dim &lhs, const Dim &rhs,
                            const IndexRanges &ranges) {
  int64_t unused = 0;
  if (lhs.isConstant() && rhs.isConstant())
    return lhs.getConstantTerm() <= rhs.getConstantTerm();
  if (llvm::SubOverflow(rhs.getConstantTerm(), lhs.getConstantTerm(), unused))
    return false;
  return Prover(ranges).isNonNegative(rhs - lhs);
}

bool dlc::provablyDifferent(const Dim &lhs, const Dim &rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return lhs != rhs;
  return provablyLessEqual(lhs - rhs, -1) || provablyLessEqual(1, lhs - rhs);
}

void dlc::forEachOverflowGuard(
    const Dim &size, function_ref<void(const Dim &, const Dim &)> visit) {
  // More elements than any memory holds.
  constexpr uint64_t limit = uint64_t{1} << 48;
  for (const Term &term : size.getTerms()) {
    // A power of two, so that sizes of like form have equal guards.
    Dim room = static_cast<int64_t>(
        limit /
        std::max<uint64_t>(
            llvm::PowerOf2Ceil(llvm::AbsoluteValue(term.coefficient)), 1));
    for (const auto &atom : term.factors) {
      Dim magnitude = max(Dim(*atom), -Dim(*atom));
      visit(magnitude, room);
      room = floorDiv(room, magnitude);
    }
  }
}

/// Whether two Dims like this can be multiplied without overflow.
static bool isModerate(const Dim &dim) {
  return llvm::isInt<31>(dim.getConstantTerm()) &&
         llvm::all_of(dim.getTerms(), [](const Term &term) {
           return llvm::isInt<31>(term.coefficient);
         });
}

double Sample::evaluate(const Dim &dim) const {
  auto sum = static_cast<double>(dim.getConstantTerm());
  for (const Term &term : dim.getTerms()) {
    auto value = static_cast<double>(term.coefficient);
    for (const auto &atom : term.factors)
      value *= evaluate(*atom);
    // Beyond this, doubles round.
    sum += std::abs(value) < 0x1p48 ? value : NAN;
  }
  return sum;
}

double Sample::evaluate(const Atom &atom) const {
  if (atom.kind == Atom::Kind::Symbol)
    return scale * (1 + llvm::djbHash(atom.name) % 3);
  if (atom.kind == Atom::Kind::Index) {
    auto range = ranges.find(atom.id);
    double count = range == ranges.end() ? 1e5 : evaluate(range->second);
    return count >= 1 ? (count - 1) * takesLastIndex : NAN;
  }
  double result = evaluate(atom.operands.front());
  for (const Dim &operand : llvm::drop_begin(atom.operands)) {
    double next = evaluate(operand);
    if (std::isunordered(result, next))
      return NAN;
    if (atom.kind == Atom::Kind::FloorDiv)
      result = next >= 1 ? std::floor(result / next) : NAN;
    else if (atom.kind == Atom::Kind::Broadcast)
      result = result == 1 ? next : result;
    else
      result = atom.kind == Atom::Kind::Min ? std::min(result, next)
                                            : std::max(result, next);
  }
  return result;
}

bool Prover::hasCounterexample(const Dim &dim) const {
  for (double scale : {1021, 0, 1, 37})
    for (bool takesLastIndex : {true, false})
      if (Sample{ranges, scale, takesLastIndex}.evaluate(dim) < 0)
        return true;
  return false;
}

bool Prover::isNonNegative(const Dim &dim) {
  if (dim.isConstant())
    return dim.getConstantTerm() >= 0;
  if (--steps < 0)
    return false;
  if (isPlainlyNonNegative(dim))
    return true;
  constexpr size_t maxTerms = 32;
  if (!isModerate(dim) || dim.getTerms().size() > maxTerms ||
      hasCounterexample(dim))
    return false;

  // Compound atoms go first, since indices and names may hide inside them.
  for (bool compound : {true, false})
    for (const Term &term : dim.getTerms())
      for (const auto &atom : term.factors)
        if (atom->operands.empty() != compound && eliminate(dim, *atom))
          return true;
  return false;
}

bool Prover::isPlainlyNonNegative(const Dim &dim) {
  return dim.getConstantTerm() >= 0 &&
         llvm::all_of(dim.getTerms(), [&](const Term &term) {
           return term.coefficient > 0 &&
                  llvm::all_of(term.factors, [&](const auto &atom) {
                    return isNonNegative(*atom);
                  });
         });
}

bool Prover::isNonNegative(const Atom &atom) {
  auto holds = [&](const Dim &operand) { return isNonNegative(operand); };
  switch (atom.kind) {
  case Atom::Kind::FloorDiv:
    return holds(atom.operands.front());
  case Atom::Kind::Min:
    return llvm::all_of(atom.operands, holds);
  case Atom::Kind::Max:
    return llvm::any_of(atom.operands, holds);
  default:
    return !atom.isSigned;
  }
}

bool Prover::eliminate(const Dim &dim, const Atom &atom) {
  bool isBoundedIndex =
      atom.kind == Atom::Kind::Index && ranges.contains(atom.id);
  if (atom.operands.empty() && !isBoundedIndex)
    return false;
  if (!llvm::all_of(atom.operands, isModerate))
    return false;

  // dim = slope * atom + rest
  Dim slope;
  Dim rest = dim.getConstantTerm();
  for (Term term : dim.getTerms()) {
    const auto *factor = llvm::find_if(
        term.factors, [&](const auto &other) { return *other == atom; });
    if (factor == term.factors.end()) {
      rest += Dim(std::move(term));
      continue;
    }
    term.factors.erase(factor);
    slope += Dim(std::move(term));
  }
  bool rises = isPlainlyNonNegative(slope);
  if (!rises && !isPlainlyNonNegative(-slope))
    return false;
  auto holdsAt = [&](const Dim &value) {
    return isNonNegative(slope * value + rest);
  };

  switch (atom.kind) {
  case Atom::Kind::Index:
    return !rises && holdsAt(ranges.at(atom.id) - 1);
  case Atom::Kind::FloorDiv: {
    // Scale by the divisor n. As dim is an integer, n * dim > -n is enough.
    const Dim &divisor = atom.operands[1];
    Dim scaled = atom.operands[0] - (rises ? divisor - 1 : 0);
    return isNonNegative(slope * scaled + rest * divisor + divisor - 1);
  }
  case Atom::Kind::Load:
    return false;
  case Atom::Kind::Min:
  case Atom::Kind::Max:
    if (rises == (atom.kind == Atom::Kind::Max))
      return llvm::any_of(atom.operands, holdsAt);
    [[fallthrough]];
  default:
    return llvm::all_of(atom.operands, holdsAt);
  }
}

int64_t dlc::getKnownDivisor(const Dim &formula) {
  int64_t divisor = std::abs(formula.getConstantTerm());
  for (const Term &term : formula.getTerms())
    divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}
