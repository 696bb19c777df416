// Symbolic integers: the sizes of tensors, and the offsets into them.
//
// A Dim is a polynomial with integer coefficients over *atoms*. An atom is a
// named size (`batch`), a loop index (`d0`), or something that a polynomial
// cannot say: a floor division, a minimum, a maximum, a broadcast or a load.
// Terms are kept sorted and merged, so Dims that are equal as polynomials
// compare equal. The converse does not hold: Dims that differ may still have
// the same value.
//
// There is no remainder atom; `x mod n` is `x - n * (x / n)`. That is what lets
// views vanish. Reading element d0 of a flattened [12, 32] tensor means reading
// [d0 / 32, d0 mod 32], whose offset is
//
//     32 * (d0 / 32) + d0 - 32 * (d0 / 32)  =  d0
//
// by cancellation alone. The other direction needs to know how far the indices
// run: (32 * d0 + d1) / 32 is d0 only because d1 < 32. Functions that can use
// such knowledge take IndexRanges.
//
// Indices are never negative, and nor are names, unless they are marked signed
// (`?start`). Dividing by a size that turns out to be zero divides by one
// instead: the tensor is then empty, and the result unused.

#ifndef DLC_SUPPORT_DIM_H
#define DLC_SUPPORT_DIM_H

#include "dlc/Support/LLVM.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/StringMap.h"

#include <compare>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace mlir {
class AsmParser;
class Diagnostic;
} // namespace mlir

namespace dlc {

struct Atom;
struct Term;

class Dim {
public:
  Dim(int64_t value = 0) : constant(value) {}
  explicit Dim(Atom atom);
  explicit Dim(Term term);
  Dim(int64_t constant, std::vector<Term> unsorted);

  static Dim symbol(StringRef name, bool isSigned = false);
  static Dim index(unsigned id);

  bool isConstant() const { return !terms; }
  std::optional<int64_t> asConstant() const {
    return terms ? std::nullopt : std::optional(constant);
  }
  /// The atom that this is, if it is nothing more.
  const Atom *asAtom() const;

  /// The value is the constant term plus the other terms.
  int64_t getConstantTerm() const { return constant; }
  ArrayRef<Term> getTerms() const;

  /// Calls `visit` on each name and index, however deeply nested.
  void forEachVariable(function_ref<void(const Atom &)> visit) const;
  bool usesIndex(unsigned id) const;
  /// Whether it has a `loadWord`, which only a kernel may evaluate.
  bool readsMemory() const;
  /// What a step of one in an index adds, if that is the same for every step.
  std::optional<Dim> getStride(unsigned id) const;

  std::string str() const;

  friend Dim operator+(const Dim &lhs, const Dim &rhs);
  friend Dim operator*(const Dim &lhs, const Dim &rhs);
  friend Dim operator-(const Dim &dim) { return dim * -1; }
  friend Dim operator-(const Dim &lhs, const Dim &rhs) { return lhs + -rhs; }
  Dim &operator+=(const Dim &rhs) { return *this = *this + rhs; }
  Dim &operator-=(const Dim &rhs) { return *this = *this - rhs; }
  Dim &operator*=(const Dim &rhs) { return *this = *this * rhs; }

  /// These compare forms, not values; for values see `provablyLessEqual`.
  bool operator==(const Dim &rhs) const { return compare(rhs) == 0; }
  std::strong_ordering compare(const Dim &rhs) const;

private:
  int64_t constant = 0;
  std::shared_ptr<const std::vector<Term>> terms;
};

struct Atom {
  enum class Kind : uint8_t {
    Symbol,
    Index,
    FloorDiv,
    Min,
    Max,
    Broadcast,
    Load
  };

  Kind kind;
  std::string name;
  unsigned id = 0;
  bool isSigned = false;
  SmallVector<Dim, 2> operands;

  std::strong_ordering compare(const Atom &rhs) const;
  bool operator==(const Atom &rhs) const { return compare(rhs) == 0; }
};

/// A coefficient times a sorted, non-empty product of atoms.
struct Term {
  int64_t coefficient;
  SmallVector<std::shared_ptr<const Atom>, 2> factors;
};

using Shape = SmallVector<Dim, 4>;

/// A Dim for each of some indices.
using IndexMap = std::map<unsigned, Dim>;
/// The exclusive upper bounds of indices.
using IndexRanges = IndexMap;

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

/// A divisor that is not constant must not be negative.
Dim floorDiv(const Dim &lhs, const Dim &rhs, const IndexRanges &ranges = {});
Dim ceilDiv(const Dim &lhs, const Dim &rhs);
Dim mod(const Dim &lhs, const Dim &rhs, const IndexRanges &ranges = {});
Dim min(const Dim &lhs, const Dim &rhs, const IndexRanges &ranges = {});
Dim max(const Dim &lhs, const Dim &rhs, const IndexRanges &ranges = {});
/// The size that two sizes broadcast to, given that they do.
Dim broadcast(const Dim &lhs, const Dim &rhs);
Dim product(ArrayRef<Dim> dims);
/// The 64-bit word at an address. It is not negative, and lasts for the call.
inline Dim loadWord(const Dim &address) {
  return Dim(Atom{.kind = Atom::Kind::Load, .operands = {address}});
}

/// Replaces each name and index for which `replace` gives a value, and
/// simplifies the result.
Dim substitute(const Dim &dim,
               function_ref<std::optional<Dim>(const Atom &)> replace,
               const IndexRanges &ranges = {});
Dim substituteIndices(const Dim &dim, const IndexMap &values,
                      const IndexRanges &ranges = {});
Dim substituteSymbols(const Dim &dim, const llvm::StringMap<int64_t> &values);

/// The value with a default size for each name: for cost models only. A name
/// that one of `sizes` divides, as in `samples / 320`, is that much larger.
int64_t estimate(const Dim &dim, ArrayRef<Dim> sizes = {});

/// The largest number that provably divides a formula.
int64_t getKnownDivisor(const Dim &formula);

/// False means unknown.
bool provablyLessEqual(const Dim &lhs, const Dim &rhs,
                       const IndexRanges &ranges = {});
bool provablyDifferent(const Dim &lhs, const Dim &rhs);

/// Gives inequalities, `lhs <= rhs`, that together keep each term of a size far
/// from overflowing. None overflows itself if those before it hold.
void forEachOverflowGuard(
    const Dim &size, function_ref<void(const Dim &lhs, const Dim &rhs)> visit);

std::optional<SmallVector<int64_t>> asConstants(ArrayRef<Dim> dims);

inline bool hasSymbols(const Dim &formula) {
  bool found = false;
  formula.forEachVariable(
      [&](const Atom &atom) { found |= atom.kind == Atom::Kind::Symbol; });
  return found;
}

//===----------------------------------------------------------------------===//
// Text
//===----------------------------------------------------------------------===//

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Dim &dim);
mlir::Diagnostic &operator<<(mlir::Diagnostic &diagnostic, const Dim &dim);
/// As in "[batch, 3]".
std::string toString(ArrayRef<Dim> dims);

llvm::ParseResult parseDim(mlir::AsmParser &parser, Dim &result);
llvm::ParseResult parseDims(mlir::AsmParser &parser, Shape &result);

llvm::hash_code hash_value(const Dim &dim);
inline llvm::hash_code hash_value(const Shape &shape) {
  return llvm::hash_combine_range(shape);
}

/// Orders Dims by form, for use as keys.
struct DimLess {
  bool operator()(const Dim &lhs, const Dim &rhs) const {
    return lhs.compare(rhs) < 0;
  }
};

} // namespace dlc

#endif // DLC_SUPPORT_DIM_H
