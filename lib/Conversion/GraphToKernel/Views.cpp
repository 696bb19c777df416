// What reshapes, transposes, slices and broadcasts do to an index.

#include "Views.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::graph;

/// Axes that both shapes begin or end with keep their index, so that nothing
/// has to be proved about them.
static Shape reshapeIndex(ArrayRef<Dim> index, ArrayRef<Dim> from,
                          ArrayRef<Dim> to, const IndexRanges &ranges) {
  size_t leading = std::ranges::mismatch(from, to).in1 - from.begin();
  from = from.drop_front(leading);
  to = to.drop_front(leading);
  size_t trailing = 0;
  for (; !from.empty() && !to.empty() && from.back() == to.back(); ++trailing) {
    from = from.drop_back();
    to = to.drop_back();
  }
  Shape result(index.take_front(leading));
  Dim offset = kernel::linearize(index.slice(leading, from.size()), from);
  result.append(kernel::delinearize(offset, to, ranges));
  llvm::append_range(result, index.take_back(trailing));
  return result;
}

Shape dlc::getSourceIndex(Operation *view, ArrayRef<Dim> index,
                          const IndexRanges &ranges) {
  ArrayRef<Dim> source = getShape(view->getOperand(0));
  ArrayRef<Dim> result = getShape(view->getResult(0));
  return llvm::TypeSwitch<Operation *, Shape>(view)
      .Case([&](ReshapeOp) {
        return reshapeIndex(index, result, source, ranges);
      })
      .Case([&](TransposeOp op) {
        return Shape(mlir::applyPermutation(
            index, mlir::invertPermutationVector(op.getPermutation())));
      })
      .Case([&](SliceOp op) {
        Shape moved(op.getStarts());
        for (auto [start, position, step] :
             llvm::zip(moved, index, op.getSteps()))
          start += position * step;
        return moved;
      })
      .Case([&](ReindexOp op) {
        IndexMap values;
        for (auto [id, position] : llvm::enumerate(index))
          values[id] = position;
        return llvm::map_to_vector<4>(
            op.getFormulas(), [&](const Dim &formula) {
              return substituteIndices(formula, values, ranges);
            });
      })
      .Case([&](BroadcastOp) {
        // A stride of 0 where the size is 1, even if only at run time.
        Shape kept(index);
        for (auto [position, from, to] : llvm::zip(kept, source, result))
          if (from != to)
            position *= min(from, 2) - 1;
        return kept;
      });
}

Shape dlc::getResultIndex(Operation *view, ArrayRef<Dim> index,
                          const IndexRanges &ranges) {
  if (auto transpose = dyn_cast<TransposeOp>(view))
    return Shape(mlir::applyPermutation(index, transpose.getPermutation()));
  return reshapeIndex(index, getShape(view->getOperand(0)),
                      getShape(view->getResult(0)), ranges);
}
