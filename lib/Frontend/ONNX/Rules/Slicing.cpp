// Import rules that cut, join and pad tensors.

#include "Rules.h"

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
    b.require(Relation::Le, 0, length, "a part has a negative size");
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

static Ints getAxesOrAll(Node &node, int64_t count) {
  int64_t rank = getRank(node.getInput());
  if (node.has("axes"))
    return node.getAxes("axes", rank);
  return llvm::to_vector(llvm::seq(std::min(count, rank)));
}

static Value importSlice(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Shape firsts = node.getDims("starts");
  Shape ends = node.getDims("ends");
  Ints axes = getAxesOrAll(node, std::ssize(firsts));
  checkLength("starts", firsts.size(), axes.size());
  checkLength("ends", ends.size(), axes.size());

  Shape shape(getShape(x));
  Shape starts(shape.size(), 0);
  Ints steps(shape.size(), 1);
  for (auto [axis, first, end, step] :
       llvm::zip(axes, firsts, ends, node.getInts("steps", axes.size(), 1))) {
    if (step == 0)
      refuse("a step is zero");
    // A bound need not be clamped on the side where the slice is empty anyway.
    Dim size = shape[axis];
    Dim start = max(resolveBound(b, first, size), 0);
    Dim stop = resolveBound(b, end, size);
    if (step < 0)
      start = min(start, size - 1);
    Dim span = step < 0 ? start - max(stop, -1) : min(stop, size) - start;
    starts[axis] = start;
    if (isBeyond(b, step, size)) {
      shape[axis] = min(max(span, 0), 1);
    } else {
      shape[axis] = max(ceilDiv(span, std::abs(step)), 0);
      steps[axis] = step;
    }
  }
  return b.slice(x, starts, steps, shape);
}

/// Pads one axis with its own elements.
static Value extend(GraphBuilder &b, StringRef mode, Value x, int64_t axis,
                    const Dim &low, const Dim &high) {
  Dim size = getShape(x)[axis];
  Value i = b.apply(Fn::Sub, {b.iota(low + size + high), b.sizes(low, {})});
  if (mode == "edge") {
    i = b.apply(Fn::Min, {b.apply(Fn::Max, i, 0), b.sizes(size - 1, {})});
  } else if (mode == "wrap") {
    // Gathering wraps a negative remainder.
    i = b.apply(Fn::Rem, {i, b.sizes(max(size, 1), {})});
  } else {
    Value period = b.sizes(max(size * 2 - 2, 1), {});
    i = b.apply(Fn::Rem, {b.apply(Fn::Abs, i), period});
    i = b.apply(Fn::Min, {i, b.apply(Fn::Sub, {period, i})});
  }
  return b.gather(x, i, axis);
}

/// Removes the elements that negative amounts of padding stand for.
static Value crop(GraphBuilder &b, Value x, ArrayRef<Dim> low,
                  ArrayRef<Dim> high) {
  Shape shape(getShape(x));
  Shape starts;
  for (auto [size, before, after] : llvm::zip(shape, low, high)) {
    size -= starts.emplace_back(max(-before, 0)) + max(-after, 0);
    b.require(Relation::Le, 0, size, "'pads' removes more than there is");
  }
  return b.slice(x, starts, Ints(shape.size(), 1), shape);
}

static Value importPad(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Ints axes = getAxesOrAll(node, getRank(x));
  Shape pads = node.getDims("pads");
  checkLength("pads", pads.size(), 2 * axes.size());
  Shape low(getRank(x), 0);
  Shape high(getRank(x), 0);
  for (auto [i, axis] : llvm::enumerate(axes)) {
    low[axis] = pads[i];
    high[axis] = pads[i + axes.size()];
  }
  auto getAdded = [](ArrayRef<Dim> amounts) {
    return llvm::map_to_vector(amounts, [](const Dim &n) { return max(n, 0); });
  };

  StringRef mode =
      node.getChoice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") {
    Value filler =
        node.getScalar(node.has("value") ? "value" : "constant_value");
    filler =
        filler ? b.convert(filler, getElementType(x)) : scalarLike(b, x, 0);
    return crop(b, b.pad(x, filler, getAdded(low), getAdded(high)), low, high);
  }
  x = crop(b, x, low, high);
  for (auto [axis, before, after] :
       llvm::enumerate(getAdded(low), getAdded(high)))
    if (before != 0 || after != 0)
      x = extend(b, mode, x, static_cast<int64_t>(axis), before, after);
  return x;
}

ArrayRef<Rule> onnx_import::getSlicingRules() {
  static constexpr Rule rules[] = {
      {"Concat", importConcat},
      {"Pad", importPad},
      {"Slice", importSlice},
      {"Split", importSplit},
  };
  return rules;
}
