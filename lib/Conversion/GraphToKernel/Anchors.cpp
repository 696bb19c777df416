// The loops of each operation that reduces.

#include "KernelBuilder.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"

using namespace dlc;
using namespace dlc::graph;
namespace arith = mlir::arith;
namespace math = mlir::math;

//===----------------------------------------------------------------------===//
// Contractions and windows
//===----------------------------------------------------------------------===//

void KernelBuilder::buildAnchor(MatMulOp op) {
  forEach(op.getType().getShape(),
          [&](Index index) { finish(index, multiply(op, index)); });
}

Value KernelBuilder::multiply(MatMulOp op, Index index) {
  if (plan.decodesWeights(op)) {
    Value sum = reduce(
        kernel::Combiner::Sum, getScalarType(op), getShape(op.getLhs()).back(),
        [&](Index k) -> Value {
          int64_t last = getRank(op) - 1;
          Value lhs = kernel::LoadOp::create(
              *this, locate(op.getLhs(), withSize(index, last, k.front())));
          return arith::MulFOp::create(
              *this, lhs,
              getElement(op.getRhs(), withSize(index, last - 1, k.front())));
        });
    sum.getDefiningOp<kernel::ReduceOp>().setPrecision(op.getPrecision());
    return sum;
  }
  SmallVector<kernel::Loop> depth = makeLoops(getShape(op.getLhs()).back());
  Shape left(index);
  Shape right(index);
  left.back() = right.end()[-2] = getIndices(depth).front();
  const Attention *attention = plan.getAttention(op);
  if (!attention) {
    kernel::Access lhs = locate(op.getLhs(), left);
    return kernel::DotOp::create(
        *this, getScalarType(op), lhs, locate(op.getRhs(), right), depth,
        op.getPrecision() == getI8Type() ? nullptr : op.getPrecisionAttr());
  }

  SoftmaxOp softmax = attention->softmax;
  sources.insert(softmax.getLoc());
  Shape scores = kernel::delinearize(
      kernel::linearize(index.drop_back(2), getShape(op).drop_back(2)),
      getShape(softmax).drop_back(2), ranges);
  scores.append(left.end() - 2, left.end());
  auto attend = kernel::AttendOp::create(
      *this, getScalarType(op), locate(op.getRhs(), right), depth.front());
  attend.setPrecision(op.getPrecision());
  if (attention->rounding)
    attend.setRounded(attention->rounding);
  attend.setGuarded(attention->isGuarded);
  InsertionGuard guard(*this);
  setInsertionPointToStart(attend.getBody());
  kernel::YieldOp::create(*this, getElement(softmax.getInput(), scores));
  return attend;
}

/// The element of the input at `within` the window of `output`.
template <typename Op>
static Shape slide(Op op, ArrayRef<Dim> output, ArrayRef<Dim> within) {
  Shape input(output);
  for (auto [position, tap, stride, dilation] : llvm::zip(
           llvm::drop_begin(input), within, op.getStrides(), op.getDilations()))
    position = position * stride + tap * dilation;
  return input;
}

/// See `kernel.dot`. Null if there is none.
static mlir::DenseI64ArrayAttr findCentre(ConvOp op) {
  auto pad = op.getInput().getDefiningOp<PadOp>();
  ArrayRef<Dim> image = getShape(op).drop_front().drop_back();
  if (!pad || matchSplat(pad.getFiller()) != 0.0 || asConstants(image) ||
      getShape(pad.getInput()).drop_front().drop_back() != image ||
      llvm::product_of(op.getStrides()) * llvm::product_of(op.getDilations()) !=
          1)
    return nullptr;
  auto low = asConstants(pad.getLow().drop_front().drop_back());
  return low ? mlir::DenseI64ArrayAttr::get(op.getContext(), *low) : nullptr;
}

void KernelBuilder::buildAnchor(ConvOp op) {
  ArrayRef<Dim> filter = getShape(op.getFilter());
  Dim channelsPerGroup = filter.end()[-2];
  Dim featuresPerGroup = floorDiv(filter.back(), op.getGroups());
  Shape extents(op.getType().getShape().drop_back());
  extents.append({op.getGroups(), featuresPerGroup});

  forEach(extents, [&](Index index) {
    const Dim &group = index.end()[-2];
    Shape output(index.drop_back());
    output.back() = group * featuresPerGroup + index.back();

    SmallVector<kernel::Loop> depth = makeLoops(filter.drop_back());
    Shape weight = getIndices(depth);
    Shape input = slide(op, output, weight);
    input.back() = group * channelsPerGroup + weight.back();
    weight.push_back(output.back());
    kernel::Access lhs = locate(op.getInput(), input);
    auto dot = kernel::DotOp::create(*this, getScalarType(op), lhs,
                                     locate(op.getFilter(), weight), depth,
                                     op.getPrecisionAttr());
    dot.setCentreAttr(findCentre(op));
    finish(output, dot);
  });
}

static kernel::Combiner convertCombiner(Combiner combiner, Value tensor) {
  Type type = getElementType(tensor);
  bool isUnsigned = type.isUnsignedInteger() || type.isInteger(1);
  switch (combiner) {
  case Combiner::Sum:
    return kernel::Combiner::Sum;
  case Combiner::Prod:
    return kernel::Combiner::Prod;
  case Combiner::Max:
    return isUnsigned ? kernel::Combiner::UMax : kernel::Combiner::Max;
  case Combiner::Min:
    return isUnsigned ? kernel::Combiner::UMin : kernel::Combiner::Min;
  }
}

Value KernelBuilder::combine(Combiner combiner, Value tensor, Value lhs,
                             Value rhs) {
  return arith::getReductionOp(
      getArithKind(convertCombiner(combiner, tensor), lhs.getType()), *this,
      getLoc(), lhs, rhs);
}

void KernelBuilder::buildAnchor(PoolOp op) {
  forEach(op.getType().getShape(), [&](Index index) {
    finish(index,
           reduce(convertCombiner(op.getCombiner(), op), getScalarType(op),
                  Shape(op.getWindow()), [&](Index within) {
                    return getElement(op.getInput(), slide(op, index, within));
                  }));
  });
}

/// The two tensors of which the terms are a function, if each repeats along an
/// axis of the result that the other has. A register tile then reuses both.
static SmallVector<Value> findPair(ReduceOp op, const FusionPlan &plan) {
  Type type = getElementType(op);
  if (!plan.options.fusesPairSums || op.getCombiner() != Combiner::Sum ||
      !type.isFloat())
    return {};
  llvm::SetVector<Value> tree;
  tree.insert(op.getInput());
  SmallVector<Value> pair;
  for (size_t i = 0; i < tree.size(); ++i) {
    Value value = tree[i];
    if (auto inner = value.getDefiningOp<ElementwiseOp>();
        inner && !plan.isMaterialized(value)) {
      // A kernel.check has no place in a term.
      if (!getElementType(value).isFloat() &&
          !getElementType(value).isInteger(1))
        return {};
      tree.insert_range(inner.getInputs());
    } else if (Value source = skipBroadcast(value);
               !source.getDefiningOp<ConstantOp>() ||
               plan.isMaterialized(value) || product(getShape(source)) != 1) {
      pair.push_back(value);
    }
  }
  auto canBeOperand = [&](Value operand, Value other) {
    Value stored = operand;
    while (!plan.isMaterialized(stored) && isView(stored.getDefiningOp()))
      stored = stored.getDefiningOp()->getOperand(0);
    return plan.isMaterialized(stored) && getElementType(operand) == type &&
           llvm::any_of(getAxesFrom(0, op), [&](int64_t axis) {
             return getShape(op)[axis] != 1 &&
                    getShape(skipBroadcast(operand))[axis] == 1 &&
                    getShape(skipBroadcast(other))[axis] != 1;
           });
  };
  if (pair.size() != 2 || !canBeOperand(pair[0], pair[1]) ||
      !canBeOperand(pair[1], pair[0]))
    return {};
  return pair;
}

Value KernelBuilder::sumPairs(ReduceOp op, ArrayRef<Value> pair, Index index) {
  Shape extents, position(index);
  for (int64_t axis : op.getAxes())
    extents.push_back(getShape(op.getInput())[axis]);
  SmallVector<kernel::Loop> depth = makeLoops(extents);
  for (auto [axis, loop] : llvm::zip_equal(op.getAxes(), depth))
    position[axis] = loop.index();
  kernel::Access lhs = locate(pair[0], position);
  auto dot = kernel::DotOp::create(*this, getScalarType(op), lhs,
                                   locate(pair[1], position), depth);

  InsertionGuard guard(*this);
  mlir::Block *term = createBlock(&dot.getTerm());
  for (Value operand : pair)
    elements[operand].push_back(
        {term, position, term->addArgument(dot.getType(), getLoc())});
  kernel::YieldOp::create(*this, getElement(op.getInput(), position));
  return dot;
}

Value KernelBuilder::unroll(ReduceOp op, Index index) {
  Shape extents, position(index);
  for (int64_t axis : op.getAxes())
    extents.push_back(getShape(op.getInput())[axis]);
  Value total;
  for (int64_t number : llvm::seq(product(extents).getConstantTerm())) {
    for (auto [axis, each] : llvm::zip_equal(
             op.getAxes(), kernel::delinearize(number, extents, {})))
      position[axis] = each;
    Value term = getElement(op.getInput(), position);
    total = total ? combine(op.getCombiner(), op, total, term) : term;
  }
  return total;
}

void KernelBuilder::buildAnchor(ReduceOp op) {
  if (SmallVector<Value> pair = findPair(op, plan); !pair.empty())
    return forEach(op.getType().getShape(), [&](Index index) {
      finish(index, sumPairs(op, pair, index));
    });

  Shape extents;
  for (int64_t axis : op.getAxes())
    extents.push_back(getShape(op.getInput())[axis]);
  forEach(op.getType().getShape(), [&](Index index) {
    auto getTerm = [&](Index reduced) {
      Shape input(index);
      for (auto [axis, position] : llvm::zip(op.getAxes(), reduced))
        input[axis] = position;
      return getElement(op.getInput(), input);
    };
    finish(index, reduce(convertCombiner(op.getCombiner(), op),
                         getScalarType(op), extents, getTerm));
  });
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

/// Along any axis but the last, a processor takes a block of columns together,
/// so that vectors run across them. With narrower blocks, threads would fight
/// over the cache lines at their edges.
void KernelBuilder::buildAnchor(ScanOp op) {
  ArrayRef<Dim> shape = op.getType().getShape();
  Type type = getScalarType(op);
  int64_t axis = op.getAxis(), last = getRank(op) - 1;
  bool hasColumns = axis != last && shape.back() != 1;
  int64_t width = hasColumns && plan.options.keepsRowsInScratch ? 1024 : 1;
  Shape blocks =
      withSize(withSize(shape, last, ceilDiv(shape.back(), width)), axis, 1);
  forEach(blocks, [&](Index start) {
    Dim first = start.back() * width;
    auto forEachColumn = [&](function_ref<void(const Dim &)> body) {
      if (width == 1)
        return body(0);
      forEach(min(shape.back() - first, width, ranges),
              [&](Index column) { body(column.front()); });
    };
    Value totals =
        kernel::ScratchOp::create(*this, getBufferType(op), Dim(width));
    forEachColumn([&](const Dim &column) {
      Value identity = arith::getIdentityValue(
          getArithKind(convertCombiner(op.getCombiner(), op), type), type,
          *this, getLoc());
      kernel::StoreOp::create(*this, identity, totals, column);
    });
    forEachInOrder(shape[axis], [&](Index position) {
      forEachColumn([&](const Dim &column) {
        Shape index = withSize(withSize(start, last, first + column), axis,
                               position.front());
        Value element = getElement(op.getInput(), index);
        element = combine(
            op.getCombiner(), op,
            kernel::LoadOp::create(*this, kernel::Access{totals, column}),
            element);
        kernel::StoreOp::create(*this, element, totals, column);
        finish(index, element);
      });
    });
  });
}

void KernelBuilder::buildAnchor(SortOp op) {
  int64_t last = getRank(op) - 1;
  const Dim &size = getShape(op.getInput()).back();
  const Dim &count = op.getType().getShape().back();
  forEach(withSize(op.getType().getShape(), last, 1), [&](Index start) {
    Value keys = kernel::ScratchOp::create(*this, getBufferType(op), size);
    Value order = kernel::ScratchOp::create(*this, getBufferType(op), size);
    forEach(size, [&](Index i) {
      Value key = getElement(op.getInput(), withSize(start, last, i.front()));
      kernel::StoreOp::create(*this, key, keys, i.front());
    });
    kernel::SortOp::create(*this, keys, order, size, count);
    forEach(count, [&](Index i) {
      finish(withSize(start, last, i.front()),
             kernel::LoadOp::create(*this, kernel::Access{order, i.front()}));
    });
  });
}

/// One row of a tensor, which passes over it transform step by step. Along the
/// last axis each pass keeps its values in scratch for the next. Along any
/// other, vectors run across rows, and a pass repeats the steps before it. So
/// does one for a very short row, or a target that keeps no rows in scratch.
class KernelBuilder::Row {
public:
  using Step = std::function<Value(Value)>;

  Row(KernelBuilder &builder, Value input, int64_t axis, Index start)
      : builder(builder), input(input), axis(axis), start(start),
        length(getShape(input)[axis]), type(getScalarType(input)) {
    constexpr int64_t shortRow = 4;
    if (axis == getRank(input) - 1 && builder.plan.options.keepsRowsInScratch &&
        !provablyLessEqual(length, shortRow))
      scratch = kernel::ScratchOp::create(
          builder, kernel::BufferType::get(type), length);
  }

  /// From now on, each element is `step` of what it was.
  void transform(Step step) { steps.push_back(std::move(step)); }

  Value reduce(kernel::Combiner combiner, const Step &term = std::identity()) {
    Value result = builder.reduce(combiner, type, length, [&](Index position) {
      Value element = get(position.front());
      if (scratch)
        kernel::StoreOp::create(builder, element, scratch, position.front());
      return term(element);
    });
    if (scratch) {
      isInScratch = true;
      steps.clear();
    }
    return result;
  }

  Value mean(const Step &term = std::identity()) {
    Value sum = reduce(kernel::Combiner::Sum, term);
    return arith::DivFOp::create(
        builder, sum,
        arith::SIToFPOp::create(builder, type, builder.evaluate(length)));
  }

  Value constant(double value) {
    return arith::ConstantOp::create(builder,
                                     builder.getFloatAttr(type, value));
  }

  /// Divides the row by a value, and hands it to the epilogue.
  void finishOver(Value divisor) {
    Value scale = arith::DivFOp::create(builder, constant(1), divisor);
    builder.forEach(length, [&](Index position) {
      builder.finish(
          at(position.front()),
          arith::MulFOp::create(builder, get(position.front()), scale));
    });
  }

private:
  Shape at(const Dim &position) const {
    return withSize(start, axis, position);
  }

  Value get(const Dim &position) {
    Value element =
        isInScratch
            ? kernel::LoadOp::create(builder, kernel::Access{scratch, position})
            : builder.getElement(input, at(position));
    for (const Step &step : steps)
      element = step(element);
    return element;
  }

  KernelBuilder &builder;
  Value input;
  int64_t axis;
  Shape start;
  Dim length;
  Type type;
  Value scratch;
  bool isInScratch = false;
  SmallVector<Step, 2> steps;
};

void KernelBuilder::forEachRow(Value input, int64_t axis,
                               function_ref<void(Row &)> body) {
  forEach(withSize(getShape(input), axis, 1), [&](Index start) {
    Row row(*this, input, axis, start);
    body(row);
  });
}

void KernelBuilder::buildAnchor(SoftmaxOp op) {
  forEachRow(op.getInput(), op.getAxis(), [&](Row &row) {
    Value maximum = row.reduce(kernel::Combiner::Max);
    row.transform([&](Value x) -> Value {
      return math::ExpOp::create(*this,
                                 arith::SubFOp::create(*this, x, maximum));
    });
    row.finishOver(row.reduce(kernel::Combiner::Sum));
  });
}

void KernelBuilder::buildAnchor(NormalizeOp op) {
  forEachRow(op.getInput(), op.getAxis(), [&](Row &row) {
    Value mean = row.mean();
    row.transform([&](Value x) -> Value {
      return arith::SubFOp::create(*this, x, mean);
    });
    Value variance = row.mean(
        [&](Value x) -> Value { return arith::MulFOp::create(*this, x, x); });
    Value epsilon = row.constant(op.getEpsilon().convertToDouble());
    row.finishOver(math::SqrtOp::create(
        *this, arith::AddFOp::create(*this, variance, epsilon)));
  });
}
