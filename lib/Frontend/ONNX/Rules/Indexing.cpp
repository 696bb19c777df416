// Import rules that read, write or mask elements by their indices.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value importGather(GraphBuilder &b, Node &node) {
  return b.gather(node.getInput(), node.getInput(1), node.getAxis());
}

static Value importGatherElements(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Value given = node.getInput(1);
  if (getRank(x) != getRank(given))
    refuse("the data and the indices have different ranks");
  SmallVector<Value> indices;
  for (int64_t axis : getAxesFrom(0, x))
    indices.push_back(
        axis == node.getAxis() ? given : iotaAlong(b, getShape(given), axis));
  return b.gather(x, indices, 0);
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

static Value importGatherND(GraphBuilder &b, Node &node) {
  Value given = node.getInput(1);
  int64_t batchRank = node.has("batch_dims") ? node.getInt("batch_dims") : 0;
  int64_t depth = getIndexDepth(node, batchRank);
  ArrayRef<Dim> shape = getShape(given).drop_back();
  SmallVector<Value> indices;
  for (int64_t axis : llvm::seq(batchRank))
    indices.push_back(iotaAlong(b, shape, axis));
  for (int64_t i : llvm::seq(depth))
    indices.push_back(
        b.reshape(b.sliceAxis(given, std::ssize(shape), i, 1), shape));
  return b.gather(node.getInput(), indices, 0);
}

/// Exporters write `x[a:b] = y` as a scatter. With constant indices it is a
/// gather from the rows of both tensors.
static Value importScatterND(GraphBuilder &b, Node &node) {
  node.getChoice("reduction", {"none"});
  Value x = node.getInput();
  int64_t depth = getIndexDepth(node, 0);
  Ints indices = node.getInts("indices");
  std::optional<Ints> sizes = asConstants(getShape(x).take_front(depth));
  if (!sizes)
    refuse("ScatterND needs static sizes on the axes that it indexes");

  int64_t rows = llvm::product_of(*sizes);
  int64_t updates = std::ssize(indices) / depth;
  Tensor sources(b.getI64Type(), rows);
  auto elements = sources.getMutableElements<int64_t>();
  llvm::copy(llvm::seq(rows), elements.begin());
  for (int64_t update : llvm::seq(updates)) {
    int64_t row = 0;
    for (auto [index, size] :
         llvm::zip(llvm::drop_begin(indices, update * depth), *sizes)) {
      if (index < -size || index >= size)
        refuse(llvm::formatv(
            "index {0} is out of range for an axis of size {1}", index, size));
      row = row * size + (index < 0 ? index + size : index);
    }
    elements[row] = rows + update;
  }

  auto toRows = [&](Value value, int64_t count) {
    return b.reshape(value, {count, product(getShape(x).drop_front(depth))});
  };
  Value both =
      b.concat({toRows(x, rows), toRows(node.getInput(2), updates)}, 0);
  Value chosen = b.constant(TensorType::get(Dim(rows), b.getI64Type()),
                            std::move(sources).takeBlob());
  return b.reshape(b.gather(both, chosen, 0), getShape(x));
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
  shape[axis] = node.evaluate(depth, "'depth'").front();
  b.require(Relation::Le, 0, shape[axis], "'depth' is negative");
  Value isHot = b.apply(Fn::Eq, {indices, iotaAlong(b, shape, axis)});
  return b.apply(Fn::Select, {isHot, b.sliceAxis(values, 0, 1, 1),
                              b.sliceAxis(values, 0, 0, 1)});
}

ArrayRef<Rule> onnx_import::getIndexingRules() {
  static constexpr Rule rules[] = {
      {"EyeLike", importEyeLike},
      {"Gather", importGather},
      {"GatherElements", importGatherElements},
      {"GatherND", importGatherND},
      {"OneHot", importOneHot},
      {"ScatterND", importScatterND},
      {"Trilu", importTrilu},
  };
  return rules;
}
