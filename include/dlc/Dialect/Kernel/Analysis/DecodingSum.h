// Finds a matmul whose weights are computed from their codes within the sum.

#ifndef DLC_DIALECT_KERNEL_ANALYSIS_DECODINGSUM_H
#define DLC_DIALECT_KERNEL_ANALYSIS_DECODINGSUM_H

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "mlir/IR/IRMapping.h"

namespace dlc::kernel {

/// `for [m..., n] { reduce sum [k] { yield load(lhs) * weight } ... }`
struct DecodingSum {
  static std::optional<DecodingSum> match(ForOp nest);

  /// A copy of the code that computes `weight`.
  Value emitWeight(mlir::OpBuilder &builder, mlir::IRMapping buffers = {});
  /// Replaces the sum by a dot with weights that have been decoded.
  DotOp replaceByDot(const Access &decoded);

  ForOp nest;
  ReduceOp sum;
  LoadOp lhs;
  Value weight;
  Loop k, n;
};

} // namespace dlc::kernel

#endif // DLC_DIALECT_KERNEL_ANALYSIS_DECODINGSUM_H
