// The import rule for Col2Im, as a sum over the taps that fall on each pixel.

#include "Windows.h"

#include <numeric>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// The `x` for which `a * x` is 1 modulo `m`. The two have no common factor.
static int64_t invertModulo(int64_t a, int64_t m) {
  a %= m;
  return a <= 1 ? a : m - (m * invertModulo(m, a) - 1) / a;
}

namespace {
/// The solutions of `tap * dilation + window * stride = pixel` along one axis.
/// Their taps are `period` apart. Pixels are counted with the padding.
struct Axis {
  Dim pixels, taps, windows;
  int64_t stride, dilation, padding;
  /// How many of a pixel's taps are never tried, since the windows are fewer.
  Dim skipped = 0;
  int64_t common = std::gcd(stride, dilation), period = stride / common;
  /// Pixels that are a stride apart read neighbouring windows, and so are
  /// computed together. An absurd stride would leave most phases empty.
  int64_t phases = stride <= 4096 ? stride : 1;

  /// A few idle terms cost less than loads that are not contiguous.
  Dim countSkippable() const {
    constexpr int64_t fewTerms = 16;
    Dim terms = ceilDiv(taps, period);
    return provablyLessEqual(terms, fewTerms)
               ? 0
               : max(terms - ceilDiv(windows, dilation / common), 0);
  }
  Dim countTerms() const { return ceilDiv(taps, period) - skipped; }
  Dim countSteps() const { return ceilDiv(pixels, phases); }

  Dim getTap(const Dim &pixel, const Dim &term) const {
    Dim phase = mod(floorDiv(pixel, common), period);
    Dim first = mod(phase * invertModulo(dilation / common, period), period);
    Dim early = ceilDiv(pixel - first * dilation - (windows - 1) * stride,
                        period * dilation);
    return first + (min(max(early, 0), skipped) + term) * period;
  }
  Dim getWindow(const Dim &pixel, const Dim &tap) const {
    return floorDiv(pixel - tap * dilation, stride);
  }
  /// 1 or 0.
  Dim isSolution(const Dim &pixel, const Dim &tap) const {
    Dim window = getWindow(pixel, tap);
    Dim margin = min(min(taps - tap, 1 - mod(pixel, common)),
                     min(window + 1, windows - window));
    return min(max(margin, 0), 1);
  }
};
} // namespace

/// From [batch, channels, taps and windows], gives
/// [batch, channels, 1..., phases..., steps...].
static Value sumPhases(GraphBuilder &b, Value x, ArrayRef<Axis> axes) {
  size_t rank = axes.size();
  Shape shape(getShape(x).drop_back());
  shape.resize(2 + 3 * rank);
  Dim tapOffset, windowOffset, windows = 1;
  SmallVector<Expr> conditions;
  for (auto [i, axis] : llvm::enumerate(axes)) {
    Shape used(shape.size(), 1);
    auto addIndex = [&](size_t group, const Dim &extent) {
      size_t position = 2 + group * rank + i;
      used[position] = shape[position] = extent;
      return Dim::index(position);
    };
    Dim pixel = addIndex(1, axis.phases) +
                addIndex(2, axis.countSteps()) * axis.phases + axis.padding;
    Dim tap = axis.getTap(pixel, addIndex(0, axis.countTerms()));
    conditions.push_back(
        Expr(b, b.reindex(b.iota(2), axis.isSolution(pixel, tap), used)) > 0);
    tapOffset = tapOffset * axis.taps + min(tap, axis.taps - 1);
    windowOffset = windowOffset * axis.windows + axis.getWindow(pixel, tap);
    windows *= axis.windows;
  }
  // A window that does not exist is read from the next row, and then dropped.
  // A clamp for each axis would break up the rows.
  Dim offset =
      min(max(tapOffset * windows + windowOffset, 0), getShape(x).back() - 1);
  Expr terms(b, b.reindex(x, {Dim::index(0), Dim::index(1), offset}, shape));
  for (const Expr &exists : conditions)
    terms = exists.select(terms, 0);
  return terms.sum(llvm::to_vector(llvm::seq<int64_t>(2, 2 + rank)));
}

static Value joinPhases(GraphBuilder &b, Value sums, ArrayRef<Axis> axes) {
  int64_t rank = std::ssize(axes), last = rank + 1;
  Ints order = llvm::to_vector(llvm::seq(2 + rank));
  Shape padded(getShape(sums).take_front(2)), shape = padded;
  for (auto [i, axis] : llvm::enumerate(axes)) {
    order.append({2 + 2 * rank + int64_t(i), 2 + rank + int64_t(i)});
    padded.push_back(axis.countSteps() * axis.phases);
    shape.push_back(axis.pixels);
  }
  Expr image(b, b.slice(b.reshape(b.transpose(sums, order), padded),
                        Shape(rank + 2, 0), Ints(rank + 2, 1), shape));
  // Only whole steps are interleaved in vectors.
  Dim rest = mod(shape.back(), axes.back().phases), whole = shape.back() - rest;
  Value head = image.slice(last, 0, whole);
  return b.concat({head, image.slice(last, whole, rest)}, last);
}

static Value importCol2Im(GraphBuilder &b, Node &node) {
  Expr x = expectRank(b, node.getInput(), 3, "input");
  Shape image = node.getSizes("image_shape");
  Shape block = node.getSizes("block_shape");
  size_t rank = image.size();
  if (rank == 0)
    refuse("'image_shape' is empty");
  checkLength("block_shape", block.size(), rank);
  Ints pads = getAtLeast(0, node, "pads", 2 * rank);
  Ints strides = getAtLeast(1, node, "strides", rank);
  Ints dilations = getAtLeast(1, node, "dilations", rank);

  constexpr int64_t typicalTaps = 3;
  product(block).forEachVariable([&](const Atom &name) {
    if (name.isSigned)
      addTypicalSize(b.getBlock()->getParentOp(), name.name, typicalTaps);
  });
  SmallVector<Axis> axes;
  Dim count = product(block), skippable;
  for (size_t i : llvm::seq(rank)) {
    if (!llvm::isInt<31>(strides[i]) || !llvm::isInt<31>(dilations[i]))
      refuse("a stride or dilation is too large");
    Dim windows = countWindows(image[i] + pads[i] + pads[rank + i], block[i],
                               strides[i], dilations[i]);
    b.require(Relation::Le, 1, block[i], "the block is empty");
    b.require(Relation::Le, 1, windows, "the block is larger than the image");
    axes.push_back({condense(b, image[i]), block[i], condense(b, windows),
                    strides[i], dilations[i], pads[i]});
    count *= axes.back().windows;
    skippable += axes.back().countSkippable();
  }
  x = x.reshape(
      {getShape(x)[0], floorDiv(getShape(x)[1], product(block)), count});

  auto fold = [&](bool skips) -> GraphBuilder::Values {
    for (Axis &axis : axes)
      axis.skipped = skips ? axis.countSkippable() : 0;
    return {joinPhases(b, sumPhases(b, x, axes), axes)};
  };
  return b
      .branch(
          min(skippable, 1), [&] { return fold(true); },
          [&] { return fold(false); })
      .front();
}

ArrayRef<Rule> onnx_import::getCol2ImRules() {
  static constexpr Rule rules[] = {{"Col2Im", importCol2Im}};
  return rules;
}
