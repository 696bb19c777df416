// Import rules for normalisations.

#include "Quantization.h"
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

static Ints getBatchAxes(Node &node) {
  Ints axes = getAxesFrom(0, node.getInputOfRank(2));
  axes.erase(axes.begin() + 1);
  return axes;
}

/// Normalises by the batch, and moves the running statistics as PyTorch does.
static Value trainBatchNormalization(GraphBuilder &b, Node &node, Value scale,
                                     Value shift) {
  Value x = node.getInput();
  Expr mean(b, b.mean(x, getBatchAxes(node)));
  // The variance does not change with the mean, which needs no gradient there.
  Expr fixedMean(b, b.detach(mean));
  Expr centred = x - fixedMean;
  Expr variance(b, meanSquare(b, centred, getBatchAxes(node)));

  Dim count = product(withSize(getShape(x), 1, 1));
  constexpr StringRef message =
      "in training, a batch norm needs more than one value for each channel; "
      "use larger batches, or freeze it.";
  if (provablyLessEqual(count, 1))
    refuse(message.drop_back());
  if (!provablyLessEqual(2, count))
    AssertOp::create(b, Relation::Le, 2, count, message, /*training=*/true);
  Expr unbiased = variance * (variance.lift(count) / (count - 1));
  double momentum = node.getFloat("momentum");
  for (auto [input, current] : {std::pair(3, mean), {4, unbiased}}) {
    Value &running = node.getNextValue(node.getInput(input));
    running =
        Expr(b, running) * momentum +
        (flatten(b, current) * (1 - momentum)).to(getElementType(running));
  }
  Expr factor =
      scale / (flatten(b, variance) + node.getFloat("epsilon")).apply(Fn::Sqrt);
  // This is zero, and is there for its gradient.
  Expr drift = flatten(b, mean - fixedMean);
  return scaleAndShiftChannels(b, centred, factor, shift - drift * factor);
}

static Value importBatchNormalization(GraphBuilder &b, Node &node) {
  // Before opset 14, asking for the statistics is what means training.
  if (node.getVersion() < 14 && !node.isTrainable() &&
      llvm::any_of(llvm::seq(1, 5), [&](int i) { return node.hasOutput(i); }))
    refuse("BatchNormalization in training mode needs opset 14");
  Value x = node.getInputOfRank(1);
  auto get = [&](size_t position) {
    return b.convert(node.getInput(position), getElementType(x));
  };
  Expr mean(b, get(3));
  Expr variance(b, get(4));
  if (node.isTrainable()) {
    node.setOutput(1, node.getInput(3));
    node.setOutput(2, node.getInput(4));
  } else if (node.getFlag("training_mode")) {
    Ints axes = getBatchAxes(node);
    Expr centre(b, b.mean(x, axes));
    double momentum = node.getFloat("momentum");
    auto update = [&](size_t output, Expr &running, Value current) {
      Expr last = std::exchange(running, flatten(b, current));
      node.setOutput(output, (last * momentum + running * (1 - momentum))
                                 .to(getElementType(node.getInput(3))));
    };
    update(1, mean, centre);
    update(2, variance, meanSquare(b, x - centre, axes));
  }
  Expr scale = get(1) / (variance + node.getFloat("epsilon")).apply(Fn::Sqrt);
  Value result = scaleAndShiftChannels(b, x, scale, get(2) - mean * scale);

  // A layer that is frozen, or is within a loop, keeps its statistics.
  auto isVariable = [&](int position) {
    return bool(node.getInput(position).getDefiningOp<VariableOp>());
  };
  if (!node.isTrainable() || !b.getCounters().empty() || !isVariable(3) ||
      !isVariable(4) || !(node.hasOwnForms() || isVariable(1)))
    return result;
  Value trained = trainBatchNormalization(b, node, get(1), get(2));
  return Expr(b, b.isTraining()).select(trained, result);
}

Value onnx_import::normalizeLayer(GraphBuilder &b, Value x, int64_t axis,
                                  double epsilon, Value scale, Value shift) {
  x = applyParameter(b, Fn::Mul, normalizeFrom(b, x, axis, epsilon), scale);
  return applyParameter(b, Fn::Add, x, shift);
}

static int64_t getFirstAxis(Node &node) {
  return normalizeAxis(node.getInt("axis", -1), getRank(node.getInput()));
}

static Value importLayerNormalization(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t axis = getFirstAxis(node);
  double epsilon = node.getFloat("epsilon", 1e-5);
  if (node.hasOutput(1) || node.hasOutput(2)) {
    Type type = node.has("stash_type") ? node.getElementType("stash_type")
                                       : b.getF32Type();
    Ints axes = getAxesFrom(axis, x);
    Expr mean(b, b.mean(x, axes));
    Expr variance(b, meanSquare(b, x - mean, axes));
    node.setOutput(1, mean.to(type));
    node.setOutput(2, (1 / (variance + epsilon).apply(Fn::Sqrt)).to(type));
  }
  return normalizeLayer(b, x, axis, epsilon, node.getInput(1),
                        node.getInput(2));
}

Value onnx_import::normalizeByRoot(GraphBuilder &b, Value x, int64_t axis,
                                   double epsilon, Value scale) {
  Expr power(b, meanSquare(b, x, getAxesFrom(axis, x)));
  Expr result = x / (power + epsilon).apply(Fn::Sqrt);
  return applyParameter(b, Fn::Mul, result.to(getElementType(scale)), scale);
}

static Value importRMSNormalization(GraphBuilder &b, Node &node) {
  return normalizeByRoot(b, node.getInput(), getFirstAxis(node),
                         node.getFloat("epsilon", 1e-5), node.getInput(1));
}

template <bool isCentred>
static Value importSkipNormalization(GraphBuilder &b, Node &node) {
  Value x =
      applyParameter(b, Fn::Add, node.getInputOfRank(1), node.getValue("bias"));
  x = applyParameter(b, Fn::Add, x, node.getValue("skip"));
  node.setOutput(3, x);
  double epsilon = node.getFloat("epsilon", 1e-12);
  Value scale = node.getValue("gamma");
  return isCentred ? normalizeLayer(b, x, getRank(x) - 1, epsilon, scale,
                                    node.getValue("beta"))
                   : normalizeByRoot(b, x, getRank(x) - 1, epsilon, scale);
}

static Value importEmbedLayerNormalization(GraphBuilder &b, Node &node) {
  Value ids = expectRank(b, node.getInput(), 2, "input_ids");
  // QEmbedLayerNormalization has each of its weights as codes.
  auto decode = [&](Value x, const Twine &name) {
    Value scale = node.getValue((name + "_scale").str());
    if (!scale)
      return Expr(b, x);
    return subtractZero(b, x, node.getValue((name + "_zero_point").str()))
               .to(getElementType(scale)) *
           scale;
  };
  auto embed = [&](StringRef table, Value rows) {
    return decode(
        b.gather(expectRank(b, node.getValue(table), 2, table), rows, 0),
        table);
  };
  Value positions = node.getValue("position_ids");
  Expr sum = embed("word_embedding", ids) +
             embed("position_embedding",
                   positions ? positions : b.iota(getShape(ids)[1]));
  if (Value segments = node.getValue("segment_ids"))
    sum = sum + embed("segment_embedding", segments);

  Value mask = node.getValue("mask");
  node.setOutput(1, mask ? flatten(b, expectRank(b, mask, 2, "mask").sum(1))
                         : fill(b, b.getI32Type(), 0, getShape(ids)[0]));
  node.setOutput(2, sum);
  Value gamma = decode(node.getValue("gamma"), "gamma");
  return normalizeLayer(b, sum, 2, node.getFloat("epsilon", 1e-12), gamma,
                        decode(node.getValue("beta"), "beta"));
}

static Value importInstanceNormalization(GraphBuilder &b, Node &node) {
  Value x =
      normalizeFrom(b, node.getInputOfRank(2), 2, node.getFloat("epsilon"));
  return scaleAndShiftChannels(b, x, node.getInput(1), node.getInput(2));
}

Value onnx_import::normalizeGroups(GraphBuilder &b, Value x, int64_t groups,
                                   double epsilon, Value scale, Value shift) {
  ArrayRef<Dim> shape = getShape(x);
  if (groups < 1)
    refuse("the number of groups must be positive");
  b.require(Relation::Eq, mod(shape[1], groups), 0,
            "the channels do not divide into the groups");
  Dim size = floorDiv(shape[1], groups) * product(shape.drop_front(2));
  x = b.normalize(b.reshape(x, {shape[0], groups, size}), 2, epsilon);
  return scaleAndShiftChannels(b, b.reshape(x, shape), scale, shift);
}

static Value importGroupNormalization(GraphBuilder &b, Node &node) {
  return normalizeGroups(b, node.getInputOfRank(2), node.getInt("num_groups"),
                         node.getFloat("epsilon"), node.getInput(1),
                         node.getInput(2));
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
  return b.apply(Fn::Div, {x, b.apply(Fn::Add, deviation,
                                      node.getFloat("epsilon", 1e-9))});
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
      {"SimplifiedLayerNormalization", importRMSNormalization},
      {"com.microsoft.EmbedLayerNormalization", importEmbedLayerNormalization},
      {"com.microsoft.QEmbedLayerNormalization", importEmbedLayerNormalization},
      {"com.microsoft.SkipLayerNormalization", importSkipNormalization<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       importSkipNormalization<false>},
  };
  return rules;
}
