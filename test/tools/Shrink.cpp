// Makes a failing graph small enough to read.

#include "Shrink.h"
#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace dlc;
using namespace dlc::graph;
using mlir::func::FuncOp;

/// Each of these tries the change with this number, and says if there is one.
using Change = bool (*)(FuncOp, size_t);

static SmallVector<Value> getValues(FuncOp function) {
  SmallVector<Value> values;
  function.walk(
      [&](Operation *op) { llvm::append_range(values, op->getResults()); });
  return values;
}

static bool keepOneRun(FuncOp function, size_t number) {
  auto runs = function->getAttrOfType<mlir::ArrayAttr>("test.sizes");
  if (!runs || runs.size() < 2 || number >= runs.size())
    return false;
  function->setAttr("test.sizes",
                    mlir::ArrayAttr::get(runs.getContext(), runs[number]));
  return true;
}

static bool returnOnly(FuncOp function, size_t number) {
  SmallVector<Value> values = getValues(function);
  if (number >= values.size())
    return false;
  if (values[number].getParentBlock() == &function.front()) {
    function.front().getTerminator()->setOperands(values[number]);
    function.removeResAttrsAttr();
  }
  return true;
}

static bool dropResult(FuncOp function, size_t number) {
  Operation *results = function.front().getTerminator();
  if (results->getNumOperands() < 2 || number >= results->getNumOperands())
    return false;
  results->eraseOperand(number);
  llvm::BitVector dropped(function.getNumResults());
  std::ignore = function.eraseResults(dropped.set(number));
  return true;
}

static bool makeArgument(FuncOp function, size_t number) {
  SmallVector<Value> values = getValues(function);
  if (number >= values.size())
    return false;
  Value value = values.end()[-1 - number];
  // Sizes have to stay true.
  bool isKnown = !isa<ConstantOp, SizesOp>(value.getDefiningOp()) &&
                 llvm::none_of(value.getUsers(), llvm::IsaPred<BindOp>);
  for (const Dim &size : getShape(value))
    size.forEachVariable([&](const Atom &atom) {
      isKnown &= atom.name == "m" || atom.name == "n";
    });
  if (isKnown)
    value.replaceAllUsesWith(
        function.front().addArgument(value.getType(), value.getLoc()));
  return true;
}

static bool eraseOperation(FuncOp function, size_t number) {
  SmallVector<Operation *> idle;
  function.walk([&](Operation *op) {
    if (isa<AssertOp, LoopOp>(op) && op->use_empty())
      idle.push_back(op);
  });
  if (number >= idle.size())
    return false;
  idle[number]->erase();
  return true;
}

/// Restores the function's type, and takes out what has become unused.
static void tidy(FuncOp function) {
  mlir::IRRewriter rewriter(function);
  std::ignore = mlir::runRegionDCE(rewriter, function->getRegions());
  mlir::Block &body = function.front();
  SmallVector<mlir::DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  attributes.resize(body.getNumArguments(), rewriter.getDictionaryAttr({}));
  function.setType(rewriter.getFunctionType(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
  function.setAllArgAttrs(attributes);
}

static size_t measure(FuncOp function) {
  size_t size = function.getNumResults();
  function.walk([&](Operation *) { size += 2; });
  auto runs = function->getAttrOfType<mlir::ArrayAttr>("test.sizes");
  return size + (runs ? runs.size() : 0);
}

mlir::OwningOpRef<FuncOp> test::shrink(FuncOp function,
                                       function_ref<bool(FuncOp)> fails) {
  mlir::OwningOpRef<FuncOp> best = function.clone();
  auto keepIfFailing = [&](mlir::OwningOpRef<FuncOp> &candidate) {
    if (!fails(*candidate))
      return false;
    best = std::move(candidate);
    return true;
  };
  for (Change change : {keepOneRun, returnOnly, dropResult, makeArgument,
                        eraseOperation, dropResult, returnOnly, makeArgument}) {
    for (size_t number = 0;;) {
      mlir::OwningOpRef<FuncOp> candidate = best->clone();
      if (!change(*candidate, number))
        break;
      tidy(*candidate);
      if (measure(*candidate) >= measure(*best) || !keepIfFailing(candidate))
        ++number;
    }
  }

  // Only now, since an argument's values follow from its position. The first
  // has the names.
  mlir::OwningOpRef<FuncOp> candidate = best->clone();
  llvm::BitVector unused;
  for (mlir::BlockArgument argument : candidate->getArguments())
    unused.push_back(
        argument.use_empty() && argument.getArgNumber() > 0 &&
        !candidate->getArgAttr(argument.getArgNumber(), "test.variable"));
  std::ignore = candidate->eraseArguments(unused);
  keepIfFailing(candidate);
  return best;
}
