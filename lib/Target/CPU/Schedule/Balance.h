// Scales a matrix of weights so that its products can be paired.
//
// Pairing adds elements of the two operands, and so keeps their digits only if
// they are of one size. So each row and each column of the weights is divided
// by a power of two, which is exact. A feature in large units with small
// weights then looks like any other.

#ifndef DLC_LIB_TARGET_CPU_SCHEDULE_BALANCE_H
#define DLC_LIB_TARGET_CPU_SCHEDULE_BALANCE_H

#include "dlc/Support/LLVM.h"

#include <optional>
#include <vector>

namespace dlc::cpu {

struct Balance {
  /// For a matrix of `columns` in row-major order. Null if its products must
  /// stay plain: it is sparse, of short fractions, uneven or not finite.
  static std::optional<Balance> find(ArrayRef<float> weights, size_t columns);

  /// A weight is its balanced value times one of each. Those of the rows are at
  /// most 1 in size, and are 0 for a row of zeros.
  std::vector<float> rowScales, columnScales;
  /// For each column, the sum of `b0 * b1` over its balanced values.
  std::vector<float> pairSums;
};

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_SCHEDULE_BALANCE_H
