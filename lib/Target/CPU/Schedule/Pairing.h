// Rewrites a contraction so that its products can be paired.
//
// Winograd's inner product trades a multiplication for two additions:
//
//     a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
//
// The last two terms depend only on the row and only on the column. Of three
// steps of K, two are paired and one is plain. That is two adds and two FMAs,
// which a core with separate adders does in the time of two FMAs. The three
// steps are a third of K apart.
//
// The weights are balanced when they are packed. Each thread copies a block of
// rows, and scales each row to the same size. A row that is not finite, is far
// out of range or has only a few large elements is marked, and stays plain.

#ifndef DLC_LIB_TARGET_CPU_SCHEDULE_PAIRING_H
#define DLC_LIB_TARGET_CPU_SCHEDULE_PAIRING_H

#include "Balance.h"
#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Dialect/Program/IR/Launches.h"

#include <map>

namespace dlc::cpu {

/// Contractions with the same weights share one packed copy.
class Pairing {
public:
  struct Weights {
    Balance balance;
    /// The program's buffers, once they are made. The panels have `nr` columns.
    Value rowScales, columnScales, pairSums, panels;
    int64_t nr = 0;
  };

  /// Null if the contraction must stay plain.
  Weights *findWeights(const kernel::Contraction &contraction,
                       program::Launch launch, mlir::SymbolTable &symbols);

  /// For a kernel's outermost nest, which has its schedule and no batch.
  static void rewrite(const kernel::Contraction &contraction,
                      program::Launch launch, Weights &weights,
                      mlir::SymbolTable &symbols);

private:
  /// A constant, and the start, extents and strides of its matrix.
  using Key = std::pair<Operation *, SmallVector<int64_t>>;
  std::map<Key, std::optional<Weights>> known;
};

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_SCHEDULE_PAIRING_H
