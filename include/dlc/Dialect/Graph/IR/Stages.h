// The operations that bind names cut a block into *stages*. What is to be done
// once some sizes are known belongs at the start of one of them.

#ifndef DLC_DIALECT_GRAPH_IR_STAGES_H
#define DLC_DIALECT_GRAPH_IR_STAGES_H

#include "dlc/Support/Dim.h"

namespace dlc::graph {

template <typename BindOp>
class Stages {
public:
  explicit Stages(mlir::Block &block) {
    for (BindOp op : block.getOps<BindOp>()) {
      binds.push_back(op);
      for (const Dim &name : op.getNames())
        stages[name.asAtom()->name] = binds.size();
    }
  }

  /// The first stage in which all of `formulas` are known.
  size_t find(ArrayRef<Dim> formulas) const {
    size_t stage = 0;
    for (const Dim &formula : formulas)
      formula.forEachVariable([&](const Atom &atom) {
        stage = std::max(stage, stages.lookup(atom.name));
      });
    return stage;
  }

  bool startsBefore(size_t stage, Operation *op) const {
    return stage == 0 || binds[stage - 1]->isBeforeInBlock(op);
  }

private:
  SmallVector<Operation *> binds;
  llvm::StringMap<size_t> stages;
};

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_IR_STAGES_H
