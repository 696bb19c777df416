// The operations on Dims that make atoms, and how each avoids making one.

#include "dlc/Support/Dim.h"

#include <numeric>

using namespace dlc;

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

/// The leading term; a constant counts as a term with no factors.
static Term getLeadingTerm(const Dim &dim) {
  return dim.isConstant() ? Term{dim.getConstantTerm(), {}}
                          : dim.getTerms().front();
}

/// Removes the operands of `divisor` from `term`, and returns those it had.
static Term takeCommonFactors(Term &term, const Term &divisor) {
  Term common{std::gcd(term.coefficient, divisor.coefficient), {}};
  term.coefficient /= common.coefficient;
  for (const auto &atom : divisor.factors) {
    const auto *found = llvm::find_if(
        term.factors, [&](const auto &other) { return *other == *atom; });
    if (found == term.factors.end())
      continue;
    term.factors.erase(found);
    common.factors.push_back(atom);
  }
  return common;
}

/// Long division of polynomials: `dividend = quotient * divisor + remainder`.
static std::pair<Dim, Dim> divide(const Dim &dividend, const Dim &divisor) {
  Term leading = getLeadingTerm(divisor);
  Dim quotient;
  Dim remainder = dividend;
  auto step = [&] {
    for (Term term : remainder.getTerms()) {
      if (Dim(takeCommonFactors(term, leading)) != Dim(leading))
        continue;
      quotient += Dim(term);
      remainder -= Dim(term) * divisor;
      return true;
    }
    return false;
  };
  while (step()) {
  }
  if (std::optional<int64_t> constant = divisor.asConstant()) {
    int64_t whole =
        llvm::divideFloorSigned(remainder.getConstantTerm(), *constant);
    quotient += whole;
    remainder -= divisor * whole;
  }
  return {quotient, remainder};
}

static bool isBelow(const Dim &dim, const Dim &limit,
                    const IndexRanges &ranges) {
  return dim == 0 || (provablyLessEqual(0, dim, ranges) &&
                      provablyLessEqual(dim + 1, limit, ranges));
}

/// Divides a dividend in which no term is a multiple of the divisor.
static Dim divideRemainder(const Dim &dividend, const Dim &divisor,
                           const IndexRanges &ranges) {
  if (isBelow(dividend, divisor, ranges))
    return 0;
  // Long division by a sum can go one too far.
  if (!divisor.isConstant() && isBelow(dividend + divisor, divisor, ranges))
    return -1;

  // (g * x + y) / (g * n) is x / n if 0 <= y < g.
  Term leading = getLeadingTerm(divisor);
  if (Dim(leading) == divisor) {
    for (Term term : dividend.getTerms()) {
      Dim common(takeCommonFactors(term, leading));
      if (common == 1)
        continue;
      auto [high, low] = divide(dividend, common);
      if (isBelow(low, common, ranges))
        return floorDiv(high, divide(divisor, common).first, ranges);
    }
  }

  // (x / m + c) / n is (x + c * m) / (m * n).
  int64_t shift = dividend.getConstantTerm();
  Dim unshifted = dividend - shift;
  if (const Atom *inner = unshifted.asAtom();
      inner && inner->kind == Atom::Kind::FloorDiv)
    return floorDiv(inner->operands[0] + inner->operands[1] * shift,
                    inner->operands[1] * divisor, ranges);

  return Dim(
      Atom{.kind = Atom::Kind::FloorDiv, .operands = {dividend, divisor}});
}

Dim dlc::floorDiv(const Dim &lhs, const Dim &rhs, const IndexRanges &ranges) {
  if (rhs == 1 || rhs == 0)
    return lhs;
  if (rhs.isConstant() && rhs.getConstantTerm() < 0)
    return floorDiv(-lhs, -rhs, ranges);
  auto [quotient, remainder] = divide(lhs, rhs);
  return quotient + divideRemainder(remainder, rhs, ranges);
}

Dim dlc::ceilDiv(const Dim &lhs, const Dim &rhs) {
  return floorDiv(lhs + rhs - 1, rhs);
}

Dim dlc::mod(const Dim &lhs, const Dim &rhs, const IndexRanges &ranges) {
  return lhs - rhs * floorDiv(lhs, rhs, ranges);
}

//===----------------------------------------------------------------------===//
// Choices
//===----------------------------------------------------------------------===//

/// Builds an associative, commutative choice among operands, without those
/// that another operand makes redundant.
static Dim choose(Atom::Kind kind, ArrayRef<Dim> operands,
                  function_ref<bool(const Dim &, const Dim &)> beats) {
  SmallVector<Dim, 2> kept;
  for (const Dim &operand : operands) {
    const Atom *atom = operand.asAtom();
    bool isNested = atom && atom->kind == kind;
    for (const Dim &next :
         isNested ? ArrayRef(atom->operands) : ArrayRef(operand)) {
      if (llvm::any_of(kept, [&](const Dim &dim) { return beats(dim, next); }))
        continue;
      llvm::erase_if(kept, [&](const Dim &dim) { return beats(next, dim); });
      kept.push_back(next);
    }
  }
  if (kept.size() == 1)
    return kept.front();
  llvm::sort(kept, DimLess());
  return Dim(Atom{.kind = kind, .operands = std::move(kept)});
}

Dim dlc::min(const Dim &lhs, const Dim &rhs, const IndexRanges &ranges) {
  return choose(Atom::Kind::Min, {lhs, rhs}, [&](const Dim &a, const Dim &b) {
    return provablyLessEqual(a, b, ranges);
  });
}

Dim dlc::max(const Dim &lhs, const Dim &rhs, const IndexRanges &ranges) {
  return choose(Atom::Kind::Max, {lhs, rhs}, [&](const Dim &a, const Dim &b) {
    return provablyLessEqual(b, a, ranges);
  });
}

/// Whether `clipped` is `min(size, c)` with c > 1, so 1 only where `size` is.
static bool isClipped(const Dim &clipped, const Dim &size) {
  const Atom *atom = clipped.asAtom();
  return atom && atom->kind == Atom::Kind::Min &&
         llvm::is_contained(atom->operands, size) &&
         llvm::all_of(atom->operands, [&](const Dim &operand) {
           return operand == size || provablyLessEqual(2, operand);
         });
}

Dim dlc::broadcast(const Dim &lhs, const Dim &rhs) {
  if (lhs.isConstant() != rhs.isConstant()) {
    const Dim &fixed = lhs.isConstant() ? lhs : rhs;
    if (fixed != 1)
      return fixed;
  }
  return choose(
      Atom::Kind::Broadcast, {lhs, rhs}, [](const Dim &a, const Dim &b) {
        return a == b || b == 1 || provablyDifferent(a, 1) || isClipped(b, a);
      });
}

//===----------------------------------------------------------------------===//
// Substitution
//===----------------------------------------------------------------------===//

Dim dlc::substitute(const Dim &dim,
                    function_ref<std::optional<Dim>(const Atom &)> replace,
                    const IndexRanges &ranges) {
  auto combine = [&](Atom::Kind kind, const Dim &lhs, const Dim &rhs) {
    switch (kind) {
    case Atom::Kind::FloorDiv:
      return floorDiv(lhs, rhs, ranges);
    case Atom::Kind::Min:
      return min(lhs, rhs, ranges);
    case Atom::Kind::Max:
      return max(lhs, rhs, ranges);
    default:
      return broadcast(lhs, rhs);
    }
  };
  auto rebuild = [&](const std::shared_ptr<const Atom> &atom) {
    if (atom->operands.empty()) {
      std::optional<Dim> value = replace(*atom);
      return value ? *value : Dim(Term{1, {atom}});
    }
    Dim result = substitute(atom->operands.front(), replace, ranges);
    for (const Dim &operand : llvm::drop_begin(atom->operands))
      result =
          combine(atom->kind, result, substitute(operand, replace, ranges));
    return atom->kind == Atom::Kind::Load ? loadWord(result) : result;
  };

  Dim sum = dim.getConstantTerm();
  std::vector<Term> terms;
  for (const Term &term : dim.getTerms()) {
    Dim next = 1;
    for (const auto &atom : term.factors)
      next *= rebuild(atom);
    next *= term.coefficient;
    sum += next.getConstantTerm();
    llvm::append_range(terms, next.getTerms());
  }
  return {sum.getConstantTerm(), std::move(terms)};
}

Dim dlc::substituteIndices(const Dim &dim, const IndexMap &values,
                           const IndexRanges &ranges) {
  return substitute(
      dim,
      [&](const Atom &atom) -> std::optional<Dim> {
        if (atom.kind == Atom::Kind::Index && values.contains(atom.id))
          return values.at(atom.id);
        return std::nullopt;
      },
      ranges);
}

Dim dlc::substituteSymbols(const Dim &dim,
                           const llvm::StringMap<int64_t> &values) {
  return substitute(dim, [&](const Atom &atom) -> std::optional<Dim> {
    if (atom.kind == Atom::Kind::Symbol && values.contains(atom.name))
      return values.at(atom.name);
    return std::nullopt;
  });
}

/// For each name, the most by which it is divided.
static void findDivisors(ArrayRef<Dim> formulas, int64_t divisor,
                         llvm::StringMap<int64_t> &divisors) {
  constexpr int64_t largest = 1 << 12;
  for (const Dim &formula : formulas) {
    for (const Term &term : formula.getTerms()) {
      for (const auto &atom : term.factors) {
        int64_t next = atom->kind == Atom::Kind::FloorDiv
                           ? atom->operands[1].asConstant().value_or(1)
                           : 1;
        // A divisor of a product is not one of each factor.
        next =
            term.factors.size() == 1 ? divisor * std::min(next, largest) : next;
        findDivisors(atom->operands, std::min(next, largest), divisors);
        if (atom->kind == Atom::Kind::Symbol)
          divisors[atom->name] = std::max(divisors[atom->name], next);
      }
    }
  }
}

int64_t dlc::estimate(const Dim &dim, ArrayRef<Dim> sizes) {
  // Large for a batch and small for a length, but of the right order for their
  // product, which is what most kernels see.
  constexpr int64_t typicalSize = 32;
  llvm::StringMap<int64_t> divisors;
  findDivisors(sizes, 1, divisors);
  return substitute(dim,
                    [&](const Atom &atom) {
                      return Dim(
                          typicalSize *
                          std::max<int64_t>(divisors.lookup(atom.name), 1));
                    })
      .getConstantTerm();
}
