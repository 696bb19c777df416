// Whatever form a Dim is simplified to, it must have the value of the
// expression that it was built from.

#include "dlc/Support/Dim.h"

#include <gtest/gtest.h>

#include <random>

using namespace dlc;

namespace {

/// An expression, both as a Dim and as a number at one point.
struct Sample {
  Dim dim;
  int64_t value;
};

/// Makes up expressions over the names a and b, and the indices d0 < 8, d1 < a.
class Sampler {
public:
  explicit Sampler(unsigned seed)
      : random(seed), a(1 + below(9)), b(below(9)), d0(below(8)), d1(below(a)) {
  }

  Sample make(int depth) {
    if (depth == 0)
      return makeLeaf();
    Sample x = make(depth - 1);
    Sample y = make(static_cast<int>(below(depth)));
    Sample divisor = makeDivisor();
    switch (below(7)) {
    case 0:
      return {x.dim + y.dim, x.value + y.value};
    case 1:
      return {x.dim - y.dim, x.value - y.value};
    case 2:
      return {x.dim * divisor.dim + y.dim, x.value * divisor.value + y.value};
    case 3:
      return {floorDiv(x.dim, divisor.dim, ranges),
              llvm::divideFloorSigned(x.value, divisor.value)};
    case 4:
      return {mod(x.dim, divisor.dim, ranges),
              llvm::mod(x.value, divisor.value)};
    case 5:
      return {min(x.dim, y.dim, ranges), std::min(x.value, y.value)};
    default:
      return {max(x.dim, y.dim, ranges), std::max(x.value, y.value)};
    }
  }

  Dim evaluate(const Dim &dim) const {
    return substituteSymbols(substituteIndices(dim, {{0, d0}, {1, d1}}),
                             {{"a", a}, {"b", b}});
  }

  const IndexRanges ranges = {{0, 8}, {1, Dim::symbol("a")}};

private:
  int64_t below(int64_t limit) {
    return static_cast<int64_t>(random() % limit);
  }

  Sample makeLeaf() {
    int64_t constant = below(21) - 4;
    return std::array<Sample, 5>{{{Dim::symbol("a"), a},
                                  {Dim::symbol("b"), b},
                                  {Dim::index(0), d0},
                                  {Dim::index(1), d1},
                                  {constant, constant}}}[below(5)];
  }

  Sample makeDivisor() {
    int64_t factor = std::array{1, 2, 3, 4, 8, 16}[below(6)];
    return std::array<Sample, 3>{
        {{factor, factor},
         {Dim::symbol("a") * factor, a * factor},
         {Dim::symbol("b") + factor, b + factor}}}[below(3)];
  }

  std::mt19937 random;
  int64_t a, b, d0, d1;
};

TEST(Dim, KeepsItsValue) {
  for (unsigned seed = 0; seed < 5000; ++seed) {
    Sampler sampler(seed);
    Sample sample = sampler.make(3);
    ASSERT_EQ(sampler.evaluate(sample.dim).asConstant(), sample.value)
        << "seed " << seed << ": " << sample.dim.str();
  }
}

TEST(Dim, ProvesOnlyWhatIsTrue) {
  int proofs = 0;
  for (unsigned seed = 0; seed < 5000; ++seed) {
    Sampler sampler(seed);
    Sample lhs = sampler.make(2);
    Sample rhs = sampler.make(2);
    if (!provablyLessEqual(lhs.dim, rhs.dim, sampler.ranges))
      continue;
    ++proofs;
    ASSERT_LE(lhs.value, rhs.value)
        << "seed " << seed << ": " << lhs.dim.str() << " vs " << rhs.dim.str();
  }
  EXPECT_GT(proofs, 500);
}

TEST(Dim, BroadcastsAsItsValuesDo) {
  for (unsigned seed = 0; seed < 20000; ++seed) {
    Sampler sampler(seed);
    Sample lhs = sampler.make(static_cast<int>(seed % 3));
    Sample rhs = sampler.make(2);
    // Where one side is 1, the sizes agree whatever the other is.
    if (lhs.value != 1 || rhs.value < 0)
      continue;
    for (const Dim &size :
         {broadcast(lhs.dim, rhs.dim), broadcast(rhs.dim, lhs.dim)})
      ASSERT_EQ(sampler.evaluate(size), rhs.value)
          << "seed " << seed << ": " << lhs.dim.str() << " and "
          << rhs.dim.str();
  }
}

TEST(Dim, UndoesLinearIndices) {
  Dim n = Dim::symbol("n") + 1;
  Dim offset = Dim::index(0) * n + Dim::index(1);
  EXPECT_EQ(floorDiv(offset, n, {{1, n}}), Dim::index(0));
  EXPECT_EQ(mod(offset, n, {{1, n}}), Dim::index(1));
  EXPECT_NE(floorDiv(offset, n), Dim::index(0));
}

TEST(Dim, KnowsStrides) {
  Dim n = Dim::symbol("n");
  Dim offset = Dim::index(0) * n * 3 + floorDiv(Dim::index(1), 4);
  EXPECT_EQ(offset.getStride(0), n * 3);
  EXPECT_EQ(offset.getStride(1), std::nullopt);
  EXPECT_EQ(offset.getStride(2), Dim(0));
}

TEST(Dim, DoesNotOverflowOnExtremes) {
  Dim n = Dim::symbol("n");
  EXPECT_FALSE(provablyLessEqual(INT64_MAX, n - 5));
  EXPECT_FALSE(provablyLessEqual(n, INT64_MIN));
  EXPECT_TRUE(provablyDifferent(INT64_MIN, INT64_MAX));
}

} // namespace
