// Import rules for Fourier transforms and mel filters.

#include "Axes.h"
#include "dlc/Dialect/Graph/Builder/Fourier.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// 1 for real numbers, and 2 for complex ones.
static Dim countParts(Value x) {
  Dim parts = getShape(x).back();
  if (parts != 1 && parts != 2)
    refuse("the last axis must have the static size 1 or 2, not " +
           parts.str());
  return parts;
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
  Dim count = isOneSided && !isInverse ? floorDiv(length, 2) + 1 : length;
  Dim parts = countParts(node.getInput()), used = min(size, length);

  Expr x(b, b.moveAxis(b.reshape(node.getInput(), {before, size, after, parts}),
                       1, 2));
  x = x.reshape({before * after, size, parts}).slice(1, 0, used);
  if (givesReal) {
    x = invertHalfSpectrum(b, x, length);
  } else {
    x = transformRows(b, b.pad(x, x.lift(0), {0, 0, 0}, {0, length - used, 0}),
                      count, isInverse ? 1 : -1);
    x = isInverse ? x / length : x;
  }
  Shape result = around.resize(count);
  result.back() = givesReal ? 1 : 2;
  return b.reshape(
      b.moveAxis(x.reshape({before, after, count, result.back()}), 2, 1),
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

  Dim batch = getShape(signal)[0], parts = countParts(signal);
  Dim frames = max(floorDiv(size - length, step) + 1, 0);
  Expr x(b, b.reindex(signal,
                      {Dim::index(0), Dim::index(1) * step + Dim::index(2),
                       Dim::index(3)},
                      {batch, frames, length, parts}));
  if (window)
    x = x * b.reshape(window, {length, 1});
  Dim count = node.getFlag("onesided") ? floorDiv(length, 2) + 1 : length;
  return transformRows(b, x.reshape({batch * frames, length, parts}), count, -1)
      .reshape({batch, frames, count, 2});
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
  Expr rises = bin < peak;
  Expr height = rises.select(bin - left, right - bin);
  Expr slope = height / rises.select(peak - left, right - peak);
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
