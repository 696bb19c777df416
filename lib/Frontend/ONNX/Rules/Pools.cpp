// Import rules for pools.

#include "Windows.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// The same windows, with the padding that `ceil_mode` implies: enough for a
/// last, partial window, but for none that starts after the input.
static Windows withOverhang(Node &node, Windows w) {
  if (!node.getFlag("ceil_mode") || w.autoPad != "NOTSET")
    return w;
  for (auto [i, size, stride, high] :
       llvm::enumerate(getSpatialSizes(node), w.strides, w.high)) {
    high = min(high + stride - 1, w.getExtent(i) - 1);
    Dim slack = w.low[i] + size + high - w.getExtent(i);
    if (slack.asConstant() >= 0)
      high = max(high - mod(slack, stride), 0);
  }
  return w;
}

static Value pool(GraphBuilder &b, Combiner combiner, Value x,
                  const Windows &w) {
  return b.pool(combiner, padSpatial(b, x, combiner, w), w.kernel, w.strides,
                w.dilations);
}

/// The position in the whole of `x` of each window's first greatest element.
static Value findPeaks(GraphBuilder &b, Node &node, Value x, Value peaks,
                       const Windows &w) {
  // Windows are laid out as [batch, channels, taps, count, taps, count, ...].
  ArrayRef<Dim> sizes = getSpatialSizes(node);
  Shape shape(getShape(peaks).take_front(2));
  Ints tapAxes;
  SmallVector<Value> indices;
  Expr isInside(b, b.scalar(b.getI1Type(), 1));
  Expr position(b, b.sizes(Dim(0), {}));
  for (auto [i, size, count] :
       llvm::enumerate(sizes, getShape(peaks).drop_front(2))) {
    Expr index(b, alignTo(b, w.getPositions(b, i, count),
                          2 * static_cast<int64_t>(i), 2 * std::ssize(sizes)));
    indices.push_back(index.clamp(0, size - 1));
    isInside = isInside & index.equals(indices.back());
    position = position * size + index;
    tapAxes.push_back(std::ssize(shape));
    shape.append({1, count});
  }
  Expr taps(b, b.gather(x, indices, 2));
  Expr isPeak =
      isInside & (taps.equals(b.reshape(peaks, shape)) | ~taps.equals(taps));
  position = isPeak.select(position, product(sizes))
                 .reduce(Combiner::Min, tapAxes)
                 .reshape(getShape(peaks));

  if (node.getFlag("storage_order")) {
    Expr rest = std::exchange(position, position.lift(0));
    for (const Dim &size : llvm::reverse(sizes))
      position = position * size + std::exchange(rest, rest / size) % size;
  }
  Expr plane = iotaAlong(b, getShape(peaks), 0) * shape[1] +
               iotaAlong(b, getShape(peaks), 1);
  return plane * product(sizes) + position;
}

static Value importMaxPool(GraphBuilder &b, Node &node) {
  Windows w = withOverhang(node, getWindows(node));
  Value x = node.getInput();
  Value peaks =
      toChannelsFirst(b, pool(b, Combiner::Max, toChannelsLast(b, x), w));
  if (node.hasOutput(1))
    node.setOutput(1, findPeaks(b, node, x, peaks, w));
  return peaks;
}

static Value importMaxUnpool(GraphBuilder &b, Node &node) {
  Windows w = readWindows(node);
  Value x = node.getInput();
  Shape shape(getShape(x));
  for (auto [i, size] : llvm::enumerate(llvm::drop_begin(shape, 2)))
    size = (size - 1) * w.strides[i] + w.kernel[i] - w.low[i] - w.high[i];
  if (node.has("output_shape"))
    shape = node.getSizes("output_shape");
  checkLength("output_shape", shape.size(), getRank(x));
  Value zeros = fill(b, getElementType(x), 0, product(shape));
  return b.reshape(b.scatter(zeros, x, node.getInput(1), 0), shape);
}

/// How many elements of each window count towards its average.
static Value countElements(GraphBuilder &b, Node &node, Value x, Windows w) {
  Shape counted(getSpatialSizes(node));
  if (node.getFlag("count_include_pad")) {
    for (auto [size, low, high, declared] :
         llvm::zip(counted, w.low, w.high, getWindows(node).high)) {
      Dim included = high == declared ? high : min(high, declared);
      size += std::exchange(low, 0) + included;
      high -= included;
    }
  }
  if (!w.hasPadding())
    return sizeLike(b, x, product(Shape(ArrayRef(w.kernel))));
  counted.insert(counted.begin(), 1);
  counted.push_back(1);
  return pool(b, Combiner::Sum, b.broadcastTo(scalarLike(b, x, 1), counted), w);
}

Value onnx_import::average(GraphBuilder &b, Node &node, Value x) {
  Windows w = withOverhang(node, getWindows(node));
  Value sums = pool(b, Combiner::Sum, toChannelsLast(b, x), w);
  return toChannelsFirst(
      b, b.apply(Fn::Div, {sums, countElements(b, node, x, w)}));
}

static Value importAveragePool(GraphBuilder &b, Node &node) {
  return average(b, node, node.getInput());
}

static Value importLpPool(GraphBuilder &b, Node &node) {
  Windows w = withOverhang(node, getWindows(node));
  auto p = static_cast<double>(node.getInt("p"));
  Value x = toChannelsLast(b, node.getInput());
  x = pool(b, Combiner::Sum, b.apply(Fn::Pow, b.apply(Fn::Abs, x), p), w);
  return toChannelsFirst(b, b.apply(Fn::Pow, x, 1 / p));
}

/// For each region, where its `count` bins start and end along one axis, as
/// [regions, count]. The arithmetic is that of Caffe, in `f32`.
static std::pair<Expr, Expr> findBins(GraphBuilder &b, const Expr &first,
                                      const Expr &last, int64_t count,
                                      const Dim &size) {
  Expr step = (last - first + 1).atLeast(1).to(b.getF32Type()) / count;
  Expr bin = Expr(b, b.iota(count)).to(b.getF32Type());
  return {
      ((bin * step).apply(Fn::Floor).toIndex() + first).clamp(0, size),
      (((bin + 1) * step).apply(Fn::Ceil).toIndex() + first).clamp(0, size)};
}

static Value importMaxRoiPool(GraphBuilder &b, Node &node) {
  Expr x = expectRank(b, node.getInput(), 4, "X"),
       regions = expectRank(b, node.getInput(1), 2, "rois");
  b.require(Relation::Eq, getShape(regions)[1], 5,
            "a region must have 5 numbers");
  Ints counts = getAtLeast(1, node, "pooled_shape", 2);
  // Halves round away from zero.
  Expr scaled = regions.slice(1, 1, 4) * node.getFloat("spatial_scale");
  Expr rounded = (scaled.apply(Fn::Abs).to(b.getF64Type()) + 0.5)
                     .apply(Fn::Floor)
                     .atMost(INT32_MAX)
                     .toIndex();
  Expr corners = (scaled < 0).select(-rounded, rounded);

  // The axes are [regions, bins, bins, taps, taps, channels]. Bins that are
  // smaller than the largest repeat their last pixel.
  Dim count = getShape(regions)[0];
  SmallVector<Value> indices = {
      alignTo(b, pick(b, regions, 1, 0).toIndex(), 0, 5)};
  Expr isFilled(b, b.scalar(b.getI1Type(), 1));
  for (int64_t i : {0, 1}) {
    Dim size = getShape(x)[2 + i];
    auto [start, end] = findBins(b, corners.slice(1, 1 - i, 1),
                                 corners.slice(1, 3 - i, 1), counts[i], size);
    Shape bins = withSize({count, 1, 1, 1, 1}, 1 + i, counts[i]);
    Dim taps =
        b.bind(flatten(b, end - start).reduce(Combiner::Max, 0).atLeast(1))
            .front();
    addTypicalSize(b.getBlock()->getParentOp(), taps.str(), 3);
    start = start.reshape(bins);
    end = end.reshape(bins);
    indices.push_back((start + iotaAlong(b, Shape(5, taps), 3 + i))
                          .atMost(end - 1)
                          .clamp(0, size - 1));
    isFilled = isFilled & (start < end);
  }
  Expr peaks = Expr(b, b.gather(toChannelsLast(b, x), indices, 0))
                   .reduce(Combiner::Max, {3, 4});
  return toChannelsFirst(
      b, insertAxis(b, isFilled, 5)
             .select(peaks, 0)
             .reshape({count, counts[0], counts[1], getShape(x)[1]}));
}

ArrayRef<Rule> onnx_import::getPoolRules() {
  static constexpr Rule rules[] = {
      {"AveragePool", importAveragePool}, {"LpPool", importLpPool},
      {"MaxPool", importMaxPool},         {"MaxRoiPool", importMaxRoiPool},
      {"MaxUnpool", importMaxUnpool},
  };
  return rules;
}
