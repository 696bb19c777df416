// Import rules for reductions, softmax and running totals.

#include "Axes.h"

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

/// Each axis becomes two, one to keep and one to reduce. Data decides which of
/// them has the size, and which is 1.
static Value reduceAtRunTime(GraphBuilder &b, Node &node, Reduction reduction) {
  Value x = node.getInput();
  Expr isReduced = getAxisMask(b, node, "axes", getRank(x));
  Expr sizes = listSizes(b, getShape(x));
  Shape split = b.bind(
      stack(b, {(~isReduced).select(sizes, 1), isReduced.select(sizes, 1)}));
  Shape kept;
  Ints axes;
  for (int64_t axis : llvm::seq(getRank(x))) {
    kept.push_back(split[2 * axis]);
    axes.push_back(2 * axis + 1);
  }
  return b.reshape(reduction(b, b.reshape(x, split), axes),
                   node.getFlag("keepdims") ? kept
                                            : dropAxes(b, node, getShape(x)));
}

template <Reduction reduction>
static Value importReduce(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  if (!node.isStatic("axes"))
    return reduceAtRunTime(b, node, reduction);
  Ints axes = node.getAxes("axes", getRank(x));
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

Expr onnx_import::findExtreme(GraphBuilder &b, Combiner combiner, Value x,
                              int64_t axis, bool last) {
  Value hit = b.apply(Fn::Eq, {x, b.reduce(combiner, x, axis)});
  if (getElementType(x).isFloat())
    hit = b.apply(Fn::Or, {hit, logicalNot(b, b.apply(Fn::Eq, {x, x}))});
  Combiner choice = last ? Combiner::Max : Combiner::Min;
  Value indices = b.apply(Fn::Select, {hit, iotaAlong(b, getShape(x), axis),
                                       b.identity(choice, b.getI64Type())});
  return {b, b.reduce(choice, indices, axis)};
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
  Value index = findExtreme(b, Combiner::Max, x, axis);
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

template <Combiner combiner>
static Value importCumulative(GraphBuilder &b, Node &node) {
  AroundAxis around(b, node, getShape(node.getInput()));
  auto orient = [&](Value rows) {
    return node.getFlag("reverse") ? reverse(b, rows, 1) : rows;
  };
  Value x = orient(b.reshape(node.getInput(), around.merged));
  if (node.getFlag("exclusive"))
    x = b.sliceAxis(
        b.pad(x, b.identity(combiner, getElementType(x)), {0, 1, 0}, {0, 0, 0}),
        1, 0, around.merged[1]);
  return b.reshape(orient(b.scan(combiner, x, 1)), around.original);
}

static Value importGlobalLpPool(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInputOfRank(2));
  auto p = static_cast<double>(node.getInt("p"));
  return x.apply(Fn::Abs)
      .apply(Fn::Pow, p)
      .sum(getAxesFrom(2, x))
      .apply(Fn::Pow, 1 / p);
}

ArrayRef<Rule> onnx_import::getReductionRules() {
  static constexpr Rule rules[] = {
      {"ArgMax", importArgExtreme<Combiner::Max>},
      {"ArgMin", importArgExtreme<Combiner::Min>},
      {"CumProd", importCumulative<Combiner::Prod>},
      {"CumSum", importCumulative<Combiner::Sum>},
      {"GlobalAveragePool", importGlobalPool<mean>},
      {"GlobalLpPool", importGlobalLpPool},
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
