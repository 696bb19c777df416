// Rules for the primitives with regions.

#include "dlc/Dialect/Graph/IR/GraphOps.h"

using namespace dlc;
using namespace dlc::graph;

TensorType graph::getStackedType(const Dim &count, TensorType element) {
  Shape shape = {count};
  llvm::append_range(shape, element.getShape());
  return element.withShape(shape);
}

LogicalResult LoopOp::verifyRegions() {
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  size_t carried = getInits().size();
  if (!yield || yield.getNumOperands() < carried ||
      !llvm::equal(getInits().getTypes(), getBody()->getArgumentTypes()) ||
      !llvm::equal(getInits().getTypes(),
                   yield.getValues().take_front(carried).getTypes()))
    return emitOpError("must take and yield each value that it carries");

  SmallVector<Type> expected(getInits().getTypes());
  for (Value collected : yield.getValues().drop_front(carried))
    expected.push_back(getStackedType(getSteps(), getTensorType(collected)));
  if (!llvm::equal(expected, getResultTypes()))
    return emitOpError("must give ") << expected;

  bool typesVary = false;
  getBody()->walk([&](Operation *op) {
    for (Value result : op->getResults())
      for (const Dim &size : getShape(result))
        size.forEachVariable(
            [&](const Atom &atom) { typesVary |= atom.name == getCounter(); });
  });
  if (typesVary)
    return emitOpError("has a type that depends on its counter");
  return success();
}
