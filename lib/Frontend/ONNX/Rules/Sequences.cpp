// Import rules for sequences and optionals.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static const Sequence &getSequence(Node &node) {
  const Datum &datum = node.getData().front();
  if (!datum.sequence || datum.isOptional)
    refuse("the first input must be a sequence");
  return *datum.sequence;
}

static Value setSequence(Node &node, Sequence sequence,
                         bool isOptional = false) {
  node.setOutput(0, {std::move(sequence), isOptional});
  return {};
}

/// Counted from the front, and no more than `last`.
static Dim getPosition(GraphBuilder &b, Node &node, const Dim &last) {
  Dim position = node.has("position") ? node.getDim("position") : last;
  if (node.has("position"))
    position += getSequence(node).getLength() * min(max(-position, 0), 1);
  constexpr StringRef message = "the position is outside the sequence";
  position = requireSize(b, position, message);
  b.require(Relation::Le, position, last, message);
  return position;
}

static Value importSequenceEmpty(GraphBuilder &b, Node &node) {
  return setSequence(node, {node.has("dtype") ? node.getElementType("dtype")
                                              : b.getF32Type()});
}

static Value importSequenceConstruct(GraphBuilder &, Node &node) {
  return setSequence(node, {getElementType(node.getInput()),
                            SmallVector<Value>(node.getInputs())});
}

static Value importSequenceLength(GraphBuilder &b, Node &node) {
  return b.sizes(getSequence(node).getLength(), {});
}

static Value importSequenceAt(GraphBuilder &b, Node &node) {
  const Sequence &sequence = getSequence(node);
  return sequence.at(b, getPosition(b, node, sequence.getLength() - 1));
}

static Value importSequenceInsert(GraphBuilder &b, Node &node) {
  const Sequence &sequence = getSequence(node);
  if (getElementType(node.getInput(1)) != sequence.elementType)
    refuse("the tensor and the sequence have different element types");
  return setSequence(
      node, sequence.splice(b, getPosition(b, node, sequence.getLength()), 0,
                            node.getInput(1)));
}

static Value importSequenceErase(GraphBuilder &b, Node &node) {
  const Sequence &sequence = getSequence(node);
  return setSequence(
      node, sequence.splice(b, getPosition(b, node, sequence.getLength() - 1),
                            1, {}));
}

/// For a tensor [before, joined, after] that is parts of these `lengths` side
/// by side, where each element is among the parts' packed elements.
static Value locateInParts(GraphBuilder &b, ArrayRef<Dim> shape, Expr lengths) {
  Expr ends(b, b.scan(Combiner::Sum, lengths, 0));
  Value marks = b.scatter(fill(b, b.getI64Type(), 0, shape[1] + 1),
                          ends.lift(1), ends, 0, Combiner::Sum);
  Value part = b.scan(Combiner::Sum, b.sliceAxis(marks, 0, 0, shape[1]), 0);
  auto ofPart = [&](Value x) { return insertAxis(b, b.gather(x, part, 0), 1); };
  Expr start = ofPart(ends - lengths);
  Expr row = start * (shape[0] - 1) + iotaAlong(b, shape, 0) * ofPart(lengths) +
             iotaAlong(b, shape, 1);
  return row * shape[2] + iotaAlong(b, shape, 2);
}

static Shape mergeAround(ArrayRef<Dim> shape, int64_t axis) {
  return {product(shape.take_front(axis)), shape[axis],
          product(shape.drop_front(axis + 1))};
}

static Value importConcatFromSequence(GraphBuilder &b, Node &node) {
  const Sequence &sequence = getSequence(node);
  if (!sequence.getRank() || sequence.getLength() == 0)
    refuse("the sequence is empty");
  bool stacks = node.getFlag("new_axis");
  int64_t rank = *sequence.getRank();
  int64_t axis = normalizeAxis(node.getInt("axis"), rank + stacks);
  if (!sequence.table)
    return b.concat(
        llvm::map_to_vector(
            sequence.list,
            [&](Value x) -> Value {
              return stacks ? insertAxis(b, x, std::min(axis, getRank(x))) : x;
            }),
        axis);

  b.require(Relation::Le, 1, sequence.getLength(), "the sequence is empty");
  Expr sizes = Expr(b, sequence.getRows(b)).slice(1, 1, rank);
  Shape shape = b.bind(sizes.reduce(Combiner::Max, 0));
  for (auto [i, size, least] :
       llvm::enumerate(shape, b.bind(sizes.reduce(Combiner::Min, 0))))
    if (stacks || std::cmp_not_equal(i, axis))
      b.require(Relation::Eq, least, size, "the tensors have different shapes");
  if (stacks) {
    shape.insert(shape.begin(), sequence.getLength());
    return b.moveAxis(b.reshape(sequence.elements, shape), 0, axis);
  }
  Expr lengths = pick(b, sizes, 1, axis);
  shape[axis] = b.bind(lengths.sum(0)).front();
  if (axis == 0)
    return b.reshape(sequence.elements, shape);
  return b.reshape(b.gather(sequence.elements,
                            locateInParts(b, mergeAround(shape, axis), lengths),
                            0),
                   shape);
}

static Value importSplitToSequence(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t axis = node.getAxis();
  Dim size = getShape(x)[axis];
  Value split = node.getValue("split");
  bool dropsAxis = !split && !node.getFlag("keepdims");

  bool isOnes = !split || matchSplat(split) == 1;
  Expr lengths(b, split ? b.convert(split, b.getI64Type()) : Value());
  if (!split || getRank(split) == 0) {
    Dim chunk =
        requireSize(b, split ? node.getDim("split") : 1, "'split' is negative");
    b.require(Relation::Le, 1, chunk, "'split' is not positive");
    lengths =
        (size - Expr(b, b.iota(ceilDiv(size, chunk))) * chunk).atMost(chunk);
  }
  lengths = flatten(b, lengths);
  b.require(Relation::Eq, node.evaluate(lengths.sum(0), "the total").front(),
            size, "the parts do not add up to the axis");
  Dim count = getShape(lengths).front();

  Sequence parts{getElementType(x)};
  if (count.asConstant().value_or(INT64_MAX) <= 1024) {
    Dim start;
    for (const Dim &given : node.evaluate(lengths, "'split'")) {
      Dim length = requireSize(b, given, "a part has a negative size");
      parts.list.push_back(dropsAxis ? pick(b, x, axis, start)
                                     : b.sliceAxis(x, axis, start, length));
      start += length;
    }
    return setSequence(node, parts);
  }

  requireSize(
      b, b.bind(lengths.reduce(Combiner::Min, 0), /*isSigned=*/true).front(),
      "a part has a negative size");
  Shape merged = mergeAround(getShape(x), axis);
  SmallVector<Value> columns = {lengths * (merged[0] * merged[2])};
  for (auto [i, other] : llvm::enumerate(getShape(x)))
    if (std::cmp_not_equal(i, axis))
      columns.push_back(b.broadcastTo(b.sizes(other, {}), count));
    else if (!dropsAxis)
      columns.push_back(lengths);
  parts.table = flatten(b, stack(b, columns));
  parts.packedRank = std::ssize(columns) - 1;
  if (isOnes) {
    Shape &shape = parts.commonShape.emplace(withSize(getShape(x), axis, 1));
    if (dropsAxis)
      shape.erase(shape.begin() + axis);
    parts.elements = flatten(b, b.moveAxis(x, axis, 0));
    return setSequence(node, parts);
  }
  parts.elements =
      axis == 0 ? flatten(b, x)
                : b.scatter(fill(b, parts.elementType, 0, product(merged)),
                            b.reshape(x, merged),
                            locateInParts(b, merged, lengths), 0);
  return setSequence(node, parts);
}

//===----------------------------------------------------------------------===//
// Optionals. One that holds a sequence is that sequence.
//===----------------------------------------------------------------------===//

static Datum getOptional(Node &node) {
  return node.getData().empty() ? Datum() : node.getData().front();
}

static Value importOptional(GraphBuilder &, Node &node) {
  Datum given = getOptional(node);
  if (given.sequence)
    return setSequence(node, *given.sequence);
  if (given.tensor)
    return setSequence(node, {getElementType(given.tensor), {given.tensor}},
                       true);
  return setSequence(node, {node.getElementType("type")}, true);
}

static Value importOptionalHasElement(GraphBuilder &b, Node &node) {
  Datum given = getOptional(node);
  Dim count = given.isOptional ? given.sequence->getLength() : given ? 1 : 0;
  return b.convert(b.sizes(count, {}), b.getI1Type());
}

static Value importOptionalGetElement(GraphBuilder &b, Node &node) {
  Datum given = getOptional(node);
  if (!given.isOptional) {
    node.setOutput(0, given);
    return {};
  }
  if (given.sequence->getLength() == 0)
    refuse("the optional is empty");
  b.require(Relation::Le, 1, given.sequence->getLength(),
            "the optional is empty");
  return given.sequence->at(b, 0);
}

ArrayRef<Rule> onnx_import::getSequenceRules() {
  static constexpr Rule rules[] = {
      {"ConcatFromSequence", importConcatFromSequence, Rule::AsStored},
      {"Optional", importOptional, Rule::AsStored},
      {"OptionalGetElement", importOptionalGetElement, Rule::AsStored},
      {"OptionalHasElement", importOptionalHasElement, Rule::AsStored},
      {"SequenceAt", importSequenceAt, Rule::AsStored},
      {"SequenceConstruct", importSequenceConstruct, Rule::AsStored},
      {"SequenceEmpty", importSequenceEmpty, Rule::AsStored},
      {"SequenceErase", importSequenceErase, Rule::AsStored},
      {"SequenceInsert", importSequenceInsert, Rule::AsStored},
      {"SequenceLength", importSequenceLength, Rule::AsStored},
      {"SplitToSequence", importSplitToSequence, Rule::AsStored},
  };
  return rules;
}
