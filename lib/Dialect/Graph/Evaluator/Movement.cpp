// Evaluates the primitives that move elements. Most are a copy from one
// strided layout to another.

#include "Primitives.h"
#include "Scalars.h"

using namespace dlc;
using namespace dlc::graph;

static void copy(ArrayRef<int64_t> shape, const Tensor &source, Layout from,
                 Tensor &target, Layout to) {
  // Halving down to blocks that fit the cache keeps large transposes quick.
  constexpr int64_t blockSize = 1 << 14;
  if (llvm::product_of(shape) > blockSize) {
    size_t axis = llvm::max_element(shape) - shape.begin();
    SmallVector<int64_t> half(shape);
    half[axis] /= 2;
    copy(half, source, from, target, to);
    from.advance(axis, half[axis]);
    to.advance(axis, half[axis]);
    half[axis] = shape[axis] - half[axis];
    return copy(half, source, std::move(from), target, std::move(to));
  }
  withElementType(source.getElementType(), [&]<typename T>(T) {
    const T *input = source.getElements<T>().data();
    T *output = target.getMutableElements<T>().data();
    forEachPosition(shape, from, to,
                    [=](int64_t i, int64_t j) { output[j] = input[i]; });
  });
}

/// Fills the whole of `target`.
static void fill(Tensor &target, const Tensor &source, const Layout &from) {
  copy(target.getShape(), source, from, target,
       Layout::rowMajor(target.getShape()));
}

/// Copies the whole of `source`.
static void place(const Tensor &source, Tensor &target, const Layout &to) {
  copy(source.getShape(), source, Layout::rowMajor(source.getShape()), target,
       to);
}

/// For dynamic sizes that no `graph.assert` has ruled out.
static LogicalResult emitShapeError(Operation *op, Evaluation e) {
  return op->emitOpError("cannot make [")
         << e.result.getShape() << "] from [" << e.getInput().getShape() << "]";
}

LogicalResult graph::compute(ReshapeOp op, Evaluation e) {
  if (e.getInput().getNumElements() != e.result.getNumElements())
    return emitShapeError(op, e);
  llvm::copy(e.getInput().getBytes(), e.result.getMutableBytes().begin());
  return success();
}

LogicalResult graph::compute(BroadcastOp op, Evaluation e) {
  ArrayRef<int64_t> shape = e.getInput().getShape();
  for (auto [from, to] : llvm::zip_equal(shape, e.result.getShape()))
    if (from != 1 && from != to)
      return emitShapeError(op, e);
  fill(e.result, e.getInput(), Layout::repeating(shape));
  return success();
}

LogicalResult graph::compute(TransposeOp op, Evaluation e) {
  Layout from = Layout::rowMajor(e.getInput().getShape());
  from.strides = mlir::applyPermutation(from.strides, op.getPermutation());
  fill(e.result, e.getInput(), from);
  return success();
}

LogicalResult graph::compute(SliceOp op, Evaluation e) {
  if (e.result.getNumElements() == 0)
    return success();
  Layout from = Layout::rowMajor(e.getInput().getShape());
  for (auto [axis, size, count, first, step] :
       llvm::enumerate(e.getInput().getShape(), e.result.getShape(), e.dims,
                       op.getSteps())) {
    int64_t last = first + (count - 1) * step;
    if (std::min(first, last) < 0 || std::max(first, last) >= size)
      return emitShapeError(op, e);
    from.advance(axis, first);
    from.strides[axis] *= count == 1 ? 0 : step;
  }
  fill(e.result, e.getInput(), from);
  return success();
}

LogicalResult graph::compute(ReindexOp op, Evaluation e) {
  Shape formulas =
      llvm::map_to_vector<4>(op.getFormulas(), [&](const Dim &formula) {
        return substituteSymbols(formula, e.symbols);
      });
  SmallVector<int64_t> strides = mlir::computeStrides(e.result.getShape());
  int64_t width = getByteWidth(e.result.getElementType());
  for (int64_t number : llvm::seq(e.result.getNumElements())) {
    SmallVector<int64_t> index = mlir::delinearize(number, strides);
    int64_t offset = 0;
    for (auto [formula, size] :
         llvm::zip_equal(formulas, e.getInput().getShape())) {
      int64_t position = substitute(formula, [&](const Atom &atom) {
                           return Dim(index[atom.id]);
                         }).getConstantTerm();
      if (position < 0 || position >= size)
        return emitShapeError(op, e);
      offset = offset * size + position;
    }
    llvm::copy(e.getInput().getBytes().slice(offset * width, width),
               &e.result.getMutableBytes()[number * width]);
  }
  return success();
}

LogicalResult graph::compute(PadOp op, Evaluation e) {
  Layout to = Layout::rowMajor(e.result.getShape());
  for (auto [axis, size, padded, low] :
       llvm::enumerate(e.getInput().getShape(), e.result.getShape(), e.dims)) {
    if (low < 0 || low + size > padded)
      return emitShapeError(op, e);
    to.advance(axis, low);
  }
  fill(e.result, *e.operands.back(), {0, SmallVector<int64_t>(e.dims.size())});
  place(e.getInput(), e.result, to);
  return success();
}

LogicalResult graph::compute(ConcatOp op, Evaluation e) {
  Layout to = Layout::rowMajor(e.result.getShape());
  for (const Tensor *part : e.operands) {
    place(*part, e.result, to);
    to.advance(op.getAxis(), part->getShape()[op.getAxis()]);
  }
  return success();
}

/// For each element that a gather or scatter picks, in order, calls `visit`
/// with its position in the input and its number.
template <typename Op, typename Visit>
static LogicalResult forEachPicked(Op op, Evaluation e, Visit visit) {
  // Treat the input as [outer, choices, row].
  auto indices = e.operands.take_back(op.getIndices().size());
  ArrayRef<int64_t> shape = e.getInput().getShape();
  ArrayRef<int64_t> indexed = shape.slice(op.getAxis(), indices.size());
  int64_t choices = llvm::product_of(indexed);
  int64_t row =
      llvm::product_of(shape.drop_front(op.getAxis() + indices.size()));

  std::vector<int64_t> chosen(indices.front()->getNumElements());
  for (auto [tensor, size] : llvm::zip_equal(indices, indexed)) {
    for (auto [choice, index] :
         llvm::zip_equal(chosen, tensor->template getElements<int64_t>())) {
      if (index < -size || index >= size)
        return mlir::emitError(op.getLoc(), "index ")
               << index << " is out of range for an axis of size " << size;
      choice = choice * size + (index < 0 ? index + size : index);
    }
  }

  int64_t number = 0;
  for (int64_t outer :
       llvm::seq(llvm::product_of(shape.take_front(op.getAxis()))))
    for (int64_t choice : chosen)
      for (int64_t i : llvm::seq(row))
        visit((outer * choices + choice) * row + i, number++);
  return success();
}

LogicalResult graph::compute(GatherOp op, Evaluation e) {
  return withElementType(e.result.getElementType(), [&]<typename T>(T) {
    ArrayRef<T> input = e.getInput().getElements<T>();
    auto result = e.result.getMutableElements<T>();
    return forEachPicked(op, e, [&](int64_t position, int64_t number) {
      result[number] = input[position];
    });
  });
}

LogicalResult graph::compute(ScatterOp op, Evaluation e) {
  llvm::copy(e.getInput().getBytes(), e.result.getMutableBytes().begin());
  std::optional<Combiner> combiner = op.getCombiner();
  return withElementType(e.result.getElementType(), [&]<typename T>(T) {
    ArrayRef<T> updates = e.operands[1]->getElements<T>();
    auto result = e.result.getMutableElements<T>();
    return forEachPicked(op, e, [&](int64_t position, int64_t number) {
      result[position] =
          combiner ? static_cast<T>(applyScalar(
                         getFn(*combiner), result[position], updates[number]))
                   : updates[number];
    });
  });
}

template <typename Word>
static LogicalResult descend(DescendOp op, Evaluation e) {
  ArrayRef<Word> keys = e.getInput().getElements<Word>(),
                 nodes = e.operands[1]->getElements<Word>();
  auto columns = static_cast<size_t>(e.getInput().getShape().back());
  Word *result = e.result.getMutableElements<Word>().data();
  for (int64_t row : llvm::seq(e.result.getShape().front())) {
    for (size_t node : e.operands[2]->getElements<Word>()) {
      bool goesOn = true;
      for (size_t steps = 0; goesOn && node < nodes.size() / 2; ++steps) {
        Word link = nodes[2 * node], operand = nodes[2 * node + 1];
        Word column =
            link >> 1 & llvm::maskTrailingOnes<Word>(op.getColumnBits());
        if (column >= columns || steps > nodes.size())
          return op.emitOpError("has a cycle, or a column that does not exist");
        Word key = keys[row * columns + column];
        bool isSet =
            std::cmp_greater_equal(column, op.getSets().value_or(columns));
        node = (link >> (op.getColumnBits() + 1)) +
               (isSet ? (key & operand) != 0 : key > operand);
        goesOn = link & 1;
      }
      if (node >= nodes.size() / 2)
        return op.emitOpError("reaches a node that does not exist");
      *result++ = nodes[2 * node + 1];
    }
  }
  return success();
}

LogicalResult graph::compute(DescendOp op, Evaluation e) {
  return e.result.getElementType().isInteger(32) ? descend<uint32_t>(op, e)
                                                 : descend<uint64_t>(op, e);
}
