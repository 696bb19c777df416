// Import rules that cut, join and pad tensors.

#include "Axes.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value importConcat(GraphBuilder &b, Node &node) {
  return b.concat(node.getInputs(), node.getAxis());
}

static Value importSplit(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t axis = node.getAxis();
  const Dim &size = getShape(x)[axis];
  auto count = static_cast<int64_t>(node.getNumOutputs());
  Shape sizes(count, ceilDiv(size, count));
  if (node.has("split"))
    sizes = node.getDims("split");
  else if (node.has("num_outputs") && node.getInt("num_outputs") != count)
    refuse("'num_outputs' is not the number of outputs");
  else if (node.has("num_outputs"))
    sizes.back() = size - sizes.front() * (count - 1);
  checkLength("split", sizes.size(), count);
  b.require(Relation::Eq, llvm::sum_of(sizes, Dim()), size,
            "the parts do not add up to the axis");

  SmallVector<Value> parts;
  Dim start;
  for (auto [position, length] : llvm::enumerate(sizes)) {
    length = requireSize(b, length, "a part has a negative size");
    node.setOutput(position,
                   parts.emplace_back(b.sliceAxis(x, axis, start, length)));
    start += length;
  }
  return parts.front();
}

/// Whether `value` is one of the huge numbers, of either sign, that stand for
/// "all the way". Keeping those out of formulas keeps the formulas simple.
static bool isBeyond(GraphBuilder &b, const Dim &value, const Dim &size) {
  constexpr uint64_t largestSize = uint64_t(1) << 56;
  uint64_t magnitude = llvm::AbsoluteValue(value.asConstant().value_or(0));
  if (magnitude < INT32_MAX)
    return false;
  if (size.isConstant())
    return std::cmp_greater(magnitude, size.getConstantTerm());
  if (magnitude < largestSize)
    b.require(Relation::Le, size, static_cast<int64_t>(magnitude) - 1,
              "the sliced axis is too long");
  return true;
}

/// Counts a bound from the front. It may still be outside the axis.
static Dim resolveBound(GraphBuilder &b, const Dim &bound, const Dim &size) {
  if (isBeyond(b, bound, size))
    return bound.getConstantTerm() < 0 ? -1 : size;
  Dim isNegative = min(max(-bound, 0), 1);
  return bound + size * isNegative;
}

static Value sliceOneAxis(GraphBuilder &b, Value x, int64_t axis,
                          const Dim &first, const Dim &end, const Dim &step) {
  // A bound need not be clamped on the side where the slice is empty anyway.
  Dim size = getShape(x)[axis];
  Dim start = max(resolveBound(b, first, size), 0);
  Dim stop = resolveBound(b, end, size);
  Dim top = min(start, size - 1);
  Dim up = min(stop, size) - start;
  Dim down = top - max(stop, -1);

  if (std::optional<int64_t> fixed = step.asConstant()) {
    if (fixed == 0)
      refuse("a step is zero");
    Dim span = fixed < 0 ? down : up;
    start = fixed < 0 ? top : start;
    if (isBeyond(b, step, size))
      return b.sliceAxis(x, axis, start, min(max(span, 0), 1));
    return b.sliceAxis(x, axis, start, max(ceilDiv(span, std::abs(*fixed)), 0),
                       *fixed);
  }

  b.require(Relation::Le, 1, max(step, -step), "a step is zero");
  Expr stride(b, b.sizes(step, {}));
  Expr isBackwards = stride < 0;
  Expr span = isBackwards.select(b.sizes(down, {}), up);
  Expr length = stride.apply(Fn::Abs);
  Dim count = b.bind((span + length - 1) / length).front();
  Dim origin =
      b.bindClamped(isBackwards.select(b.sizes(top, {}), start)).front();
  return reindexAxis(b, x, axis, origin + Dim::index(axis) * step, count);
}

static Value importSlice(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Shape sizes(getShape(x));
  Shape firsts = node.getBounds("starts");
  Shape steps =
      node.has("steps") ? node.getBounds("steps") : Shape(firsts.size(), 1);
  firsts = spreadOverAxes(b, node, firsts, Shape(sizes.size(), 0));
  Shape ends = spreadOverAxes(b, node, node.getBounds("ends"), sizes);
  steps = llvm::count(steps, 1) == std::ssize(steps)
              ? Shape(sizes.size(), 1)
              : spreadOverAxes(b, node, steps, Shape(sizes.size(), 1));
  for (auto [axis, size, first, end, step] :
       llvm::enumerate(sizes, firsts, ends, steps))
    if (first != 0 || end != size || step != 1)
      x = sliceOneAxis(b, x, static_cast<int64_t>(axis), first, end, step);
  return x;
}

static constexpr StringRef removesTooMuch = "'pads' removes more than there is";

/// For positions that may lie outside an axis, the elements that `mode` repeats
/// there, but for a final clamp.
static Expr foldInto(StringRef mode, const Expr &position, const Dim &size) {
  if (mode == "edge")
    return position;
  Dim period = max(mode == "wrap" ? size : size * 2 - 2, 1);
  Expr phase = (position % period + period) % period;
  return mode == "wrap" ? phase : phase.atMost(period - phase);
}

/// Pads one axis with its own elements. Only the edges are gathered, so the
/// inside can be written in place.
static Value extend(GraphBuilder &b, StringRef mode, Value x, int64_t axis,
                    const Dim &low, const Dim &high) {
  Dim size = getShape(x)[axis];
  auto takeEdge = [&](const Dim &start, const Dim &count) {
    return b.gather(
        x,
        foldInto(mode, Expr(b, b.iota(count)) + start, size).clamp(0, size - 1),
        axis);
  };
  Value before = takeEdge(-low, low);
  return b.concat({before, x, takeEdge(size, high)}, axis);
}

/// Negative amounts remove elements, and may take the other side's filler too.
static Value padWithConstant(GraphBuilder &b, Value x, Value filler,
                             ArrayRef<Dim> low, ArrayRef<Dim> high) {
  Shape starts, kept, before, after;
  for (auto [size, first, last] : llvm::zip(getShape(x), low, high)) {
    Dim total =
        condense(b, requireSize(b, size + first + last, removesTooMuch));
    starts.push_back(min(max(-first, 0), size));
    kept.push_back(condense(b, max(size - max(-first, 0) - max(-last, 0), 0)));
    before.push_back(min(max(first, 0), total));
    after.push_back(total - before.back() - kept.back());
  }
  return b.pad(b.slice(x, starts, Ints(kept.size(), 1), kept), filler, before,
               after);
}

/// The same along all axes in one pass, which copies whole rows. `starts` and
/// `kept` give the part of `x` that is padded.
static Value extendAll(GraphBuilder &b, StringRef mode, Value x,
                       ArrayRef<Dim> starts, ArrayRef<Dim> kept,
                       ArrayRef<Dim> before, ArrayRef<Dim> after) {
  int64_t last = getRank(x) - 1;
  auto findSources = [&](int64_t axis, const Dim &first, const Dim &count) {
    b.require(Relation::Le, min(before[axis] + after[axis], 1), kept[axis],
              "an empty axis has nothing to pad with");
    Expr position = foldInto(mode, Expr(b, b.iota(count)) + first, kept[axis]);
    return (position.clamp(0, kept[axis] - 1) + starts[axis])
        .clamp(0, getShape(x)[axis] - 1);
  };
  SmallVector<Value> rows;
  for (int64_t axis : llvm::seq(last))
    rows.push_back(alignTo(b,
                           findSources(axis, -before[axis],
                                       before[axis] + kept[axis] + after[axis]),
                           axis, last));
  auto takeEdge = [&](const Dim &first, const Dim &count) {
    auto indices = llvm::map_to_vector(rows, [&](Value row) -> Value {
      return insertAxis(b, row, getRank(row));
    });
    indices.push_back(findSources(last, first, count));
    return b.gather(x, indices, 0);
  };
  Value inside =
      b.sliceAxis(b.gather(x, rows, 0), last, starts[last], kept[last]);
  Value left = takeEdge(-before[last], before[last]);
  return b.concat({left, inside, takeEdge(kept[last], after[last])}, last);
}

/// What negative amounts remove is not repeated either.
static Value padWithOwnElements(GraphBuilder &b, StringRef mode, Value x,
                                ArrayRef<Dim> low, ArrayRef<Dim> high) {
  Shape starts, kept(getShape(x)), before, after;
  for (auto [size, first, last] : llvm::zip(kept, low, high)) {
    size -= starts.emplace_back(max(-first, 0)) + max(-last, 0);
    size = condense(b, requireSize(b, size, removesTooMuch));
    before.push_back(condense(b, max(first, 0)));
    if (hasSignedName(first))
      addTypicalSize(b.getBlock()->getParentOp(), before.back().str(), 1);
    after.push_back(condense(b, size + before.back() + max(last, 0)) - size -
                    before.back());
  }
  // With amounts that are data, each axis would be a copy.
  if (getRank(x) > 1 && llvm::any_of(low, hasSignedName))
    return extendAll(b, mode, x, starts, kept, before, after);
  x = b.slice(x, starts, Ints(kept.size(), 1), kept);
  for (auto [axis, first, last] : llvm::enumerate(before, after))
    if (first != 0 || last != 0)
      x = extend(b, mode, x, static_cast<int64_t>(axis), first, last);
  return x;
}

static Value importPad(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Shape pads = node.getDims("pads");
  size_t count = node.has("axes") ? countAxes(node, "axes") : getRank(x);
  checkLength("pads", pads.size(), 2 * count);
  Shape none(getRank(x), 0);
  Shape low = spreadOverAxes(b, node, ArrayRef(pads).take_front(count), none);
  Shape high = spreadOverAxes(b, node, ArrayRef(pads).take_back(count), none);

  StringRef mode =
      node.getChoice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant")
    return padWithOwnElements(b, mode, x, low, high);
  Value filler = node.getScalar(node.has("value") ? "value" : "constant_value");
  return padWithConstant(
      b, x, filler ? b.convert(filler, getElementType(x)) : scalarLike(b, x, 0),
      low, high);
}

static Value importReverseSequence(GraphBuilder &b, Node &node) {
  Value x = node.getInputOfRank(2);
  int64_t time = node.getInt("time_axis");
  if ((time != 0 && time != 1) || node.getInt("batch_axis") != 1 - time)
    refuse("'time_axis' and 'batch_axis' must be 0 and 1, in either order");
  ArrayRef<Dim> shape = getShape(x).take_front(2);
  Value lengths = b.reshape(node.getInput(1), withSize(shape, time, 1));
  Expr step = iotaAlong(b, shape, time);
  SmallVector<Value> indices = {iotaAlong(b, shape, 1 - time)};
  indices.insert(indices.begin() + time,
                 (step < lengths).select(lengths - step - 1, step));
  return b.gather(x, indices, 0);
}

ArrayRef<Rule> onnx_import::getSlicingRules() {
  static constexpr Rule rules[] = {
      {"Concat", importConcat, Rule::AsStored},
      {"Pad", importPad, Rule::AsStored},
      {"ReverseSequence", importReverseSequence, Rule::AsStored},
      {"DynamicSlice", importSlice, Rule::AsStored},
      {"Slice", importSlice, Rule::AsStored},
      {"Split", importSplit, Rule::AsStored},
  };
  return rules;
}
