// What the passes that make the functions of a training library share.

#include "Functions.h"
#include "dlc/Dialect/Graph/IR/Constants.h"

using namespace dlc;
using namespace dlc::graph;
using mlir::func::FuncOp;

FuncOp graph::copyFunction(FuncOp function, StringRef name) {
  FuncOp copy = function.clone();
  copy.setName(name);
  function->getBlock()->push_back(copy);
  // Each function frees its constants when it has folded or packed them.
  DenseMap<Attribute, Attribute> shared;
  copy.walk([&](ConstantOp op) {
    Attribute &own = shared[op.getValue()];
    if (!own)
      own = shareConstant(op.getValue());
    op.setValueAttr(own);
  });
  return copy;
}

static mlir::DictionaryAttr getNameAttrs(mlir::Builder builder,
                                         StringRef name) {
  return builder.getDictionaryAttr(
      builder.getNamedAttr(nameAttrName, builder.getStringAttr(name)));
}

Value graph::addInput(FuncOp function, Type type, StringRef name) {
  (void)function.insertArgument(function.getNumArguments(), type,
                                getNameAttrs(mlir::Builder(function), name),
                                function.getLoc());
  return function.getArguments().back();
}

void graph::setOutputs(FuncOp function, ArrayRef<Output> outputs,
                       unsigned kept) {
  Operation *terminator = function.front().getTerminator();
  llvm::BitVector dropped(function.getNumResults(), true);
  dropped.reset(0, kept);
  terminator->eraseOperands(dropped);
  (void)function.eraseResults(dropped);
  for (const auto &[name, value] : outputs) {
    (void)function.insertResult(function.getNumResults(), value.getType(),
                                getNameAttrs(mlir::Builder(function), name));
    terminator->insertOperands(terminator->getNumOperands(), value);
  }
}

VariableOp graph::getState(GraphBuilder &b, const Twine &name,
                           TensorType type) {
  return VariableOp::create(b, type, (statePrefix + name).str(),
                            /*value=*/nullptr, /*order=*/nullptr);
}
