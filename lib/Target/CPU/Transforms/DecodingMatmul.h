// A matmul whose weights are computed from their codes as they are needed.

#ifndef DLC_LIB_TARGET_CPU_TRANSFORMS_DECODINGMATMUL_H
#define DLC_LIB_TARGET_CPU_TRANSFORMS_DECODINGMATMUL_H

#include "dlc/Dialect/Kernel/Analysis/DecodingSum.h"
#include "dlc/Dialect/Program/IR/Launches.h"

namespace dlc::cpu {

struct DecodingMatmul : kernel::DecodingSum {
  static std::optional<DecodingMatmul> match(program::Launch launch);

  /// Makes a vector of columns read the buffer contiguously, if it can.
  bool pack(kernel::LoadOp load, int64_t width, mlir::SymbolTable &symbols);
  /// Cuts the nest into blocks of rows and panels of columns. Gives the new
  /// loop over those, and the indices of the old loops in terms of the new.
  std::pair<kernel::ForOp, IndexMap> cutIntoPanels(int64_t rows, int64_t width);

  program::Launch launch;
};

/// Rounds the lhs of such matmuls to bytes, in blocks, so that dot instructions
/// can multiply the codes themselves.
class BlockQuantizer {
public:
  /// Changes nothing and gives false unless the matmul allows and suits it.
  bool rewrite(DecodingMatmul matmul, mlir::SymbolTable &symbols);

private:
  /// A block is `scale * codes`, and `sums` has the codes' sum times `factor`.
  struct Rows {
    Value source;
    Dim offset;
    Shape extents;
    double factor;
    Value codes, scales, sums;
  };
  const Rows &quantize(const DecodingMatmul &matmul, int64_t block,
                       double factor, mlir::SymbolTable &symbols);

  /// Kept for the next matmul, which often has the same lhs.
  Rows last;
};

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_TRANSFORMS_DECODINGMATMUL_H
