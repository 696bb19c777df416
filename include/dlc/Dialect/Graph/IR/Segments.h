// The operations that bind names cut a block into *segments*. What is to be
// done once some sizes are known belongs at the start of one of them.

#ifndef DLC_DIALECT_GRAPH_IR_SEGMENTS_H
#define DLC_DIALECT_GRAPH_IR_SEGMENTS_H

#include "dlc/Support/Dim.h"

namespace dlc::graph {

template <typename BindOp>
class Segments {
public:
  explicit Segments(mlir::Block &block) {
    for (BindOp op : block.getOps<BindOp>()) {
      binds.push_back(op);
      for (const Dim &name : op.getNames())
        segments[name.asAtom()->name] = binds.size();
    }
  }

  /// The first segment in which all of `formulas` are known.
  size_t find(ArrayRef<Dim> formulas) const {
    size_t segment = 0;
    for (const Dim &formula : formulas)
      formula.forEachVariable([&](const Atom &atom) {
        segment = std::max(segment, segments.lookup(atom.name));
      });
    return segment;
  }

  /// Adds a name that is known as soon as `formula` is.
  void define(const Dim &name, const Dim &formula) {
    size_t segment = find(formula);
    segments[name.asAtom()->name] = segment;
  }

  bool startsBefore(size_t segment, Operation *op) const {
    return segment == 0 || binds[segment - 1]->isBeforeInBlock(op);
  }

private:
  SmallVector<Operation *> binds;
  llvm::StringMap<size_t> segments;
};

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_IR_SEGMENTS_H
