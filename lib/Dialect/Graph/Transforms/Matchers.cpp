// What the rewrites of the graph dialect ask about values.

#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"

using namespace dlc;
using namespace dlc::graph;

/// Whether each element is its own index along `axis`.
static bool countsAlong(Value indices, int64_t axis) {
  Value source = skipBroadcast(indices);
  const Dim &size = getShape(indices)[axis];
  if (getShape(source) !=
      ArrayRef(withSize(Shape(getRank(source), 1), axis, size)))
    return false;
  if (auto reshape = source.getDefiningOp<ReshapeOp>())
    source = reshape.getInput();
  auto constant = source.getDefiningOp<ConstantOp>();
  if (!constant)
    return source.getDefiningOp<IotaOp>() != nullptr;
  ArrayRef<char> bytes = constant.getBytes();
  return llvm::equal(ArrayRef(reinterpret_cast<const int64_t *>(bytes.data()),
                              bytes.size() / sizeof(int64_t)),
                     llvm::seq(size.getConstantTerm()));
}

int64_t graph::countBatchAxes(ScatterOp op) {
  ArrayRef<Dim> rows = getShape(op).drop_front(op.getAxis());
  int64_t count = 0;
  for (auto [indices, size] : llvm::zip(op.getIndices(), rows)) {
    if (count == getRank(indices) ||
        !provablyLessEqual(getShape(indices)[count], size) ||
        !countsAlong(indices, count))
      break;
    ++count;
  }
  return count;
}
