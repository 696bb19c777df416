// The kernel dialect: loop nests of scalar code over flat buffers.

#ifndef DLC_DIALECT_KERNEL_IR_KERNELOPS_H
#define DLC_DIALECT_KERNEL_IR_KERNELOPS_H

#include "dlc/Dialect/Sym/IR/SymOps.h"
#include "dlc/Support/ElementTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/SymbolTable.h"

#include "dlc/Dialect/Kernel/IR/KernelDialect.h.inc"
#include "dlc/Dialect/Kernel/IR/KernelEnums.h.inc"
namespace dlc::kernel {
/// The parameters of a `ScheduleAttr`, to be given by name.
struct Choices {
  SmallVector<int64_t> tile;
  int64_t width = 1;
  int64_t vector = 0;
  int64_t tasks = 0;
  int64_t rowBlock = 0;
  int64_t depthBlock = 0;
  bool pack = false;
  bool prefetch = false;
  int64_t threads = 1;
  int64_t warpRows = 1;
  int64_t stages = 1;
};
} // namespace dlc::kernel

#define GET_ATTRDEF_CLASSES
#include "dlc/Dialect/Kernel/IR/KernelAttrs.h.inc"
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

mlir::arith::AtomicRMWKind getArithKind(Combiner combiner, Type type);

/// Kernels hold an `f16` or `bf16` as an `i16`.
Value widenHalf(mlir::ImplicitLocOpBuilder &builder, Value bits, Type half,
                Type wide);
Value roundToHalf(mlir::ImplicitLocOpBuilder &builder, Value value, Type half);

LogicalResult verifyNest(Operation *op);

} // namespace dlc::kernel

#include "dlc/Dialect/Kernel/IR/KernelInterfaces.h.inc"
#define GET_OP_CLASSES
#include "dlc/Dialect/Kernel/IR/KernelOps.h.inc"

#endif // DLC_DIALECT_KERNEL_IR_KERNELOPS_H
