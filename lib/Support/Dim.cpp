// The polynomial form of a Dim: construction, comparison, sums and products.

#include "dlc/Support/Dim.h"

#include <algorithm>

using namespace dlc;

using AtomRef = std::shared_ptr<const Atom>;

// Dims also stand for the elements of int64 tensors, which wrap.
static int64_t wrappingAdd(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) + rhs);
}

static int64_t wrappingMul(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) * rhs);
}

template <typename Range, typename Compare>
static std::strong_ordering compareRanges(const Range &lhs, const Range &rhs,
                                          Compare compare) {
  return std::lexicographical_compare_three_way(
      lhs.begin(), lhs.end(), rhs.begin(), rhs.end(), compare);
}

static std::strong_ordering compareAtoms(const AtomRef &lhs,
                                         const AtomRef &rhs) {
  return lhs->compare(*rhs);
}

/// Graded lexicographic order, highest degree first, as long division needs.
static std::strong_ordering compareFactors(const Term &lhs, const Term &rhs) {
  if (auto order = rhs.factors.size() <=> lhs.factors.size(); order != 0)
    return order;
  return compareRanges(lhs.factors, rhs.factors, compareAtoms);
}

std::strong_ordering Atom::compare(const Atom &rhs) const {
  if (this == &rhs)
    return std::strong_ordering::equal;
  if (auto order =
          std::tie(kind, id, name) <=> std::tie(rhs.kind, rhs.id, rhs.name);
      order != 0)
    return order;
  return compareRanges(operands, rhs.operands, std::mem_fn(&Dim::compare));
}

std::strong_ordering Dim::compare(const Dim &rhs) const {
  if (auto order = constant <=> rhs.constant; order != 0 || terms == rhs.terms)
    return order;
  return compareRanges(
      getTerms(), rhs.getTerms(), [](const Term &lhs, const Term &rhs) {
        auto order = compareFactors(lhs, rhs);
        return order != 0 ? order : lhs.coefficient <=> rhs.coefficient;
      });
}

llvm::hash_code dlc::hash_value(const Dim &dim) {
  llvm::hash_code hash = llvm::hash_value(dim.getConstantTerm());
  for (const Term &term : dim.getTerms())
    for (const AtomRef &atom : term.factors)
      hash = llvm::hash_combine(hash, term.coefficient, atom->kind, atom->id,
                                atom->name, ArrayRef(atom->operands));
  return hash;
}

Dim::Dim(int64_t constant, std::vector<Term> unsorted) : constant(constant) {
  auto isBefore = [](const Term &lhs, const Term &rhs) {
    return compareFactors(lhs, rhs) < 0;
  };
  // Moving terms is what costs, and most come in order.
  if (!llvm::is_sorted(unsorted, isBefore))
    llvm::sort(unsorted, isBefore);
  Term *last = nullptr;
  for (Term &term : unsorted) {
    if (!term.factors.empty() && (!last || isBefore(*last, term))) {
      last = &term;
      continue;
    }
    int64_t &sum = term.factors.empty() ? this->constant : last->coefficient;
    sum = wrappingAdd(sum, std::exchange(term.coefficient, 0));
  }
  llvm::erase_if(unsorted, [](const Term &term) { return !term.coefficient; });
  if (!unsorted.empty())
    terms = std::make_shared<const std::vector<Term>>(std::move(unsorted));
}

Dim::Dim(Term term) : Dim(0, {std::move(term)}) {}

Dim::Dim(Atom atom)
    : Dim(Term{1, {std::make_shared<const Atom>(std::move(atom))}}) {}

Dim Dim::symbol(StringRef name, bool isSigned) {
  return Dim(Atom{
      .kind = Atom::Kind::Symbol, .name = name.str(), .isSigned = isSigned});
}

Dim Dim::index(unsigned id) {
  return Dim(Atom{.kind = Atom::Kind::Index, .id = id});
}

ArrayRef<Term> Dim::getTerms() const {
  return terms ? ArrayRef(*terms) : ArrayRef<Term>();
}

const Atom *Dim::asAtom() const {
  if (constant != 0 || getTerms().size() != 1)
    return nullptr;
  const Term &term = terms->front();
  bool isBare = term.coefficient == 1 && term.factors.size() == 1;
  return isBare ? term.factors.front().get() : nullptr;
}

void Dim::forEachVariable(function_ref<void(const Atom &)> visit) const {
  for (const Term &term : getTerms()) {
    for (const AtomRef &atom : term.factors) {
      if (atom->operands.empty())
        visit(*atom);
      for (const Dim &operand : atom->operands)
        operand.forEachVariable(visit);
    }
  }
}

bool Dim::usesIndex(unsigned id) const {
  bool found = false;
  forEachVariable([&](const Atom &atom) {
    found |= atom.kind == Atom::Kind::Index && atom.id == id;
  });
  return found;
}

bool Dim::readsMemory() const {
  return llvm::any_of(getTerms(), [](const Term &term) {
    return llvm::any_of(term.factors, [](const AtomRef &atom) {
      return atom->kind == Atom::Kind::Load ||
             llvm::any_of(atom->operands, std::mem_fn(&Dim::readsMemory));
    });
  });
}

std::optional<Dim> Dim::getStride(unsigned id) const {
  auto isIndex = [&](const AtomRef &atom) {
    return atom->kind == Atom::Kind::Index && atom->id == id;
  };
  auto hidesIndex = [&](const AtomRef &atom) {
    return llvm::any_of(atom->operands, [&](const Dim &operand) {
      return operand.usesIndex(id);
    });
  };
  Dim stride;
  for (const Term &term : getTerms()) {
    auto power = llvm::count_if(term.factors, isIndex);
    if (power > 1 || llvm::any_of(term.factors, hidesIndex))
      return std::nullopt;
    if (power == 1) {
      Term others = term;
      llvm::erase_if(others.factors, isIndex);
      stride += Dim(std::move(others));
    }
  }
  return stride;
}

namespace dlc {

Dim operator+(const Dim &lhs, const Dim &rhs) {
  int64_t constant = wrappingAdd(lhs.constant, rhs.constant);
  if (lhs.isConstant() || rhs.isConstant()) {
    Dim sum = lhs.isConstant() ? rhs : lhs;
    sum.constant = constant;
    return sum;
  }
  std::vector<Term> terms;
  terms.reserve(lhs.terms->size() + rhs.terms->size());
  std::ranges::merge(
      *lhs.terms, *rhs.terms, std::back_inserter(terms),
      [](const Term &a, const Term &b) { return compareFactors(a, b) < 0; });
  return {constant, std::move(terms)};
}

Dim operator*(const Dim &lhs, const Dim &rhs) {
  if (lhs == 1 || rhs == 0)
    return rhs;
  if (rhs == 1 || lhs == 0)
    return lhs;
  std::vector<Term> terms;
  terms.reserve((lhs.getTerms().size() + 1) * (rhs.getTerms().size() + 1) - 1);
  for (const Term &right : lhs.constant ? rhs.getTerms() : ArrayRef<Term>())
    terms.push_back(
        {wrappingMul(lhs.constant, right.coefficient), right.factors});
  for (const Term &left : lhs.getTerms()) {
    if (rhs.constant)
      terms.push_back(
          {wrappingMul(left.coefficient, rhs.constant), left.factors});
    for (const Term &right : rhs.getTerms()) {
      Term &term = terms.emplace_back(
          Term{wrappingMul(left.coefficient, right.coefficient), {}});
      std::ranges::merge(left.factors, right.factors,
                         std::back_inserter(term.factors),
                         [](const AtomRef &lhs, const AtomRef &rhs) {
                           return compareAtoms(lhs, rhs) < 0;
                         });
    }
  }
  return {wrappingMul(lhs.constant, rhs.constant), std::move(terms)};
}

} // namespace dlc

Dim dlc::product(ArrayRef<Dim> dims) {
  Dim result = 1;
  for (const Dim &dim : dims)
    result *= dim;
  return result;
}

std::optional<SmallVector<int64_t>> dlc::asConstants(ArrayRef<Dim> dims) {
  if (!llvm::all_of(dims, std::mem_fn(&Dim::isConstant)))
    return std::nullopt;
  return llvm::map_to_vector(dims, std::mem_fn(&Dim::getConstantTerm));
}
