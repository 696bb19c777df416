// Import rules that select elements by their values.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value importNonZero(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  if (getRank(x) == 0)
    return fill(b, b.getI64Type(), 0,
                {0, getShape(findNonZero(b, flatten(b, x)).front()).front()});
  auto rows =
      llvm::map_to_vector(findNonZero(b, x), [&](Value positions) -> Value {
        return insertAxis(b, positions, 0);
      });
  return b.concat(rows, 0);
}

static Value importCompress(GraphBuilder &b, Node &node) {
  Value positions =
      findNonZero(b, expectRank(b, node.getInput(1), 1, "condition")).front();
  if (!node.has("axis"))
    return b.gather(flatten(b, node.getInput()), positions, 0);
  return b.gather(node.getInput(), positions, node.getAxis());
}

static Value importTopK(GraphBuilder &b, Node &node) {
  int64_t axis = node.getAxis();
  int64_t last = getRank(node.getInput()) - 1;
  Value x = b.moveAxis(node.getInput(), axis, last);
  Dim count =
      requireSize(b, node.getDim(node.has("K") ? "K" : "k"), "'K' is negative");
  Value order = b.sort(x, count, node.getInt("largest", 1) != 0);
  SmallVector<Value> indices;
  for (int64_t leading : llvm::seq(last))
    indices.push_back(iotaAlong(b, getShape(order), leading));
  indices.push_back(order);
  node.setOutput(1, b.moveAxis(order, last, axis));
  return b.moveAxis(b.gather(x, indices, 0), last, axis);
}

/// Orders the rows of a matrix by stable sorts, from its last column on.
static Value sortRows(GraphBuilder &b, Value keys) {
  Dim count = getShape(keys)[0];
  Dim columns = getShape(keys)[1];
  return b
      .loop(columns, b.iota(count),
            [&](const Dim &step, ValueRange order) {
              Value column =
                  b.gather(pick(b, keys, 1, columns - 1 - step), order[0], 0);
              return GraphBuilder::Values{
                  b.gather(order[0], b.sort(column, count), 0)};
            })
      .front();
}

static Value importUnique(GraphBuilder &b, Node &node) {
  Value x = node.has("axis") ? node.getInput() : flatten(b, node.getInput());
  int64_t axis = node.has("axis") ? node.getAxis() : 0;
  Dim size = getShape(x)[axis];
  auto take = [&](Value from, Value positions) {
    return Expr(b, b.gather(from, positions, 0));
  };
  auto invert = [&](Value order, Value values) {
    return b.scatter(order, values, order, 0);
  };

  Value keys = b.getSortKeys(mergeFrom(b, b.moveAxis(x, axis, 0), 1));
  Value order = sortRows(b, keys);
  Expr position(b, b.iota(size));
  Expr differs =
      ~take(keys, order).equals(take(keys, take(order, position - 1)));
  Expr isNew =
      flatten(b, differs.reduce(Combiner::Max, 1)) | position.equals(0);

  Expr starts(b, findNonZero(b, isNew).front());
  Dim count = getShape(starts).front();
  Value ends =
      b.sliceAxis(b.concat({starts, listSizes(b, size)}, 0), 0, 1, count);
  Value firsts = take(order, starts);
  Value counts = ends - starts;
  Value groups =
      invert(order, Expr(b, b.scan(Combiner::Sum, isNew.toIndex(), 0)) - 1);
  if (!node.getFlag("sorted")) {
    Value byPosition = b.sort(firsts, count);
    firsts = take(firsts, byPosition);
    counts = take(counts, byPosition);
    groups = take(invert(byPosition, b.iota(count)), groups);
  }
  node.setOutput(1, firsts);
  node.setOutput(2, groups);
  node.setOutput(3, counts);
  return b.gather(x, firsts, axis);
}

ArrayRef<Rule> onnx_import::getSelectionRules() {
  static constexpr Rule rules[] = {
      {"Compress", importCompress, Rule::AsStored},
      {"NonZero", importNonZero},
      {"TopK", importTopK, Rule::AsStored},
      {"Unique", importUnique, Rule::AsStored},
  };
  return rules;
}
