// Scales a matrix of weights so that its products can be paired.

#include "Balance.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <numbers>
#include <numeric>

using namespace dlc;
using namespace dlc::cpu;

/// The inverse of a smaller scale might overflow. Such a row or column is dead.
static constexpr float leastScale = 0x1p-100F;

static float toPowerOfTwo(float x) {
  return x == 0 ? 0
                : std::ldexp(1.F, std::ilogb(std::max(x, leastScale) *
                                             std::numbers::sqrt2_v<float>));
}

static float invert(float scale) { return scale == 0 ? 0 : 1 / scale; }

/// Users expect exact results of such weights, as when they count.
static bool isDesigned(ArrayRef<float> weights) {
  return llvm::all_of(weights,
                      [](float x) { return std::floor(256 * x) == 256 * x; });
}

/// In a fixed order, which vectors can keep.
static float sumSizes(ArrayRef<float> row, const float *factors) {
  std::array<float, 16> sums = {};
  size_t n = 0;
  for (; n + sums.size() <= row.size(); n += sums.size())
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] += std::abs(row.data()[n + i]) * factors[n + i];
  for (; n < row.size(); ++n)
    sums[0] += std::abs(row[n]) * factors[n];
  return std::accumulate(sums.begin(), sums.end(), 0.F);
}

std::optional<Balance> Balance::find(ArrayRef<float> weights, size_t columns) {
  if (isDesigned(weights))
    return std::nullopt;
  size_t rows = weights.size() / columns, third = (rows + 2) / 3;
  auto getRow = [&](size_t k) { return weights.slice(k * columns, columns); };

  // First scales for the columns, by which to judge the rows.
  std::vector<float> scales(columns), inverses(columns);
  for (size_t k : llvm::seq(rows))
    for (auto [sum, weight] : llvm::zip(scales, getRow(k)))
      sum += std::abs(weight);
  float liveColumns = 0;
  for (auto [scale, inverse] : llvm::zip(scales, inverses)) {
    if (!(scale < 0x1p20F))
      return std::nullopt;
    inverse = invert(scale = toPowerOfTwo(scale / static_cast<float>(rows)));
    liveColumns += scale > leastScale;
  }

  std::vector<float> alongK(rows), squares(columns), tiny(columns),
      zeros(columns);
  std::vector<double> sums(columns);
  float liveRows = 0;
  auto measureRow = [&](size_t k) {
    const float *row = getRow(k).data();
    alongK[k] = toPowerOfTwo(sumSizes(getRow(k), inverses.data()) /
                             std::max(liveColumns, 1.F));
    if (alongK[k] <= leastScale)
      return;
    ++liveRows;
    float factor = invert(alongK[k]);
    for (size_t n = 0; n < columns; ++n) {
      float size = std::abs(row[n]) * inverses[n] * factor;
      squares[n] += size * size;
      tiny[n] += size < 0x1p-8F ? 1 : 0;
      zeros[n] += size == 0 ? 1 : 0;
    }
  };
  for (size_t k : llvm::seq(third)) {
    for (size_t each = k; each < rows; each += third)
      measureRow(each);
    // Or else the products of a positive lhs would pile up in the accumulator.
    alongK[k + third] *= k % 2 ? -1 : 1;
    const float *first = getRow(k).data(), *second = getRow(k + third).data();
    float factors[] = {invert(alongK[k]), invert(alongK[k + third])};
    for (size_t n = 0; n < columns; ++n)
      sums[n] += (first[n] * inverses[n] * factors[0]) *
                 (second[n] * inverses[n] * factors[1]);
  }

  // A column that all but ignores some features would get their rounding
  // errors.
  float largest = std::abs(*llvm::max_element(
      alongK, [](float x, float y) { return std::abs(x) < std::abs(y); }));
  Balance balance;
  double allZeros = 0;
  for (size_t n : llvm::seq(columns)) {
    float size = 1;
    if (scales[n] > leastScale) {
      float rms = std::sqrt(squares[n] / liveRows);
      if (tiny[n] > liveRows / 8 || !(rms < 64 && rms > 0.125F))
        return std::nullopt;
      allZeros += zeros[n];
      size = toPowerOfTwo(rms);
    }
    balance.columnScales.push_back(scales[n] * size * largest);
    balance.pairSums.push_back(static_cast<float>(sums[n] / (size * size)));
  }
  for (float scale : alongK)
    balance.rowScales.push_back(scale / largest);
  if (liveRows < 16 || allZeros > liveRows * liveColumns / 4096)
    return std::nullopt;
  return balance;
}
