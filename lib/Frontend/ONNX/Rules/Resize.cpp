// The import rule for Resize. Each axis in turn is a weighted sum of gathers.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {

struct ResizedAxis {
  int64_t axis;
  Dim from;
  Dim to;
  /// Given instead of the size, which is then rounded down.
  std::optional<double> scale;
};

} // namespace

static StringRef getCoordinateMode(Node &node) {
  return node.getChoice("coordinate_transformation_mode",
                        {"asymmetric", "half_pixel", "half_pixel_symmetric",
                         "pytorch_half_pixel", "align_corners"});
}

/// For each position of the result, its coordinate in the input.
static Value getCoordinates(GraphBuilder &b, Node &node, const ResizedAxis &r,
                            Type type) {
  StringRef mode = getCoordinateMode(node);
  Value i = b.convert(b.iota(r.to), type);
  auto rescale = [&](Value x, const Dim &numerator, const Dim &denominator) {
    return b.apply(Fn::Div, {b.apply(Fn::Mul, {x, sizeLike(b, x, numerator)}),
                             sizeLike(b, x, denominator)});
  };
  auto unscale = [&](Value x) {
    return r.scale ? b.apply(Fn::Div, x, *r.scale) : rescale(x, r.from, r.to);
  };
  if (mode == "asymmetric")
    return unscale(i);
  if (mode == "align_corners")
    return rescale(i, r.from - 1, max(r.to - 1, 1));

  Value x = b.apply(Fn::Sub, unscale(b.apply(Fn::Add, i, 0.5)), 0.5);
  if (mode == "pytorch_half_pixel")
    return b.apply(Fn::Mul, {x, sizeLike(b, x, min(r.to - 1, 1))});
  if (mode == "half_pixel")
    return x;
  Value margin =
      b.apply(Fn::Sub, {sizeLike(b, x, r.from), unscale(sizeLike(b, x, r.to))});
  return b.apply(Fn::Add, {x, b.apply(Fn::Mul, margin, 0.5)});
}

static Value clampToAxis(GraphBuilder &b, Value i, const ResizedAxis &r) {
  return b.apply(Fn::Min, {b.apply(Fn::Max, i, 0), sizeLike(b, i, r.from - 1)});
}

static Value resizeNearest(GraphBuilder &b, Node &node, Value x,
                           const ResizedAxis &r) {
  // A scale such as 1/3 has been rounded, and only in its own precision does
  // dividing by it give the whole numbers that were meant.
  Value i =
      getCoordinates(b, node, r, r.scale ? b.getF32Type() : b.getF64Type());
  StringRef mode =
      node.getChoice("nearest_mode", {"floor", "ceil", "round_prefer_floor",
                                      "round_prefer_ceil"});
  if (node.getVersion() == 10 && r.scale < 1)
    mode = "ceil";
  bool roundsUp = mode == "ceil" || mode == "round_prefer_floor";
  if (mode.starts_with("round"))
    i = b.apply(Fn::Add, i, roundsUp ? -0.5 : 0.5);
  i = b.apply(roundsUp ? Fn::Ceil : Fn::Floor, i);
  return b.gather(x, clampToAxis(b, i, r), r.axis);
}

/// The weight of the element `tap` places after the one before a coordinate.
static Value getWeight(GraphBuilder &b, Node &node, bool isCubic, int tap,
                       Value distance) {
  double a = isCubic ? node.getFloat("cubic_coeff_a") : 0;
  SmallVector<double> polynomial{-1, 1};
  if (isCubic && (tap == 0 || tap == 1))
    polynomial = {a + 2, -(a + 3), 0, 1};
  else if (isCubic)
    polynomial = {a, -5 * a, 8 * a, -4 * a};
  Value weight = scalarLike(b, distance, polynomial.front());
  for (double coefficient : llvm::drop_begin(polynomial))
    weight =
        b.apply(Fn::Add, b.apply(Fn::Mul, {weight, distance}), coefficient);
  return weight;
}

static Value interpolate(GraphBuilder &b, Node &node, Value x,
                         const ResizedAxis &r, bool isCubic) {
  if (!getElementType(x).isFloat() || node.getFlag("antialias"))
    refuse("interpolating integers, or with 'antialias', is not supported");
  Value coordinate = getCoordinates(b, node, r, b.getF64Type());
  Value before = b.apply(Fn::Floor, coordinate);
  SmallVector<std::pair<Value, Value>> taps;
  Value total = scalarLike(b, coordinate, 0);
  for (int tap : isCubic ? llvm::seq(-1, 3) : llvm::seq(0, 2)) {
    Value i = b.apply(Fn::Add, before, tap);
    Value clamped = clampToAxis(b, i, r);
    Value weight =
        getWeight(b, node, isCubic, tap,
                  b.apply(Fn::Abs, b.apply(Fn::Sub, {i, coordinate})));
    if (node.getFlag("exclude_outside"))
      weight = b.apply(Fn::Select, {b.apply(Fn::Eq, {i, clamped}), weight,
                                    scalarLike(b, weight, 0)});
    total = b.apply(Fn::Add, {total, weight});
    taps.emplace_back(clamped, weight);
  }

  Value sum;
  for (auto [index, weight] : taps) {
    Value share =
        b.convert(b.apply(Fn::Div, {weight, total}), getElementType(x));
    Value term = b.apply(Fn::Mul, {b.gather(x, index, r.axis),
                                   alignTo(b, share, r.axis, getRank(x))});
    sum = sum ? b.apply(Fn::Add, {sum, term}) : term;
  }
  return sum;
}

static Dim scaleSize(GraphBuilder &b, Node &node, const Dim &size,
                     double scale) {
  if (!std::isfinite(scale) || scale <= 0)
    refuse("'scales' must be positive");
  Value exact =
      b.apply(Fn::Mul, b.convert(b.sizes(size, {}), b.getF32Type()), scale);
  auto round = [&](Fn fn) {
    return node.evaluate(b.apply(fn, exact), "the scaled size").front();
  };
  // The standard's text divides by the rounded size here, and its tests by the
  // exact one.
  if (getCoordinateMode(node) == "align_corners" &&
      round(Fn::Floor) != round(Fn::Ceil))
    refuse("align_corners is ambiguous unless the scaled size is whole; give "
           "'sizes' instead of 'scales'");
  return round(Fn::Floor);
}

static SmallVector<ResizedAxis> getResizedAxes(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  SmallVector<ResizedAxis> axes;
  for (int64_t axis :
       node.has("axes") ? node.getAxes("axes", getRank(x)) : getAxesFrom(0, x))
    axes.push_back({axis, getShape(x)[axis]});

  if (node.has("sizes") && !node.getDims("sizes").empty()) {
    node.getChoice("keep_aspect_ratio_policy", {"stretch"});
    Shape sizes = node.getDims("sizes");
    checkLength("sizes", sizes.size(), axes.size());
    for (auto [r, size] : llvm::zip(axes, sizes)) {
      b.require(Relation::Le, 0, size, "'sizes' has a negative size");
      r.to = size;
    }
    return axes;
  }
  Value given = node.getValue("scales");
  auto scales = given ? node.matchNumbers(given) : std::nullopt;
  if (!scales)
    refuse("either 'sizes' or constant 'scales' must be given");
  checkLength("scales", scales->size(), axes.size());
  for (auto [r, scale] : llvm::zip(axes, *scales)) {
    r.scale = scale;
    r.to = scale == 1 ? r.from : scaleSize(b, node, r.from, scale);
  }
  return axes;
}

static Value importResize(GraphBuilder &b, Node &node) {
  StringRef mode = node.getChoice("mode", {"nearest", "linear", "cubic"});
  if (mode == "cubic" && node.getVersion() < 11)
    refuse("cubic interpolation needs opset 11");
  // The modes that this refuses also change axes that keep their size.
  getCoordinateMode(node);

  Value x = node.getInput();
  for (const ResizedAxis &r : getResizedAxes(b, node)) {
    if (r.from == r.to && r.scale.value_or(1) == 1)
      continue;
    x = mode == "nearest" ? resizeNearest(b, node, x, r)
                          : interpolate(b, node, x, r, mode == "cubic");
  }
  return x;
}

ArrayRef<Rule> onnx_import::getResizeRules() {
  static constexpr Rule rules[] = {
      {"Resize", importResize},
      {"Upsample", importResize},
  };
  return rules;
}
