// The kernel dialect: loop nests of scalar code over flat buffers.

#ifndef DLC_DIALECT_KERNEL_IR_KERNELOPS_H
#define DLC_DIALECT_KERNEL_IR_KERNELOPS_H

#include "dlc/Dialect/Sym/IR/SymOps.h"
#include "dlc/Support/ElementTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/SymbolTable.h"

#include "dlc/Dialect/Kernel/IR/KernelAttrInterfaces.h.inc"
#include "dlc/Dialect/Kernel/IR/KernelDialect.h.inc"
#include "dlc/Dialect/Kernel/IR/KernelEnums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dlc/Dialect/Kernel/IR/KernelTypes.h.inc"

namespace dlc::kernel {

struct Loop {
  unsigned id;
  Dim extent;

  Dim index() const { return Dim::index(id); }
};

/// An element of a buffer.
struct Access {
  Value buffer;
  Dim offset;
};

inline Type getElementType(Value buffer) {
  return cast<BufferType>(buffer.getType()).getElementType();
}

/// How scalar code sees an element type, or the elements of a buffer type.
Type getScalarType(Type type);
inline Type getScalarType(Value buffer) {
  return getScalarType(buffer.getType());
}

mlir::arith::AtomicRMWKind getArithKind(Combiner combiner, Type type);
/// The combiner of which an operation is one step, if any.
std::optional<Combiner> matchCombiner(Operation *op);

/// Between the bits of an `f16` or `bf16` and a wider float; also in vectors.
Value widenHalf(mlir::ImplicitLocOpBuilder &builder, Value bits, Type half,
                Type wide);
Value roundToHalf(mlir::ImplicitLocOpBuilder &builder, Value value, Type half);

LogicalResult verifyNest(Operation *op);

} // namespace dlc::kernel

#include "dlc/Dialect/Kernel/IR/KernelInterfaces.h.inc"
#define GET_OP_CLASSES
#include "dlc/Dialect/Kernel/IR/KernelOps.h.inc"

#endif // DLC_DIALECT_KERNEL_IR_KERNELOPS_H
