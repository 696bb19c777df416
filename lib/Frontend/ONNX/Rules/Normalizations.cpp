// Import rules for normalisations.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// Multiplies or adds a parameter, which must not make `x` any larger.
static Value applyParameter(GraphBuilder &b, Fn fn, Value x, Value parameter) {
  if (!parameter)
    return x;
  return b.apply(fn, {x, b.broadcastTo(parameter, getShape(x))});
}

static Value scaleAndShiftChannels(GraphBuilder &b, Value x, Value scale,
                                   Value shift) {
  x = applyParameter(b, Fn::Mul, x, alignTo(b, scale, 1, getRank(x)));
  return applyParameter(b, Fn::Add, x, alignTo(b, shift, 1, getRank(x)));
}

/// Normalises over all the axes from `axis` on.
static Value normalizeFrom(GraphBuilder &b, Value x, int64_t axis,
                           double epsilon) {
  return b.reshape(b.normalize(mergeFrom(b, x, axis), axis, epsilon),
                   getShape(x));
}

static Value meanSquare(GraphBuilder &b, Value x, ArrayRef<int64_t> axes) {
  return b.mean(b.apply(Fn::Mul, {x, x}), axes);
}

static Value importBatchNormalization(GraphBuilder &b, Node &node) {
  // Before opset 14, asking for the statistics is what means training.
  if (node.getFlag("training_mode") ||
      llvm::any_of(llvm::seq(1, 5), [&](int i) { return node.hasOutput(i); }))
    refuse("BatchNormalization in training mode is not supported");
  Value x = node.getInputOfRank(1);
  auto get = [&](size_t position) {
    return b.convert(node.getInput(position), getElementType(x));
  };
  Value deviation =
      b.apply(Fn::Sqrt, b.apply(Fn::Add, get(4), node.getFloat("epsilon")));
  Value scale = b.apply(Fn::Div, {get(1), deviation});
  Value shift = b.apply(Fn::Sub, {get(2), b.apply(Fn::Mul, {get(3), scale})});
  return scaleAndShiftChannels(b, x, scale, shift);
}

static Value importLayerNormalization(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t axis = node.getAxis();
  double epsilon = node.getFloat("epsilon");
  if (node.hasOutput(1) || node.hasOutput(2)) {
    Ints axes = getAxesFrom(axis, x);
    Value mean = b.mean(x, axes);
    Value variance = meanSquare(b, b.apply(Fn::Sub, {x, mean}), axes);
    Value deviation = b.apply(Fn::Sqrt, b.apply(Fn::Add, variance, epsilon));
    Value inverse = b.apply(Fn::Div, {scalarLike(b, x, 1), deviation});
    for (auto [position, value] : {std::pair(1, mean), {2, inverse}})
      if (node.hasOutput(position))
        node.setOutput(position,
                       b.convert(value, node.getElementType("stash_type")));
  }
  x = normalizeFrom(b, x, axis, epsilon);
  x = applyParameter(b, Fn::Mul, x, node.getInput(1));
  return applyParameter(b, Fn::Add, x, node.getInput(2));
}

static Value importRMSNormalization(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Value scale = node.getInput(1);
  Value power =
      b.apply(Fn::Add, meanSquare(b, x, getAxesFrom(node.getAxis(), x)),
              node.getFloat("epsilon"));
  x = b.apply(Fn::Div, {x, b.apply(Fn::Sqrt, power)});
  return applyParameter(b, Fn::Mul, b.convert(x, getElementType(scale)), scale);
}

static Value importInstanceNormalization(GraphBuilder &b, Node &node) {
  Value x =
      normalizeFrom(b, node.getInputOfRank(2), 2, node.getFloat("epsilon"));
  return scaleAndShiftChannels(b, x, node.getInput(1), node.getInput(2));
}

static Value importGroupNormalization(GraphBuilder &b, Node &node) {
  ArrayRef<Dim> shape = getShape(node.getInputOfRank(2));
  int64_t groups = node.getInt("num_groups");
  if (groups < 1)
    refuse("'num_groups' must be positive");
  b.require(Relation::Eq, mod(shape[1], groups), 0,
            "the channels do not divide into the groups");
  Dim size = floorDiv(shape[1], groups) * product(shape.drop_front(2));
  Value x = b.reshape(node.getInput(), {shape[0], groups, size});
  x = b.reshape(b.normalize(x, 2, node.getFloat("epsilon")), shape);
  return scaleAndShiftChannels(b, x, node.getInput(1), node.getInput(2));
}

/// The standard's own body takes the variance in one pass, which cancels.
static Value importMeanVarianceNormalization(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Ints axes = node.getAxes("axes", getRank(x));
  if (axes.empty())
    axes = getAxesFrom(0, x);
  llvm::sort(axes);
  x = b.apply(Fn::Sub, {x, b.mean(x, axes)});
  Value deviation = b.apply(Fn::Sqrt, meanSquare(b, x, axes));
  return b.apply(Fn::Div, {x, b.apply(Fn::Add, deviation, 1e-9)});
}

static Value importLRN(GraphBuilder &b, Node &node) {
  Value x = node.getInputOfRank(2);
  int64_t size = node.getInt("size");
  if (size < 1 || !llvm::isInt<32>(size))
    refuse("'size' is out of range");
  // Pool as if the channels were the one spatial axis.
  Value squares = mergeFrom(b, b.apply(Fn::Mul, {x, x}), 2);
  squares = b.pad(squares, scalarLike(b, x, 0), {0, (size - 1) / 2, 0},
                  {0, size / 2, 0});
  Value sums =
      b.reshape(b.pool(Combiner::Sum, squares, size, 1, 1), getShape(x));
  Value scaled = b.apply(Fn::Mul, sums,
                         node.getFloat("alpha") / static_cast<double>(size));
  Value base = b.apply(Fn::Add, scaled, node.getFloat("bias"));
  return b.apply(Fn::Div, {x, b.apply(Fn::Pow, base, node.getFloat("beta"))});
}

ArrayRef<Rule> onnx_import::getNormalizationRules() {
  static constexpr Rule rules[] = {
      {"BatchNormalization", importBatchNormalization},
      {"GroupNormalization", importGroupNormalization},
      {"InstanceNormalization", importInstanceNormalization},
      {"LRN", importLRN},
      {"LayerNormalization", importLayerNormalization},
      {"MeanVarianceNormalization", importMeanVarianceNormalization},
      {"RMSNormalization", importRMSNormalization},
  };
  return rules;
}
