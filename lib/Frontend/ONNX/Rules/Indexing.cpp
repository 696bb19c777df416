// Import rules that read, write or mask elements by their indices.

#include "Rules.h"

#include "llvm/ADT/StringSwitch.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value importGather(GraphBuilder &b, Node &node) {
  return b.gather(node.getInput(), node.getInput(1), node.getAxis());
}

/// For the operators whose indices replace those of one axis.
static SmallVector<Value> getElementIndices(GraphBuilder &b, Node &node) {
  Value given = node.getInput(1);
  if (getRank(node.getInput()) != getRank(given))
    refuse("the data and the indices have different ranks");
  int64_t indexed = node.getAxis();
  return llvm::map_to_vector(getAxesFrom(0, given), [&](int64_t axis) -> Value {
    return axis == indexed ? given : iotaAlong(b, getShape(given), axis);
  });
}

static Value importGatherElements(GraphBuilder &b, Node &node) {
  return b.gather(node.getInput(), getElementIndices(b, node), 0);
}

/// How many axes, from `first` on, each row of the second input indexes.
static int64_t getIndexDepth(Node &node, int64_t first) {
  ArrayRef<Dim> data = getShape(node.getInput(0));
  ArrayRef<Dim> indices = getShape(node.getInput(1));
  int64_t depth = indices.empty() ? 0 : indices.back().asConstant().value_or(0);
  if (first < 0 || first >= std::ssize(indices) || depth < 1 ||
      first + depth > std::ssize(data))
    refuse("indices of shape " + toString(indices) + " cannot index " +
           toString(data));
  return depth;
}

/// For the operators whose indices are rows, after some axes of batch.
static SmallVector<Value> getRowIndices(GraphBuilder &b, Node &node) {
  Value given = node.getInput(1);
  int64_t batchRank = node.getInt("batch_dims", 0);
  int64_t depth = getIndexDepth(node, batchRank);
  ArrayRef<Dim> shape = getShape(given).drop_back();
  SmallVector<Value> indices;
  for (int64_t axis : llvm::seq(batchRank))
    indices.push_back(iotaAlong(b, shape, axis));
  for (int64_t i : llvm::seq(depth))
    indices.push_back(pick(b, given, std::ssize(shape), i));
  return indices;
}

static Value importGatherND(GraphBuilder &b, Node &node) {
  return b.gather(node.getInput(), getRowIndices(b, node), 0);
}

/// Over an element and its updates. Each term is divided before it is added,
/// since their sum may overflow; for integers, the remainders add up apart.
static Value scatterMean(GraphBuilder &b, const Expr &x, const Expr &updates,
                         ArrayRef<Value> indices) {
  Type type = getElementType(x);
  if (type.isInteger(1))
    refuse("booleans have no mean");
  Type wide = type.isFloat()               ? Type(b.getF64Type())
              : type.isUnsignedInteger(64) ? type
                                           : b.getI64Type();
  auto add = [&](Value own, Value others) {
    return Expr(b, b.scatter(own, others, indices, 0, Combiner::Sum));
  };
  Expr counts = add(fill(b, wide, 1, getShape(x)), b.scalar(wide, 1));
  Value picked = b.gather(counts, indices, 0);
  Expr quotients = add(x.to(wide) / counts, updates.to(wide) / picked);
  if (type.isFloat())
    return quotients.to(type);
  Expr rests = add(x.to(wide) % counts, updates.to(wide) % picked);
  return (quotients + rests / counts - (rests % counts < 0).to(wide)).to(type);
}

template <SmallVector<Value> (*getIndices)(GraphBuilder &, Node &)>
static Value importScatter(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  bool isBoolean = getElementType(x).isInteger(1);
  StringRef reduction =
      node.getChoice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mean")
    return scatterMean(b, {b, x}, {b, node.getInput(2)}, getIndices(b, node));
  auto combiner = llvm::StringSwitch<std::optional<Combiner>>(reduction)
                      .Case("add", isBoolean ? Combiner::Max : Combiner::Sum)
                      .Case("mul", isBoolean ? Combiner::Min : Combiner::Prod)
                      .Case("max", Combiner::Max)
                      .Case("min", Combiner::Min)
                      .Default(std::nullopt);
  return b.scatter(x, node.getInput(2), getIndices(b, node), 0, combiner);
}

static Value importTensorScatter(GraphBuilder &b, Node &node) {
  Value cache = node.getInput();
  Value update = expectRank(b, node.getInput(1), getRank(cache), "update");
  int64_t axis = node.getAxis();
  if (axis == 0)
    refuse("'axis' must not be that of the batch");
  ArrayRef<Dim> shape = getShape(update).take_front(axis + 1);
  SmallVector<Value> indices;
  for (int64_t leading : llvm::seq(axis))
    indices.push_back(iotaAlong(b, shape, leading));
  Expr position = iotaAlong(b, shape, axis);
  if (Value starts = node.getInput(2))
    position = position + alignTo(b, starts, 0, axis + 1);
  if (node.getChoice("mode", {"linear", "circular"}) == "circular")
    position = position % max(getShape(cache)[axis], 1);
  indices.push_back(position);
  return b.scatter(cache, update, indices, 0);
}

/// For each element of the last two axes, the number of its diagonal.
static Value getDiagonals(GraphBuilder &b, Node &node) {
  ArrayRef<Dim> shape = getShape(node.getInputOfRank(2)).take_back(2);
  return b.apply(Fn::Sub, {iotaAlong(b, shape, 1), iotaAlong(b, shape, 0)});
}

static Value importTrilu(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Value lower = node.has("k") ? node.getScalar("k") : b.sizes(Dim(0), {});
  Value upper = getDiagonals(b, node);
  if (!node.getFlag("upper"))
    std::swap(lower, upper);
  return b.apply(Fn::Select,
                 {b.apply(Fn::Le, {lower, upper}), x, scalarLike(b, x, 0)});
}

static Value importEyeLike(GraphBuilder &b, Node &node) {
  if (getRank(node.getInput()) != 2)
    refuse("the input must be a matrix");
  Value eye = b.apply(Fn::Eq, {getDiagonals(b, node), node.getScalar("k")});
  return b.convert(eye, node.has("dtype") ? node.getElementType("dtype")
                                          : getElementType(node.getInput()));
}

static Value importOneHot(GraphBuilder &b, Node &node) {
  Value indices = b.convert(node.getInput(), b.getI64Type());
  Value depth = b.convert(node.getScalar("depth"), b.getI64Type());
  Value values = b.reshape(node.getInput(2), Dim(2));
  if (node.getVersion() >= 11)
    indices =
        b.apply(Fn::Select, {b.apply(Fn::Lt, indices, 0),
                             b.apply(Fn::Add, {indices, depth}), indices});

  Shape shape(getShape(indices));
  int64_t axis = normalizeAxis(node.getInt("axis"), std::ssize(shape) + 1);
  shape.insert(shape.begin() + axis, 1);
  indices = b.reshape(indices, shape);
  shape[axis] = requireSize(b, node.evaluate(depth, "'depth'").front(),
                            "'depth' is negative");
  Value isHot = b.apply(Fn::Eq, {indices, iotaAlong(b, shape, axis)});
  return b.apply(Fn::Select, {isHot, b.sliceAxis(values, 0, 1, 1),
                              b.sliceAxis(values, 0, 0, 1)});
}

ArrayRef<Rule> onnx_import::getIndexingRules() {
  static constexpr Rule rules[] = {
      {"EyeLike", importEyeLike, Rule::AsStored},
      {"Gather", importGather, Rule::AsStored},
      {"GatherElements", importGatherElements, Rule::AsStored},
      {"GatherND", importGatherND, Rule::AsStored},
      {"OneHot", importOneHot, Rule::AsStored},
      {"Scatter", importScatter<getElementIndices>},
      {"ScatterElements", importScatter<getElementIndices>},
      {"ScatterND", importScatter<getRowIndices>},
      {"TensorScatter", importTensorScatter, Rule::AsStored},
      {"Trilu", importTrilu, Rule::AsStored},
  };
  return rules;
}
