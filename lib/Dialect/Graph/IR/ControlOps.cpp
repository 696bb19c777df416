// Rules for the primitives with regions.

#include "dlc/Dialect/Graph/IR/GraphOps.h"

using namespace dlc;
using namespace dlc::graph;

TensorType graph::getStackedType(const Dim &count, TensorType element) {
  Shape shape = {count};
  llvm::append_range(shape, element.getShape());
  return element.withShape(shape);
}

bool LoopOp::isResized(size_t position) {
  TensorType yielded = getTensorType(getYielded(position));
  Type result = getResult(position).getType();
  if (position >= getInits().size())
    return result != getStackedType(getSteps(), yielded);
  return !llvm::all_equal<Type>({result, yielded,
                                 getInits()[position].getType(),
                                 getBody()->getArgument(position).getType()});
}

/// Whether the two differ in their sizes at most.
static bool isAlike(Type lhs, Type rhs) {
  auto left = dyn_cast<TensorType>(lhs);
  auto right = dyn_cast<TensorType>(rhs);
  return left && right && left.getRank() == right.getRank() &&
         left.getElementType() == right.getElementType();
}

LogicalResult LoopOp::verifyRegions() {
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  size_t carried = getInits().size();
  if (!yield || yield.getNumOperands() < carried ||
      !llvm::equal(getInits().getTypes(), getBody()->getArgumentTypes(),
                   isAlike) ||
      !llvm::equal(getInits().getTypes(),
                   yield.getValues().take_front(carried).getTypes(), isAlike))
    return emitOpError("must take and yield each value that it carries");

  SmallVector<Type> expected(getInits().getTypes());
  for (Value collected : yield.getValues().drop_front(carried))
    expected.push_back(getStackedType(getSteps(), getTensorType(collected)));
  if (!llvm::equal(expected, getResultTypes(), isAlike))
    return emitOpError("must give ") << expected;
  if (getReverse() &&
      (getCondition() || llvm::any_of(llvm::seq(getNumResults()),
                                      [&](size_t i) { return isResized(i); })))
    return emitOpError("must know its steps and sizes to run in reverse");
  return success();
}
