// The data of constants: storing it, reading it and letting go of it.

#ifndef DLC_DIALECT_GRAPH_IR_CONSTANTS_H
#define DLC_DIALECT_GRAPH_IR_CONSTANTS_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/IR/AsmState.h"

namespace dlc::graph {

/// Zeroed memory for the elements of a constant.
mlir::AsmResourceBlob allocateBlob(size_t bytes);

/// The attribute of a constant with these elements. Unless they are few it
/// takes over the blob, which may be a mapped file, without a copy.
Attribute getConstantAttr(Type elementType, mlir::AsmResourceBlob blob);

/// Another attribute for the same memory, which lasts until both are released.
Attribute shareConstant(Attribute value);

/// Frees the memory behind the attribute of a constant that nothing uses now.
void releaseConstant(Attribute value);

/// The value of all elements, if they provably have the same one.
std::optional<double> matchSplat(Value value);

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_IR_CONSTANTS_H
