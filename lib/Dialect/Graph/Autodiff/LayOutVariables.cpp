// Stores each variable in the order in which a product reads it.

#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "dlc/Dialect/Graph/Autodiff/Passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace dlc::graph {
#define GEN_PASS_DEF_LAYOUTVARIABLESPASS
#include "dlc/Dialect/Graph/Autodiff/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

using Orders = llvm::StringMap<SmallVector<int64_t>>;

/// The axes that the factor has go last, in its order.
static void noteOrder(Value factor, Orders &orders) {
  auto variable =
      traceAxis(factor, getRank(factor) - 1).source.getDefiningOp<VariableOp>();
  if (!variable || orders.contains(variable.getName()))
    return;
  auto &order = orders[variable.getName()] = getAxesFrom(0, variable);
  for (auto [position, size] : llvm::enumerate(getShape(factor))) {
    auto [source, axis] = traceAxis(factor, position);
    if (source == variable.getResult() && axis && size != 1) {
      llvm::erase(order, *axis);
      order.push_back(*axis);
    }
  }
}

static void reorder(VariableOp variable, ArrayRef<int64_t> order) {
  GraphBuilder b(variable.getLoc(), variable);
  TensorType type = variable.getType();
  auto stored = cast<VariableOp>(b.clone(*variable));
  stored.setOrder(order);
  stored.getResult().setType(
      type.withShape(mlir::applyPermutation(type.getShape(), order)));
  Value view = b.transpose(stored, mlir::invertPermutationVector(order));
  for (Operation *user : llvm::to_vector(variable->getUsers())) {
    if (auto assign = dyn_cast<AssignOp>(user);
        assign && assign.getVariable() == variable.getResult()) {
      b.setInsertionPoint(assign);
      assign.getValueMutable().assign(b.transpose(assign.getValue(), order));
      assign.getVariableMutable().assign(stored);
    }
  }
  variable.replaceAllUsesWith(view);
  variable.erase();
}

namespace {
struct LayOutVariablesPass
    : graph::impl::LayOutVariablesPassBase<LayOutVariablesPass> {
  void runOnOperation() override {
    Orders orders;
    // A table keeps its rows together, even if a product reads it too.
    getOperation().walk([&](GatherOp op) { noteOrder(op.getInput(), orders); });
    getOperation().walk([&](Operation *op) {
      if (isa<MatMulOp, ConvOp>(op))
        noteOrder(op->getOperand(1), orders);
    });
    getOperation().walk([&](VariableOp variable) {
      auto found = orders.find(variable.getName());
      if (found != orders.end() && !variable.getOrder() &&
          !mlir::isIdentityPermutation(found->second))
        reorder(variable, found->second);
    });
  }
};
} // namespace
