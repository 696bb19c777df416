// Import rules for Fourier transforms and mel filters.

#include "Axes.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {

struct Complex {
  Expr real;
  /// Null for zero.
  Expr imaginary;

  Complex map(function_ref<Value(Value)> function) const {
    return {real.lift(function(real)),
            real.lift(imaginary ? function(imaginary) : Value())};
  }
};

} // namespace

template <typename Multiply>
static Complex multiply(const Complex &x, const Complex &y, Multiply times) {
  Complex result = {times(x.real, y.real), times(x.real, y.imaginary)};
  if (x.imaginary)
    result = {result.real - times(x.imaginary, y.imaginary),
              result.imaginary + times(x.imaginary, y.real)};
  return result;
}

/// exp(sign * 2 pi i * row * column / period), as a matrix.
static Complex getRoots(GraphBuilder &b, Type type, ArrayRef<Dim> shape,
                        const Dim &period, double sign) {
  Expr turns = (iotaAlong(b, shape, 0) * iotaAlong(b, shape, 1)) % period;
  // Quarter turns come out exact.
  Expr angle = Expr(b, b.iota(period)).to(b.getF64Type()) *
               (2 * std::numbers::pi) / period;
  auto lookUp = [&](Fn fn, double factor) {
    Expr x = angle.apply(fn) * factor;
    return Expr(b, b.gather((x.apply(Fn::Abs) > 1e-15).select(x, 0).to(type),
                            turns, 0));
  };
  return {lookUp(Fn::Cos, 1), lookUp(Fn::Sin, sign)};
}

/// The first `count` terms of the transform of each row of a matrix. A long one
/// of static length is split as Cooley and Tukey do; any other is one product.
static Complex transform(GraphBuilder &b, const Complex &x, const Dim &count,
                         double sign) {
  Type type = getElementType(x.real);
  Dim rows = getShape(x.real)[0];
  Dim length = getShape(x.real)[1];
  int64_t radix = length.asConstant() > 128 ? 64 : 1;
  while (mod(length, radix) != 0)
    --radix;
  if (radix == 1)
    return multiply(
        x, getRoots(b, type, {length, count}, length, sign),
        [&](Value lhs, Value rhs) { return Expr(b, b.matmul(lhs, rhs)); });

  Dim rest = floorDiv(length, radix);
  auto swapAndMerge = [&](const Complex &z, ArrayRef<Dim> split,
                          ArrayRef<Dim> merged) {
    return z.map([&](Value part) {
      return b.reshape(b.moveAxis(b.reshape(part, split), 1, 2), merged);
    });
  };
  Complex z =
      transform(b, swapAndMerge(x, {rows, radix, rest}, {rows * rest, radix}),
                radix, sign);
  z = multiply(
      z.map([&](Value part) { return b.reshape(part, {rows, rest, radix}); }),
      getRoots(b, type, {rest, radix}, length, sign), std::multiplies());
  z = transform(b, swapAndMerge(z, {rows, rest, radix}, {rows * radix, rest}),
                rest, sign);
  return swapAndMerge(z, {rows, radix, rest}, {rows, length})
      .map([&](Value part) { return b.sliceAxis(part, 1, 0, count); });
}

/// Takes the last axis as a real part and, if it has two, an imaginary one.
static Complex splitParts(GraphBuilder &b, Value x) {
  int64_t last = getRank(x) - 1;
  Dim parts = getShape(x).back();
  if (parts != 1 && parts != 2)
    refuse("the last axis must have the static size 1 or 2, not " +
           parts.str());
  return {pick(b, x, last, 0), parts == 2 ? pick(b, x, last, 1) : Expr(b, {})};
}

static Value importDFT(GraphBuilder &b, Node &node) {
  ArrayRef<Dim> shape = getShape(node.getInputOfRank(2));
  AroundAxis around(b, node, shape, -2);
  Dim size = around.merged[1];
  Dim before = around.merged[0];
  Dim after = floorDiv(around.merged[2], shape.back());
  if (!around.mask && around.axis == std::ssize(shape) - 1)
    refuse("'axis' must not be the last");

  bool isInverse = node.getFlag("inverse");
  bool isOneSided = node.getFlag("onesided");
  bool givesReal = isInverse && isOneSided;
  Dim length = node.has("dft_length")
                   ? requireSize(b, node.getDim("dft_length"),
                                 "'dft_length' is negative")
               : givesReal ? max(size * 2 - 2, 0)
                           : size;
  b.require(Relation::Le, 1, length, "the transform's length is not positive");
  Dim half = floorDiv(length, 2) + 1;
  Dim used = min(size, givesReal ? half : length);
  Dim count = isOneSided && !isInverse ? half : length;

  Complex x = splitParts(b, node.getInput()).map([&](Value part) {
    Expr rows(b, b.moveAxis(b.reshape(part, {before, size, after}), 1, 2));
    rows = rows.reshape({before * after, size}).slice(1, 0, used);
    if (givesReal) {
      // The terms that are left out mirror these, so these count twice.
      Expr term(b, b.iota(used));
      rows =
          (term.equals(0) | (term * 2).equals(length)).select(rows, rows * 2);
    }
    return b.pad(rows, rows.lift(0), {0, 0}, {0, length - used});
  });
  x = transform(b, x, count, isInverse ? 1 : -1).map([&](Value part) {
    part = isInverse ? Expr(b, part) / length : part;
    return b.moveAxis(b.reshape(part, {before, after, count}), 2, 1);
  });
  Shape result = around.resize(count);
  result.back() = givesReal ? 1 : 2;
  return b.reshape(givesReal ? x.real : stack(b, {x.real, x.imaginary}),
                   result);
}

static Value importSTFT(GraphBuilder &b, Node &node) {
  Value signal = node.getInputOfRank(2);
  signal = getRank(signal) == 2 ? insertAxis(b, signal, 2)
                                : expectRank(b, signal, 3, "signal");
  Value window = node.getValue("window");
  Dim size = getShape(signal)[1];
  Dim length = window ? product(getShape(window))
               : node.has("frame_length")
                   ? requireSize(b, node.getDim("frame_length"),
                                 "'frame_length' is negative")
                   : size;
  if (node.has("frame_length"))
    b.require(Relation::Eq, node.getDim("frame_length"), length,
              "'frame_length' is not the window's length");
  Dim step =
      requireSize(b, node.getDim("frame_step"), "'frame_step' is negative");
  b.require(Relation::Le, 1, min(step, length),
            "frames and their step must be positive");
  b.require(Relation::Le, length, size, "the frame is longer than the signal");

  Shape frames = {max(floorDiv(size - length, step) + 1, 0), length};
  Value positions = iotaAlong(b, frames, 0) * step + iotaAlong(b, frames, 1);
  Dim batch = getShape(signal)[0];
  Complex x = splitParts(b, signal).map([&](Value part) {
    Expr rows(b, b.gather(part, positions, 1));
    return (window ? rows * flatten(b, window) : rows)
        .reshape({batch * frames[0], length});
  });
  Dim count = node.getFlag("onesided") ? floorDiv(length, 2) + 1 : length;
  x = transform(b, x, count, -1);
  return stack(b, {x.real, x.imaginary}).reshape({batch, frames[0], count, 2});
}

static Value importMelWeightMatrix(GraphBuilder &b, Node &node) {
  auto get = [&](StringRef name) {
    return Expr(b, node.getScalar(name)).to(b.getF64Type());
  };
  auto toMel = [&](StringRef name) {
    return (get(name) / 700).apply(Fn::Log1p);
  };
  Dim bands =
      requireSize(b, node.getDim("num_mel_bins"), "'num_mel_bins' is negative");
  Dim length =
      requireSize(b, node.getDim("dft_length"), "'dft_length' is negative");

  Expr low = toMel("lower_edge_hertz");
  Expr mels = low + (toMel("upper_edge_hertz") - low) / (bands + 2) *
                        b.convert(b.iota(bands + 2), b.getF64Type());
  Expr edges = (mels.apply(Fn::Expm1) * 700 * (length + 1) / get("sample_rate"))
                   .apply(Fn::Floor);
  Expr left = edges.slice(0, 0, bands);
  Expr peak = edges.slice(0, 1, bands);
  Expr right = edges.slice(0, 2, bands);
  Expr bin =
      iotaAlong(b, {floorDiv(length, 2) + 1, bands}, 0).to(b.getF64Type());
  Expr slope =
      (bin < peak)
          .select((bin - left) / (peak - left), (right - bin) / (right - peak));
  return (~bin.equals(peak))
      .select(slope.atLeast(0), 1)
      .to(node.getElementType("output_datatype"));
}

ArrayRef<Rule> onnx_import::getSignalRules() {
  static constexpr Rule rules[] = {
      {"DFT", importDFT},
      {"MelWeightMatrix", importMelWeightMatrix},
      {"STFT", importSTFT},
  };
  return rules;
}
