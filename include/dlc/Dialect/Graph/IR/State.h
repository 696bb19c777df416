// State: the tensors that a sequence keeps from one call to the next.

#ifndef DLC_DIALECT_GRAPH_IR_STATE_H
#define DLC_DIALECT_GRAPH_IR_STATE_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"

namespace dlc::graph {

/// The attribute of a function, or of its entry, that lists `#graph.state`s.
inline constexpr llvm::StringLiteral statesAttrName = "graph.states";

inline SmallVector<StateAttr> getStates(Operation *function) {
  auto states = function->getAttrOfType<mlir::ArrayAttr>(statesAttrName);
  return states ? llvm::to_vector(states.getAsRange<StateAttr>())
                : SmallVector<StateAttr>();
}

/// The two sides of a merged decoder, as functions of their own.
inline constexpr llvm::StringLiteral firstStepName = "dlc.first";
inline constexpr llvm::StringLiteral nextStepName = "dlc.next";

/// The names that each call of such a function defines: the fields of
/// `DlcStateLayout`, in order.
inline Dim getStateCapacity() { return Dim::symbol("dlc.capacity"); }
inline Dim getRowTable() { return Dim::symbol("dlc.rows"); }
inline Dim getSkippedLogits() { return Dim::symbol("dlc.skipped"); }

/// 1 in a call on sequences, and 0 in a plain one.
inline Dim isOnSequences() { return min(getStateCapacity(), 1); }

/// Whether a state's first axis counts sequences, each with its own memory.
inline bool hasRowPerSequence(StateAttr state, TensorType input) {
  return state.isInPlace() && state.getAxis() != 0 && input.getRank() > 0 &&
         !input.getDim(0).isConstant();
}

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_IR_STATE_H
