// Import rules for convolutions and pools. ONNX puts channels second, and the
// primitives put them last.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {

/// Each member has an element for each spatial axis.
struct Windows {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Shape low;
  Shape high;
  StringRef autoPad;

  int64_t getExtent(size_t i) const {
    return (kernel[i] - 1) * dilations[i] + 1;
  }
  bool hasPadding() const {
    return low != high || high != Shape(high.size(), 0);
  }
  bool padsToSame() const { return autoPad.starts_with("SAME"); }

  /// Shares out an axis' padding as `auto_pad` says.
  void setPadding(size_t i, const Dim &total) {
    Dim half = floorDiv(total, 2);
    low[i] = autoPad == "SAME_UPPER" ? half : total - half;
    high[i] = total - low[i];
  }
};

} // namespace

static Ints getAtLeast(int64_t least, Node &node, StringRef name,
                       size_t count) {
  Ints values = node.getInts(name, count, least);
  for (int64_t value : values)
    if (value < least || !llvm::isInt<32>(value))
      refuse(llvm::formatv("'{0}' cannot hold {1}", name, value));
  return values;
}

/// A pool has no filter.
static Windows readWindows(Node &node, Value filter = {}) {
  Value x = node.getInputOfRank(3);
  size_t rank = getRank(x) - 2;
  Ints kernel = getAtLeast(1, node, "kernel_shape", rank);
  if (filter) {
    std::optional<Ints> actual =
        getRank(filter) == getRank(x)
            ? asConstants(getShape(filter).drop_front(2))
            : std::nullopt;
    if (!actual || (node.has("kernel_shape") && kernel != *actual))
      refuse("a filter of shape " + toString(getShape(filter)) +
             " must have a static window that suits the input " +
             toString(getShape(x)) + " and 'kernel_shape'");
    kernel = *actual;
  }
  StringRef autoPad = node.getChoice(
      "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  Ints pads = autoPad == "NOTSET" ? getAtLeast(0, node, "pads", 2 * rank)
                                  : Ints(2 * rank, 0);
  return {kernel,
          getAtLeast(1, node, "strides", rank),
          getAtLeast(1, node, "dilations", rank),
          Shape(ArrayRef(pads).take_front(rank)),
          Shape(ArrayRef(pads).take_back(rank)),
          autoPad};
}

static ArrayRef<Dim> getSpatialSizes(Node &node) {
  return getShape(node.getInput()).drop_front(2);
}

/// The windows of a convolution or pool, with the padding that it declares.
static Windows getWindows(Node &node, Value filter = {}) {
  Windows w = readWindows(node, filter);
  if (w.padsToSame())
    for (auto [i, size, stride] :
         llvm::enumerate(getSpatialSizes(node), w.strides))
      w.setPadding(
          i,
          max((ceilDiv(size, stride) - 1) * stride + w.getExtent(i) - size, 0));
  return w;
}

static Value toChannelsLast(GraphBuilder &b, Value x) {
  return b.moveAxis(x, 1, getRank(x) - 1);
}

static Value toChannelsFirst(GraphBuilder &b, Value x) {
  return b.moveAxis(x, getRank(x) - 1, 1);
}

/// Pads the spatial axes of a tensor whose channels are last.
static Value padSpatial(GraphBuilder &b, Value x, Combiner combiner,
                        Windows w) {
  if (!w.hasPadding())
    return x;
  for (Shape *amounts : {&w.low, &w.high}) {
    amounts->insert(amounts->begin(), 0);
    amounts->push_back(0);
  }
  return b.pad(x, b.identity(combiner, getElementType(x)), w.low, w.high);
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

/// Takes `x` with channels last, and the filter as Conv does.
static Value convolve(GraphBuilder &b, Node &node, Value x, Value filter,
                      const Windows &w) {
  Ints permutation = getAxesFrom(2, filter);
  permutation.append({1, 0});
  x = padSpatial(b, x, Combiner::Sum, w);
  x = b.conv(x, b.transpose(filter, permutation), w.strides, w.dilations,
             node.getInt("group"));
  if (Value bias = node.getInput(2)) {
    bias = b.conform(bias, getShape(x).back(),
                     "the bias must have an element for each feature");
    x = b.apply(Fn::Add, {x, bias});
  }
  return toChannelsFirst(b, x);
}

static Value importConv(GraphBuilder &b, Node &node) {
  Value filter = node.getInput(1);
  Windows w = getWindows(node, filter);
  return convolve(b, node, toChannelsLast(b, node.getInput()), filter, w);
}

/// Puts `stride - 1` zeros after each element along `axis`.
static Value spread(GraphBuilder &b, Value x, int64_t axis, int64_t stride) {
  Shape shape(getShape(x));
  Shape none(shape.size() + 1, 0);
  Shape gaps = none;
  gaps[axis + 1] = stride - 1;
  Shape split = shape;
  split.insert(split.begin() + axis + 1, 1);
  shape[axis] *= stride;
  return b.reshape(b.pad(b.reshape(x, split), scalarLike(b, x, 0), none, gaps),
                   shape);
}

/// The filter of the convolution that does what a transposed one does.
static Value flipFilter(GraphBuilder &b, Value filter, int64_t groups) {
  if (groups < 1)
    refuse("'group' must be positive");
  for (int64_t axis : getAxesFrom(2, filter))
    filter = reverse(b, filter, axis);
  Shape shape(getShape(filter));
  Dim channels = floorDiv(shape[0], groups);
  filter = b.reshape(filter, {groups, channels, shape[1],
                              product(ArrayRef(shape).drop_front(2))});
  shape[0] = shape[1] * groups;
  shape[1] = channels;
  return b.reshape(b.transpose(filter, {0, 2, 1, 3}), shape);
}

static Value importConvTranspose(GraphBuilder &b, Node &node) {
  Windows w = readWindows(node, node.getInput(1));
  size_t rank = w.kernel.size();
  Ints extra = getAtLeast(0, node, "output_padding", rank);
  Ints wanted = getAtLeast(0, node, "output_shape", rank);
  Value x = toChannelsLast(b, node.getInput());
  for (auto [i, size] : llvm::enumerate(getSpatialSizes(node))) {
    int64_t stride = std::exchange(w.strides[i], 1);
    int64_t reach = w.getExtent(i) - 1;
    Dim full = (size - 1) * stride + 1 + reach + extra[i];
    if (node.has("output_shape") || w.padsToSame()) {
      Dim total = full - (node.has("output_shape") ? wanted[i] : size * stride);
      w.setPadding(i, max(total, 0));
      w.high[i] = total - w.low[i];
    }
    // Here padding is what the output loses. It turns into the padding of an
    // ordinary convolution, or where that is negative, into a slice.
    auto axis = static_cast<int64_t>(i + 1);
    Dim low = reach - w.low[i];
    Dim high = reach - w.high[i] + extra[i] - (stride - 1);
    Dim kept = size * stride + min(low, 0) + min(high, 0);
    b.require(Relation::Le, 0, kept, "'pads' removes more than there is");
    x = b.sliceAxis(spread(b, x, axis, stride), axis, max(-low, 0), kept);
    w.low[i] = max(low, 0);
    w.high[i] = max(high, 0);
  }
  return convolve(b, node, x,
                  flipFilter(b, node.getInput(1), node.getInt("group")), w);
}

//===----------------------------------------------------------------------===//
// Pools
//===----------------------------------------------------------------------===//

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

static Value importMaxPool(GraphBuilder &b, Node &node) {
  Windows w = withOverhang(node, getWindows(node));
  Value x = toChannelsLast(b, node.getInput());
  return toChannelsFirst(b, pool(b, Combiner::Max, x, w));
}

/// How many elements of each window count towards its average.
static Value countElements(GraphBuilder &b, Node &node, Windows w) {
  Shape counted(getSpatialSizes(node));
  if (node.getFlag("count_include_pad")) {
    for (auto [size, low, high, declared] :
         llvm::zip(counted, w.low, w.high, getWindows(node).high)) {
      Dim included = high == declared ? high : min(high, declared);
      size += std::exchange(low, 0) + included;
      high -= included;
    }
  }
  Value x = node.getInput();
  if (!w.hasPadding())
    return sizeLike(b, x, product(Shape(ArrayRef(w.kernel))));
  counted.insert(counted.begin(), 1);
  counted.push_back(1);
  return pool(b, Combiner::Sum, b.broadcastTo(scalarLike(b, x, 1), counted), w);
}

static Value importAveragePool(GraphBuilder &b, Node &node) {
  Windows w = withOverhang(node, getWindows(node));
  Value sums = pool(b, Combiner::Sum, toChannelsLast(b, node.getInput()), w);
  return toChannelsFirst(b,
                         b.apply(Fn::Div, {sums, countElements(b, node, w)}));
}

static Value importLpPool(GraphBuilder &b, Node &node) {
  Windows w = withOverhang(node, getWindows(node));
  auto p = static_cast<double>(node.getInt("p"));
  Value x = toChannelsLast(b, node.getInput());
  x = pool(b, Combiner::Sum, b.apply(Fn::Pow, b.apply(Fn::Abs, x), p), w);
  return toChannelsFirst(b, b.apply(Fn::Pow, x, 1 / p));
}

ArrayRef<Rule> onnx_import::getWindowRules() {
  static constexpr Rule rules[] = {
      {"AveragePool", importAveragePool},
      {"Conv", importConv},
      {"ConvTranspose", importConvTranspose},
      {"LpPool", importLpPool},
      {"MaxPool", importMaxPool},
  };
  return rules;
}
