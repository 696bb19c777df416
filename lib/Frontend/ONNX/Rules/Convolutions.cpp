// Import rules for convolutions.

#include "Windows.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// Takes `x` with channels last, and gives them second.
static Value addBias(GraphBuilder &b, Value x, Value bias) {
  if (bias)
    x = b.apply(
        Fn::Add,
        {x, b.conform(bias, getShape(x).back(),
                      "the bias must have an element for each feature")});
  return toChannelsFirst(b, x);
}

/// For a window of dynamic size, which `graph.conv` does not take. The windows
/// are a view, so no more is stored than for any other.
static Value correlate(GraphBuilder &b, Node &node, Value x, Value filter) {
  Windows w = readWindows(node);
  int64_t rank = std::ssize(w.strides), groups = node.getInt("group");
  if (groups < 1)
    refuse("'group' must be positive");
  ArrayRef<Dim> shape = getShape(x), taps = getShape(filter).drop_front(2);
  Dim channels = getShape(filter)[1],
      features = floorDiv(getShape(filter)[0], groups);
  b.require(Relation::Eq, channels * groups, shape[1],
            "the filter does not suit the channels");

  // The axes are [batch, groups, features, channels, taps..., pixels...].
  Shape pixels,
      formulas = {Dim::index(0), Dim::index(1) * channels + Dim::index(3)};
  for (int64_t i : llvm::seq(rank)) {
    Dim size = shape[i + 2], extent = (taps[i] - 1) * w.dilations[i] + 1;
    if (w.padsToSame())
      w.padToSame(i, size, extent);
    size += w.low[i] + w.high[i];
    b.require(Relation::Le, 1, taps[i], "the filter is empty");
    b.require(Relation::Le, extent, size,
              "the filter is larger than the input");
    pixels.push_back(max(floorDiv(size - extent, w.strides[i]) + 1, 0));
    formulas.push_back(Dim::index(4 + i) * w.dilations[i] +
                       Dim::index(4 + rank + i) * w.strides[i]);
  }
  auto join = [](ArrayRef<Dim> first, ArrayRef<Dim> second,
                 ArrayRef<Dim> third = {}) {
    return llvm::to_vector_of<Dim>(
        llvm::concat<const Dim>(first, second, third));
  };
  x = b.pad(x, scalarLike(b, x, 0), join({0, 0}, w.low), join({0, 0}, w.high));
  Expr windows(
      b, b.reindex(x, formulas,
                   join({shape[0], groups, features, channels}, taps, pixels)));
  return (windows * b.reshape(filter, join({groups, features, channels}, taps,
                                           Shape(rank, 1))))
      .sum(llvm::to_vector(llvm::seq<int64_t>(3, 4 + rank)))
      .reshape(join({shape[0], groups * features}, pixels));
}

Value onnx_import::convolve(GraphBuilder &b, Node &node, Value x, Value filter,
                            Value bias) {
  filter = fixWindow(b, node, filter);
  if (getRank(filter) == getRank(x) && getRank(x) > 2 &&
      !asConstants(getShape(filter).drop_front(2)))
    return addBias(b, toChannelsLast(b, correlate(b, node, x, filter)), bias);
  Windows w = getWindows(node, filter, x);
  Ints permutation = getAxesFrom(2, filter);
  permutation.append({1, 0});
  x = padSpatial(b, toChannelsLast(b, x), Combiner::Sum, w);
  x = b.conv(x, b.transpose(filter, permutation), w.strides, w.dilations,
             node.getInt("group"));
  return addBias(b, x, bias);
}

static Value importConv(GraphBuilder &b, Node &node) {
  return convolve(b, node, node.getInput(), node.getInput(1), node.getInput(2));
}

//===----------------------------------------------------------------------===//
// Transposed convolution
//
// With stride s, output q * s + r is the sum of x[q - t] * w[r + t * s] over t.
// So each *phase* r is an ordinary convolution, and the phases that have
// equally many taps are one convolution with more features.
//===----------------------------------------------------------------------===//

/// Takes the input with the reach of the longest phase around it, and the
/// filter as [taps..., channels, groups, phases..., features], whose phases so
/// far are those of the axes before `i`. Gives [batch, q..., groups, phases...,
/// features].
static Value convolvePhases(GraphBuilder &b, Value x, Value filter,
                            const Windows &w, int64_t i = 0) {
  int64_t rank = std::ssize(w.kernel);
  ArrayRef<Dim> features = getShape(filter).drop_front(rank + 1);
  if (i == rank) {
    x = b.conv(x, mergeFrom(b, filter, rank + 1), Ints(rank, 1), w.dilations,
               features.front().getConstantTerm());
    Shape shape(getShape(x).drop_back());
    llvm::append_range(shape, features);
    return b.reshape(x, shape);
  }

  int64_t stride = w.strides[i];
  int64_t longest = llvm::divideCeil(w.kernel[i], stride);
  int64_t full = w.kernel[i] - (longest - 1) * stride;
  Dim size = getShape(x)[i + 1];
  SmallVector<Value> parts;
  for (int64_t shortfall : {0, 1}) {
    Shape picked = {longest - shortfall, shortfall ? stride - full : full};
    if (picked[1] == 0)
      continue;
    if (picked[0] == 0) {
      Shape shape = withSize(getShape(parts.front()), rank + 2 + i, picked[1]);
      parts.push_back(fill(b, getElementType(x), 0, shape));
      continue;
    }
    Value taps = (picked[0] - 1 - iotaAlong(b, picked, 0)) * stride +
                 iotaAlong(b, picked, 1) + shortfall * full;
    Value part = b.gather(filter, taps, i);
    parts.push_back(
        convolvePhases(b, b.sliceAxis(x, i + 1, shortfall, size - shortfall),
                       b.moveAxis(part, i + 1, getRank(part) - 2), w, i + 1));
  }
  return b.concat(parts, rank + 2 + i);
}

static Value importConvTranspose(GraphBuilder &b, Node &node) {
  Value filter = fixWindow(b, node, node.getInput(1));
  Windows w = readWindows(node, filter);
  int64_t rank = std::ssize(w.kernel);
  int64_t groups = node.getInt("group");
  if (groups < 1)
    refuse("'group' must be positive");
  Ints extra = getAtLeast(0, node, "output_padding", rank);
  Ints wanted = getAtLeast(0, node, "output_shape", rank);

  Value x = toChannelsLast(b, node.getInput());
  Shape starts(rank + 2, 0);
  Shape kept(getShape(x));
  for (auto [i, size, stride] :
       llvm::enumerate(getSpatialSizes(node), w.strides)) {
    // Here padding is what the output loses.
    Dim full = (size - 1) * stride + w.getExtent(i) + extra[i];
    if (node.has("output_shape") || w.padsToSame()) {
      Dim total = full - (node.has("output_shape") ? wanted[i] : size * stride);
      w.setPadding(i, max(total, 0));
      w.high[i] = total - w.low[i];
    }
    auto axis = static_cast<int64_t>(i + 1);
    kept[axis] = full - w.low[i] - w.high[i];
    b.require(Relation::Le, 0, kept[axis], "'pads' removes more than there is");
    if (w.dilations[i] != 1)
      x = spread(b, x, axis, std::exchange(stride, 1));

    // The inputs that the kept outputs need, which may be more or fewer.
    int64_t reach =
        (llvm::divideCeil(w.kernel[i], stride) - 1) * w.dilations[i];
    Dim first = floorDiv(w.low[i], stride);
    Dim low = reach - first;
    Dim high = ceilDiv(w.low[i] + kept[axis], stride) - getShape(x)[axis];
    starts[axis] = w.low[i] - first * stride;
    Dim used = getShape(x)[axis] + min(low, 0) + min(high, 0);
    b.require(Relation::Le, 0, used, "'pads' removes more than there is");
    x = b.sliceAxis(x, axis, max(-low, 0), used);
    w.low[i] = max(low, 0);
    w.high[i] = max(high, 0);
  }

  Shape grouped(getShape(filter));
  grouped.front() = floorDiv(grouped.front(), groups);
  grouped.insert(grouped.begin(), groups);
  Ints order = llvm::to_vector(llvm::seq<int64_t>(3, rank + 3));
  order.append({1, 0, 2});
  x = convolvePhases(b, padSpatial(b, x, Combiner::Sum, w),
                     b.transpose(b.reshape(filter, grouped), order), w);

  // Each axis' phases go right after it.
  order = {0};
  Shape whole = {kept.front()};
  for (int64_t i : llvm::seq(rank)) {
    order.append({i + 1, rank + 2 + i});
    whole.push_back(getShape(x)[i + 1] * w.strides[i]);
  }
  order.append({rank + 1, 2 * rank + 2});
  whole.push_back(kept.back() = grouped[2] * groups);
  x = b.reshape(b.transpose(x, order), whole);
  return addBias(b, b.slice(x, starts, Ints(rank + 2, 1), kept),
                 node.getInput(2));
}

ArrayRef<Rule> onnx_import::getConvolutionRules() {
  static constexpr Rule rules[] = {
      {"Conv", importConv},
      {"ConvTranspose", importConvTranspose},
  };
  return rules;
}
