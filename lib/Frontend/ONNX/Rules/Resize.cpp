// The import rule for Resize. Each axis in turn is a weighted sum of gathers.

#include "Interpolation.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {

struct ResizedAxis {
  int64_t axis;
  Dim from;
  Dim to;
  /// A scalar, given instead of the size, which is then rounded.
  Value scale;
  /// The part of the axis that `tf_crop_and_resize` takes, as two fractions.
  Value region;
};

} // namespace

static StringRef getCoordinateMode(Node &node) {
  return node.getChoice("coordinate_transformation_mode",
                        {"asymmetric", "half_pixel", "half_pixel_symmetric",
                         "pytorch_half_pixel", "align_corners",
                         "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

/// A length of the result as one of the input.
static Expr unscale(const Expr &x, const ResizedAxis &r) {
  return r.scale ? x / x.lift(r.scale).to(getElementType(x))
                 : x * r.from / r.to;
}

/// For each position of the result, its coordinate in the input.
static Expr getCoordinates(GraphBuilder &b, Node &node, const ResizedAxis &r,
                           Type type) {
  StringRef mode = getCoordinateMode(node);
  Expr i = Expr(b, b.iota(r.to)).to(type);
  if (mode == "asymmetric")
    return unscale(i, r);
  if (mode == "tf_half_pixel_for_nn")
    return unscale(i + 0.5, r);
  if (mode == "align_corners")
    return i * (r.from - 1) / max(r.to - 1, 1);
  if (mode == "tf_crop_and_resize") {
    Expr start = pick(b, r.region, 0, 0).to(type);
    Expr share = (i.lift(r.to) > 1).select(i / (r.to - 1), 0.5);
    return (start + share * (pick(b, r.region, 0, 1).to(type) - start)) *
           (r.from - 1);
  }
  Expr x = unscale(i + 0.5, r) - 0.5;
  if (mode == "pytorch_half_pixel")
    return x * min(r.to - 1, 1);
  return mode == "half_pixel" ? x
                              : x + (r.from - unscale(x.lift(r.to), r)) * 0.5;
}

/// How often each pixel is repeated, if the axis grows by a whole factor and
/// the modes take no pixel from a neighbour.
static std::optional<int64_t> findRepeats(Node &node, const ResizedAxis &r,
                                          StringRef rounding) {
  std::optional<int64_t> factor = floorDiv(r.to, r.from).asConstant();
  if (factor < 2 || r.to != r.from * *factor ||
      (r.scale &&
       node.matchNumbers(r.scale) != Floats{static_cast<double>(*factor)}))
    return std::nullopt;
  StringRef mode = getCoordinateMode(node);
  bool repeats = rounding == "floor"
                     ? mode == "asymmetric" || mode == "tf_half_pixel_for_nn"
                     : rounding != "ceil" && mode.contains("half_pixel") &&
                           !mode.starts_with("tf");
  return repeats || (mode == "asymmetric" && rounding == "round_prefer_floor" &&
                     factor == 2)
             ? factor
             : std::nullopt;
}

static Value resizeNearest(GraphBuilder &b, Node &node, Value x,
                           const ResizedAxis &r, Expr coordinate) {
  StringRef mode =
      node.getChoice("nearest_mode", {"floor", "ceil", "round_prefer_floor",
                                      "round_prefer_ceil"});
  if (std::optional<int64_t> factor = findRepeats(node, r, mode))
    return reindexAxis(b, x, r.axis, floorDiv(Dim::index(r.axis), *factor),
                       r.to);
  bool roundsUp = mode == "ceil" || mode == "round_prefer_floor";
  if (mode.starts_with("round"))
    coordinate = coordinate + (roundsUp ? -0.5 : 0.5);
  Expr index = coordinate.apply(roundsUp ? Fn::Ceil : Fn::Floor);
  if (node.getVersion() == 10)
    index = (index.lift(r.scale) < 1).select(coordinate.apply(Fn::Ceil), index);
  return b.gather(x, index.toIndex().clamp(0, r.from - 1), r.axis);
}

/// Shrinking stretches the kernel, so that it covers every pixel. All its taps
/// are one, with a new first axis, so that vectors run across the pixels.
static Tap findWideTaps(GraphBuilder &b, Node &node, const ResizedAxis &r,
                        const Expr &coordinate, std::optional<double> cubic) {
  Expr stretch =
      unscale(coordinate.lift(1), r).atLeast(1).atMost(r.from * 4 + 4);
  Expr radius = (stretch * (cubic ? 2 : 1)).apply(Fn::Ceil);
  Dim reach = max(node.evaluate(radius, "the kernel's size").front(), 1);
  Expr centre = insertAxis(b, coordinate, 0);
  Expr index = centre.apply(Fn::Floor).toIndex() +
               insertAxis(b, Expr(b, b.iota(reach * 2)), 1) + (1 - reach);
  Expr distance = (index.to(getElementType(centre)) - centre) / stretch;
  return {index, cubic ? weighCubic(distance, *cubic) : weighLinear(distance)};
}

static Value interpolate(GraphBuilder &b, Node &node, Value x,
                         const ResizedAxis &r, const Expr &coordinate,
                         std::optional<double> cubic) {
  bool isWide = node.getFlag("antialias");
  Taps taps = isWide ? Taps{findWideTaps(b, node, r, coordinate, cubic)}
                     : findTaps(coordinate, cubic);
  Expr total = coordinate.lift(0);
  for (auto &[index, weight] : taps) {
    Expr given = std::exchange(index, index.clamp(0, r.from - 1));
    if (node.getFlag("exclude_outside"))
      weight = given.equals(index).select(weight, 0);
    total = total + (isWide ? weight.sum(0) : weight);
  }

  Type real = getElementType(x).isFloat() ? getElementType(x) : b.getF64Type();
  Value sum;
  for (const auto &[index, weight] : taps) {
    Expr pixels = Expr(b, b.gather(x, index, r.axis)).to(real);
    Expr term =
        pixels * alignTo(b, (weight / total).to(real), r.axis, getRank(pixels));
    sum = sum ? sum + term : term;
  }
  return isWide ? pick(b, Expr(b, sum).sum(r.axis), r.axis, 0) : sum;
}

static void applyScales(GraphBuilder &b, Node &node,
                        llvm::MutableArrayRef<ResizedAxis> axes) {
  Value given = node.getValue("scales");
  if (!given)
    refuse("either 'sizes' or 'scales' must be given");
  given = b.conform(given, Dim(std::ssize(axes)),
                    "'scales' needs an element for each axis");
  for (auto [i, r] : llvm::enumerate(axes)) {
    Expr scale = pick(b, given, 0, static_cast<int64_t>(i));
    auto evaluate = [&](Value x) {
      return node.evaluate(x, "the scaled size").front();
    };
    r.scale = scale;
    r.to = r.from;
    if (node.matchNumbers(scale) == Floats{1})
      continue;
    b.require(Relation::Eq, evaluate((scale > 0) & (scale < HUGE_VAL)), 1,
              "'scales' must be positive");
    Expr exact = r.from * scale;
    r.to = requireSize(b, evaluate(exact.apply(Fn::Floor)),
                       "the scaled size is negative");
  }
}

static void applySizes(GraphBuilder &b, Node &node,
                       llvm::MutableArrayRef<ResizedAxis> axes) {
  Shape sizes = node.getSizes("sizes");
  checkLength("sizes", sizes.size(), axes.size());
  StringRef policy = node.getChoice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});
  Combiner choice = policy == "not_larger" ? Combiner::Min : Combiner::Max;
  Expr scale(b, b.identity(choice, b.getF64Type()));
  for (auto [r, size] : llvm::zip(axes, sizes)) {
    r.to = size;
    if (policy != "stretch")
      scale = scale.apply(getFn(choice), scale.lift(size) / r.from);
  }
  if (policy == "stretch")
    return;
  for (ResizedAxis &r : axes) {
    r.scale = scale;
    r.to = max(node.evaluate((scale * r.from + 0.5).apply(Fn::Floor),
                             "the scaled size")
                   .front(),
               0);
  }
}

static SmallVector<ResizedAxis> getResizedAxes(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  SmallVector<ResizedAxis> axes;
  for (int64_t axis :
       node.has("axes") ? node.getAxes("axes", getRank(x)) : getAxesFrom(0, x))
    axes.push_back({axis, getShape(x)[axis]});
  Value sizes = node.getValue("sizes");
  (sizes && product(getShape(sizes)) != 0 ? applySizes : applyScales)(b, node,
                                                                      axes);

  if (getCoordinateMode(node) == "tf_crop_and_resize") {
    Value regions = expectRank(b, node.getValue("roi"), 1, "roi")
                        .reshape({2, std::ssize(axes)});
    for (auto [i, r] : llvm::enumerate(axes))
      r.region = pick(b, regions, 1, static_cast<int64_t>(i));
  }
  // The last axis costs the most for each pixel, so it goes where they are
  // fewest.
  std::ranges::sort(axes, {}, [](const ResizedAxis &r) {
    bool grows = estimate(r.to) > estimate(r.from) &&
                 hasSymbols(r.to) == hasSymbols(r.from);
    return std::pair(grows, grows ? -r.axis : r.axis);
  });
  return axes;
}

static Value importResize(GraphBuilder &b, Node &node) {
  StringRef mode = node.getChoice("mode", {"nearest", "linear", "cubic"});
  if (mode == "cubic" && node.getVersion() < 11)
    refuse("cubic interpolation needs opset 11");
  std::optional<double> cubic;
  if (mode == "cubic")
    cubic = node.getFloat("cubic_coeff_a");
  Type type = getElementType(node.getInput());
  Expr x(b, node.getInput());

  Expr isInside(b, b.scalar(b.getI1Type(), 1));
  for (const ResizedAxis &r : getResizedAxes(b, node)) {
    bool isUnscaled =
        r.from == r.to && (!r.scale || node.matchNumbers(r.scale) == Floats{1});
    if (isUnscaled && !r.region)
      continue;
    // A scale such as 1/3 has been rounded, and only in its own precision does
    // dividing by it give the whole numbers that were meant.
    Expr coordinate =
        getCoordinates(b, node, r,
                       mode == "nearest" && r.scale ? getElementType(r.scale)
                                                    : b.getF64Type());
    x = x.lift(mode == "nearest"
                   ? resizeNearest(b, node, x, r, coordinate)
                   : interpolate(b, node, x, r, coordinate, cubic));
    if (r.region)
      isInside =
          isInside & alignTo(b, (coordinate >= 0) & (coordinate <= r.from - 1),
                             r.axis, getRank(x));
  }
  if (getCoordinateMode(node) == "tf_crop_and_resize")
    x = isInside.select(x, node.getFloat("extrapolation_value"));
  return (getElementType(x) == type ? x : x.apply(Fn::Round)).to(type);
}

ArrayRef<Rule> onnx_import::getResizeRules() {
  static constexpr Rule rules[] = {
      {"Resize", importResize},
      {"Upsample", importResize},
  };
  return rules;
}
