// The program dialect: the host side of a compiled model.

#ifndef DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_H
#define DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Dialect/Graph/IR/Segments.h"
#include "dlc/Dialect/Kernel/IR/KernelOps.h"

#include "dlc/Dialect/Program/IR/ProgramDialect.h.inc"
#define GET_OP_CLASSES
#include "dlc/Dialect/Program/IR/ProgramOps.h.inc"

namespace dlc::program {

/// One operation for each parameter or variable that some function has. They
/// are sorted by name, which is the manifest's order.
template <typename Op>
std::map<StringRef, Op> collectByName(mlir::ModuleOp module) {
  std::map<StringRef, Op> named;
  for (EntryOp entry : module.getOps<EntryOp>())
    for (Op op : entry.getOps<Op>())
      named.try_emplace(op.getName(), op);
  return named;
}

/// In bytes: a cache line, and the widest vector.
inline constexpr int64_t bufferAlignment = 64;

inline Dim alignBytes(const Dim &bytes) {
  return ceilDiv(bytes, bufferAlignment) * bufferAlignment;
}

/// With the names of the block's `program.let`s.
inline graph::Segments<BindOp> getSegments(mlir::Block &block) {
  graph::Segments<BindOp> segments(block);
  for (LetOp op : block.getOps<LetOp>())
    segments.define(op.getName(), op.getFormula());
  return segments;
}

} // namespace dlc::program

#endif // DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_H
