// The graph dialect's scalar functions, in the arith and math dialects.

#ifndef DLC_LIB_CONVERSION_GRAPHTOKERNEL_SCALARFUNCTIONS_H
#define DLC_LIB_CONVERSION_GRAPHTOKERNEL_SCALARFUNCTIONS_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/IR/Builders.h"

namespace dlc {

/// Computes one element of `op` from one element of each operand.
Value buildScalarFunction(mlir::ImplicitLocOpBuilder &builder,
                          graph::ElementwiseOp op, ValueRange operands);

} // namespace dlc

#endif // DLC_LIB_CONVERSION_GRAPHTOKERNEL_SCALARFUNCTIONS_H
