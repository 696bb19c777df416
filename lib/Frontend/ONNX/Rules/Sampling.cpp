// Import rules that read images at coordinates which are data.

#include "Interpolation.h"
#include "Windows.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// Takes an image with channels last, indices for its leading axes, and taps
/// for each of the others, which all broadcast to the samples' shape. Pixels
/// outside the image are zeros. Gives each tap's share of [samples...,
/// channels].
static SmallVector<Expr> sample(GraphBuilder &b, Value image,
                                SmallVector<Value> indices,
                                ArrayRef<Taps> axes) {
  if (axes.empty())
    return {Expr(b, b.gather(image, indices, 0))};
  Dim size = getShape(image)[indices.size()];
  auto perChannel = [&](Value x) { return insertAxis(b, x, getRank(x)); };
  SmallVector<Expr> shares;
  indices.emplace_back();
  for (const Tap &tap : axes.front()) {
    indices.back() = tap.index.clamp(0, size - 1);
    Expr isInside = perChannel(tap.index.equals(indices.back()));
    for (const Expr &share : sample(b, image, indices, axes.drop_front()))
      shares.push_back(isInside.select(share * perChannel(tap.weight), 0));
  }
  return shares;
}

static Expr combine(Fn fn, ArrayRef<Expr> shares) {
  Expr result = shares.front();
  for (const Expr &share : shares.drop_front())
    result = result.apply(fn, share);
  return result;
}

/// Mirrors an index about the first and last pixel's centres, or their edges.
static Expr reflect(Expr index, const Dim &size, bool aboutCentres) {
  Dim period = max(aboutCentres ? size * 2 - 2 : size * 2, 1);
  index = (index % period + period) % period;
  return index.atMost(period - (aboutCentres ? 0 : 1) - index);
}

static Value importGridSample(GraphBuilder &b, Node &node) {
  Type type = getElementType(node.getInputOfRank(3));
  int64_t rank = getRank(node.getInput()) - 2;
  Expr grid = expectRank(b, node.getInput(1), rank + 2, "grid");
  b.require(Relation::Eq, getShape(grid).back(), rank,
            "'grid' needs a coordinate for each axis");
  StringRef mode = node.getChoice(
      "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  StringRef padding =
      node.getChoice("padding_mode", {"zeros", "border", "reflection"});
  bool isAligned = node.getFlag("align_corners");
  Type real = type.isF32() ? type : b.getF64Type();

  SmallVector<Taps> axes;
  for (auto [axis, size] : llvm::enumerate(getSpatialSizes(node))) {
    Expr x = pick(b, grid, rank + 1, rank - 1 - static_cast<int64_t>(axis))
                 .to(real) +
             1;
    x = isAligned ? x / 2 * (size - 1) : (x * size - 1) / 2;
    if (padding == "border" && !mode.ends_with("cubic"))
      x = x.clamp(0, size - 1);
    Taps &taps = axes.emplace_back(findTaps(
        mode == "nearest" ? x.apply(Fn::Round) : x,
        mode.ends_with("cubic") ? std::optional(-0.75) : std::nullopt));
    if (mode == "nearest")
      taps.pop_back();
    for (Tap &tap : taps)
      if (padding != "zeros")
        tap.index = padding == "border" ? tap.index.clamp(0, size - 1)
                                        : reflect(tap.index, size, isAligned);
  }
  Value image = toChannelsLast(b, b.convert(node.getInput(), real));
  Value entry = iotaAlong(b, getShape(grid).drop_back(), 0);
  return toChannelsFirst(
      b, combine(Fn::Add, sample(b, image, {entry}, axes)).to(type));
}

static Value importAffineGrid(GraphBuilder &b, Node &node) {
  Shape size = node.getSizes("size");
  int64_t rank = std::ssize(size) - 2;
  if (rank != 2 && rank != 3)
    refuse("'size' must have 4 or 5 elements");
  Value theta = b.conform(node.getInput(), {size[0], rank, rank + 1},
                          "'theta' does not suit 'size'");
  size.erase(size.begin() + 1);
  size.push_back(rank);
  Shape perEntry(rank + 2, 1);
  perEntry.front() = size.front();
  perEntry.back() = rank;

  // The first coordinate is that along the last axis.
  Expr grid = pick(b, theta, 2, rank).reshape(perEntry);
  for (int64_t i : llvm::seq(rank)) {
    const Dim &count = size[rank - i];
    Expr x = iotaAlong(b, size, rank - i).to(getElementType(theta)) * 2;
    x = node.getFlag("align_corners") ? x / max(count - 1, 1) : (x + 1) / count;
    grid = grid + (x - 1) * pick(b, theta, 2, i).reshape(perEntry);
  }
  return grid;
}

/// A loop over the regions, since each may take another number of samples.
static Value importRoiAlign(GraphBuilder &b, Node &node) {
  Value image = toChannelsLast(b, expectRank(b, node.getInput(), 4, "X"));
  Dim count = getShape(expectRank(b, node.getInput(1), 2, "rois")).front();
  Value regions =
      b.conform(node.getInput(1), {count, 4}, "a region must have 4 numbers");
  Value entries =
      b.conform(node.getInput(2), count, "each region needs a batch index");
  bool isShifted =
      node.getChoice("coordinate_transformation_mode",
                     {"output_half_pixel", "half_pixel"}) == "half_pixel";
  bool isAverage = node.getChoice("mode", {"avg", "max"}) == "avg";
  int64_t ratio = node.getInt("sampling_ratio");
  Ints bins = {node.getInt("output_height"), node.getInt("output_width")};
  if (bins[0] < 1 || bins[1] < 1)
    refuse("the output's height and width must be positive");

  auto pool = [&](const Dim &region, ValueRange) {
    Expr corners =
        pick(b, regions, 0, region) * node.getFloat("spatial_scale") -
        (isShifted ? 0.5 : 0);
    SmallVector<Taps> axes;
    Dim samples = 1;
    for (int64_t axis : {0, 1}) {
      Expr start = pick(b, corners, 0, 1 - axis);
      Expr extent = pick(b, corners, 0, 3 - axis) - start;
      Expr width = (isShifted ? extent : extent.atLeast(1)) / bins[axis];
      Shape grid = {bins[axis],
                    ratio > 0 ? ratio : b.bind(width.apply(Fn::Ceil)).front()};
      auto along = [&](int64_t i) {
        return iotaAlong(b, grid, i).to(getElementType(image));
      };
      Expr x(b, alignTo(b,
                        start + along(0) * width +
                            (along(1) + 0.5) * width / grid[1],
                        2 * axis, 4));
      samples *= grid[1];

      // Up to a pixel outside the image, a sample is taken from its edge.
      Dim size = getShape(image)[axis + 1];
      for (Tap &tap : axes.emplace_back(findTaps(x.clamp(0, size - 1))))
        tap.index =
            ((x >= -1) & (x <= size)).select(tap.index.atMost(size - 1), -1);
    }
    SmallVector<Expr> shares =
        sample(b, image, {pick(b, entries, 0, region)}, axes);
    Expr result = isAverage
                      ? combine(Fn::Add, shares).sum({1, 3}) / max(samples, 1)
                      : combine(Fn::Max, shares).reduce(Combiner::Max, {1, 3});
    result = (result.lift(samples) > 0).select(result, 0);
    return GraphBuilder::Values{
        result.reshape({bins[0], bins[1], getShape(image).back()})};
  };
  return toChannelsFirst(b, b.loop(count, {}, pool).front());
}

/// Samples every tap, and then convolves those as the channels of one pixel.
static Value importDeformConv(GraphBuilder &b, Node &node) {
  Value filter = fixWindow(b, node, node.getInput(1));
  Windows w = getWindows(node, filter);
  int64_t rank = std::ssize(w.kernel);
  int64_t taps = llvm::product_of(w.kernel);
  int64_t groups = node.getInt("offset_group");
  if (groups < 1)
    refuse("'offset_group' must be positive");
  ArrayRef<Dim> shape = getShape(node.getInput());
  Shape counts(getShape(expectRank(b, node.getInput(2), rank + 2, "offset"))
                   .drop_front(2));

  // Samples are laid out as [batch, offset group, tap, pixel].
  Shape samples = {shape[0], groups, taps, product(counts)};
  Value offsets = b.reshape(node.getInput(2),
                            {shape[0], groups, taps, rank, samples.back()});
  Shape windows(w.kernel.begin(), w.kernel.end());
  windows.append(counts);
  SmallVector<Taps> axes;
  for (int64_t i : llvm::seq(rank)) {
    b.require(Relation::Eq, counts[i],
              countWindows(shape[i + 2] + w.low[i] + w.high[i], w.kernel[i],
                           w.strides[i], w.dilations[i]),
              "'offset' must have the output's size");
    Shape spread(2 * rank, 1);
    spread[i] = w.kernel[i];
    spread[rank + i] = counts[i];
    Expr plain(b, b.broadcastTo(w.getPositions(b, i, counts[i]).reshape(spread),
                                windows));
    axes.push_back(findTaps(
        pick(b, offsets, 3, i) +
        plain.reshape({taps, samples.back()}).to(getElementType(offsets))));
  }

  Shape grouped = withSize(shape, 1, floorDiv(shape[1], groups));
  grouped.insert(grouped.begin() + 1, groups);
  Value image = b.moveAxis(b.reshape(node.getInput(), grouped), 2, rank + 2);
  Expr values = combine(
      Fn::Add,
      sample(b, image, {iotaAlong(b, samples, 0), iotaAlong(b, samples, 1)},
             axes));
  if (Value mask = node.getValue("mask"))
    values = values * insertAxis(b, b.reshape(mask, samples), 4);

  Value pixels = b.reshape(b.transpose(values, {0, 3, 1, 4, 2}),
                           {shape[0], samples.back(), shape[1] * taps});
  Value weights =
      insertAxis(b, b.transpose(mergeFrom(b, filter, 1), {1, 0}), 0);
  Expr result(b, b.conv(pixels, weights, 1, 1, node.getInt("group")));
  if (Value bias = node.getValue("B"))
    result = result + b.broadcastTo(bias, getShape(result));
  counts.insert(counts.begin(), {shape[0], getShape(filter).front()});
  return b.reshape(toChannelsFirst(b, result), counts);
}

ArrayRef<Rule> onnx_import::getSamplingRules() {
  static constexpr Rule rules[] = {
      {"AffineGrid", importAffineGrid},
      {"DeformConv", importDeformConv},
      {"GridSample", importGridSample},
      {"RoiAlign", importRoiAlign},
  };
  return rules;
}
