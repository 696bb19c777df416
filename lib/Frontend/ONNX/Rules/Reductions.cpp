// Import rules for reductions, softmax and running sums.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

//===----------------------------------------------------------------------===//
// Reductions, which keep their axes with size 1
//===----------------------------------------------------------------------===//

using Reduction = Value (*)(GraphBuilder &b, Value x, ArrayRef<int64_t> axes);

template <Combiner combiner>
static Value reduce(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  return b.reduce(combiner, x, axes);
}

static Value mean(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  return b.mean(x, axes);
}

static Value sumSquare(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  return b.reduce(Combiner::Sum, b.apply(Fn::Mul, {x, x}), axes);
}

static Value normL1(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  return b.reduce(Combiner::Sum, b.apply(Fn::Abs, x), axes);
}

static Value normL2(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  return b.apply(Fn::Sqrt, sumSquare(b, x, axes));
}

static Value logSum(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  return b.apply(Fn::Log, b.reduce(Combiner::Sum, x, axes));
}

static Value logSumExp(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  // Shifting by an infinite maximum would make NaNs.
  Value shift = b.reduce(Combiner::Max, x, axes);
  Value isFinite = b.apply(Fn::Lt, b.apply(Fn::Abs, shift), HUGE_VAL);
  shift = b.apply(Fn::Select, {isFinite, shift, scalarLike(b, x, 0)});
  Value powers = b.apply(Fn::Exp, b.apply(Fn::Sub, {x, shift}));
  return b.apply(Fn::Add, {logSum(b, powers, axes), shift});
}

/// Extends a reduction of floats to integers.
template <Reduction reduction>
static Value asFloats(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  Type type = getElementType(x);
  x = b.convert(x, type.isFloat() ? type : b.getF64Type());
  return b.convert(reduction(b, x, axes), type);
}

static Value dropUnlessKept(GraphBuilder &b, Node &node, Value x,
                            ArrayRef<int64_t> axes) {
  if (node.getFlag("keepdims"))
    return x;
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(getShape(x)))
    if (!llvm::is_contained(axes, axis))
      shape.push_back(size);
  return b.reshape(x, shape);
}

template <Reduction reduction>
static Value importReduce(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Ints axes = node.has("axes") ? node.getAxes("axes", getRank(x)) : Ints();
  if (axes.empty() && !node.getFlag("noop_with_empty_axes"))
    axes = getAxesFrom(0, x);
  llvm::sort(axes);
  return dropUnlessKept(b, node, reduction(b, x, axes), axes);
}

template <Reduction reduction>
static Value importGlobalPool(GraphBuilder &b, Node &node) {
  Value x = node.getInputOfRank(2);
  return reduction(b, x, getAxesFrom(2, x));
}

static Value importLpNormalization(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t p = node.getInt("p");
  if (p != 1 && p != 2)
    refuse("'p' must be 1 or 2");
  Value norm = (p == 1 ? normL1 : normL2)(b, x, node.getAxis());
  return b.apply(Fn::Select, {b.apply(Fn::Eq, norm, 0), scalarLike(b, x, 0),
                              b.apply(Fn::Div, {x, norm})});
}

/// The first or last index of the extreme element. As in numpy, NaN is the most
/// extreme.
static Value findExtreme(GraphBuilder &b, Combiner combiner, Value x,
                         int64_t axis, bool last) {
  Value hit = b.apply(Fn::Eq, {x, b.reduce(combiner, x, axis)});
  if (getElementType(x).isFloat())
    hit = b.apply(Fn::Or, {hit, logicalNot(b, b.apply(Fn::Eq, {x, x}))});
  Combiner choice = last ? Combiner::Max : Combiner::Min;
  Value indices = b.apply(Fn::Select, {hit, iotaAlong(b, getShape(x), axis),
                                       b.identity(choice, b.getI64Type())});
  return b.reduce(choice, indices, axis);
}

template <Combiner combiner>
static Value importArgExtreme(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t axis = node.getAxis();
  b.require(Relation::Le, 1, getShape(x)[axis], "the axis is empty");
  Value index =
      findExtreme(b, combiner, x, axis, node.getFlag("select_last_index"));
  return dropUnlessKept(b, node, index, axis);
}

//===----------------------------------------------------------------------===//
// Functions of rows
//===----------------------------------------------------------------------===//

static Value softmax(GraphBuilder &b, Value x, int64_t axis) {
  return b.softmax(x, axis);
}

static Value logSoftmax(GraphBuilder &b, Value x, int64_t axis) {
  x = b.apply(Fn::Sub, {x, b.reduce(Combiner::Max, x, axis)});
  return b.apply(Fn::Sub, {x, logSum(b, b.apply(Fn::Exp, x), axis)});
}

static Value hardmax(GraphBuilder &b, Value x, int64_t axis) {
  Value index = findExtreme(b, Combiner::Max, x, axis, /*last=*/false);
  return b.convert(b.apply(Fn::Eq, {index, iotaAlong(b, getShape(x), axis)}),
                   getElementType(x));
}

/// Before opset 13, a row is all the axes from `axis` on.
template <Value (*function)(GraphBuilder &, Value, int64_t)>
static Value importRowwise(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t axis = node.getAxis();
  Value rows = node.getVersion() < 13 ? mergeFrom(b, x, axis) : x;
  return b.reshape(function(b, rows, axis), getShape(x));
}

/// For each element of a matrix, the sum of those before it in its row.
///
/// Summing each prefix afresh is quadratic, so that is done only within blocks,
/// and again for the blocks' totals. With two levels the work is linear up to
/// tens of millions of elements in a row.
static Value sumPrefixes(GraphBuilder &b, Value x, int levels = 2) {
  constexpr int64_t block = 32;
  Dim rows = getShape(x)[0];
  Dim size = getShape(x)[1];
  Value zero = scalarLike(b, x, 0);
  if (levels == 0 || provablyLessEqual(size, block)) {
    Value isBefore =
        b.apply(Fn::Lt, {b.iota(size), iotaAlong(b, {size, size}, 0)});
    Value terms =
        b.apply(Fn::Select, {isBefore, b.reshape(x, {rows, 1, size}), zero});
    return b.reshape(b.reduce(Combiner::Sum, terms, 2), {rows, size});
  }
  Dim blocks = ceilDiv(size, block);
  x = b.pad(x, zero, {0, 0}, {0, blocks * block - size});
  x = b.reshape(x, {rows * blocks, block});
  Value totals = b.reshape(b.reduce(Combiner::Sum, x, 1), {rows, blocks});
  Value earlier =
      b.reshape(sumPrefixes(b, totals, levels - 1), {rows * blocks, 1});
  Value sums = b.apply(Fn::Add, {earlier, sumPrefixes(b, x)});
  return b.sliceAxis(b.reshape(sums, {rows, blocks * block}), 1, 0, size);
}

static Value importCumSum(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t last = getRank(x) - 1;
  int64_t axis = normalizeAxis(node.getInts("axis", 1, 0).front(), last + 1);
  auto orient = [&](Value rows) {
    return node.getFlag("reverse") ? reverse(b, rows, 1) : rows;
  };
  Value moved = b.moveAxis(x, axis, last);
  ArrayRef<Dim> shape = getShape(moved);
  Value rows = b.reshape(moved, {product(shape.drop_back()), shape.back()});
  Value sums = orient(sumPrefixes(b, orient(rows)));
  sums = b.moveAxis(b.reshape(sums, shape), last, axis);
  return node.getFlag("exclusive") ? sums : b.apply(Fn::Add, {sums, x});
}

ArrayRef<Rule> onnx_import::getReductionRules() {
  static constexpr Rule rules[] = {
      {"ArgMax", importArgExtreme<Combiner::Max>},
      {"ArgMin", importArgExtreme<Combiner::Min>},
      {"CumSum", importCumSum},
      {"GlobalAveragePool", importGlobalPool<mean>},
      {"GlobalMaxPool", importGlobalPool<reduce<Combiner::Max>>},
      {"Hardmax", importRowwise<hardmax>},
      {"LogSoftmax", importRowwise<logSoftmax>},
      {"LpNormalization", importLpNormalization},
      {"ReduceL1", importReduce<normL1>},
      {"ReduceL2", importReduce<asFloats<normL2>>},
      {"ReduceLogSum", importReduce<asFloats<logSum>>},
      {"ReduceLogSumExp", importReduce<asFloats<logSumExp>>},
      {"ReduceMax", importReduce<reduce<Combiner::Max>>},
      {"ReduceMean", importReduce<mean>},
      {"ReduceMin", importReduce<reduce<Combiner::Min>>},
      {"ReduceProd", importReduce<reduce<Combiner::Prod>>},
      {"ReduceSum", importReduce<reduce<Combiner::Sum>>},
      {"ReduceSumSquare", importReduce<sumSquare>},
      {"Softmax", importRowwise<softmax>},
  };
  return rules;
}
