// One step of a grouped dot, in the instructions that a processor has for it.

#ifndef DLC_LIB_TARGET_CPU_CODEGEN_DOTINSTRUCTIONS_H
#define DLC_LIB_TARGET_CPU_CODEGEN_DOTINSTRUCTIONS_H

#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace dlc::cpu {

/// `lhs` and `rhs` are vectors of integers, each of which holds a group of
/// elements.
Value emitGroupedStep(mlir::ImplicitLocOpBuilder &builder, kernel::DotOp dot,
                      Value lhs, Value rhs, Value accumulator);

/// The same for two rows of four columns, with a `matrix` instruction. Each of
/// its accumulators holds two columns of both rows.
void emitMatrixStep(mlir::ImplicitLocOpBuilder &builder, kernel::DotOp dot,
                    Value upperLhs, Value lowerLhs, Value rhs, Value &left,
                    Value &right);
/// Turns those accumulators into one for each row.
void separateRows(mlir::ImplicitLocOpBuilder &builder, Value &left,
                  Value &right);

/// Adds `(a0 + b1) * (a1 + b0) + a2 * b2`, for three vectors of each operand.
Value emitPairedStep(mlir::ImplicitLocOpBuilder &builder, ValueRange a,
                     ValueRange b, Value accumulator);

/// One bit field of each byte in a vector of `i32`.
Value extractFields(mlir::ImplicitLocOpBuilder &builder, Value bytes,
                    int64_t bits, int64_t field);

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_CODEGEN_DOTINSTRUCTIONS_H
