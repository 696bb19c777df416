// Import rules for quantised models. Products of integers are exact, and all
// else goes through floats.

#include "Quantization.h"
#include "Windows.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {

/// How a tensor's codes stand for numbers. The parameters broadcast against it.
struct QuantParams {
  Expr scale;
  /// Null for zero.
  Value zero;
};

} // namespace

Value onnx_import::alignParameter(GraphBuilder &b, Value parameter,
                                  ArrayRef<Dim> shape, int64_t axis,
                                  int64_t block) {
  if (!parameter)
    return {};
  if (product(getShape(parameter)) == 1)
    return b.reshape(parameter, {});
  int64_t rank = std::ssize(shape);
  axis = normalizeAxis(axis, rank);
  if (block <= 0)
    return getRank(parameter) > 1
               ? b.broadcastTo(parameter, shape)
               : alignTo(b, b.broadcastTo(parameter, shape[axis]), axis, rank);

  Dim blocks = ceilDiv(shape[axis], block);
  parameter =
      insertAxis(b,
                 b.conform(parameter, withSize(shape, axis, blocks),
                           "a scale or zero point does not suit its tensor"),
                 axis + 1);
  parameter =
      b.broadcastTo(parameter, withSize(getShape(parameter), axis + 1, block));
  return b.sliceAxis(
      b.reshape(parameter, withSize(shape, axis, blocks * block)), axis, 0,
      shape[axis]);
}

/// From the input at `position`, the scale, and the next, the zero point.
static QuantParams getQuantParams(GraphBuilder &b, Node &node, size_t position,
                                  ArrayRef<Dim> shape = {}, int64_t axis = 0,
                                  int64_t block = 0) {
  auto get = [&](size_t i) {
    Value parameter = node.getInput(i);
    return alignParameter(b, parameter ? b.widen(parameter) : parameter, shape,
                          axis, block);
  };
  return {Expr(b, get(position)).to(b.getF32Type()), get(position + 1)};
}

Expr onnx_import::subtractZero(GraphBuilder &b, Value codes, Value zero) {
  Expr x(b, b.widen(codes));
  Type type = getElementType(x).isFloat() ? getElementType(x) : b.getI32Type();
  return zero ? x.to(type) - b.convert(zero, type) : x.to(type);
}

static Expr dequantize(GraphBuilder &b, Value codes,
                       const QuantParams &params) {
  return subtractZero(b, codes, params.zero).to(b.getF32Type()) * params.scale;
}

/// Takes numbers that are divided by their scale already.
static Value encode(GraphBuilder &b, Expr x, Value zero, Type type,
                    bool saturates = true) {
  if (type.isInteger())
    x = x.apply(Fn::Round);
  if (zero)
    x = x + b.convert(zero, getElementType(x));
  if (isStorageOnly(type) && type.isInteger()) {
    int count = 1 << type.getIntOrFloatBitWidth();
    int least = type.isUnsignedInteger() ? 0 : -count / 2;
    x = x.clamp(least, least + count - 1);
  }
  return b.convert(x, type, saturates);
}

static Value quantize(GraphBuilder &b, Value x, const QuantParams &params,
                      Type type) {
  return encode(b, x / params.scale, params.zero, type);
}

static Type getTypeOr(Node &node, StringRef name, Type fallback) {
  return node.getInt(name, 0) != 0 ? node.getElementType(name) : fallback;
}

static QuantParams getLinearParams(GraphBuilder &b, Node &node) {
  return getQuantParams(b, node, 1, getShape(node.getInput()),
                        node.getInt("axis", 1), node.getInt("block_size", 0));
}

static Value importQuantizeLinear(GraphBuilder &b, Node &node) {
  QuantParams params = getLinearParams(b, node);
  Value zero = node.getInput(2);
  Type type = zero ? getElementType(zero)
                   : getTypeOr(node, "output_dtype",
                               b.getIntegerType(8, /*isSigned=*/false));
  Type precision =
      getTypeOr(node, "precision", getElementType(node.getInput(1)));
  Expr x = Expr(b, node.getInput()).to(b.getF32Type()) / params.scale;
  if (precision.isF16() || precision.isBF16())
    x = x.to(precision).to(b.getF32Type());
  return encode(b, x, params.zero, type, node.getInt("saturate", 1) != 0);
}

static Value importDequantizeLinear(GraphBuilder &b, Node &node) {
  return dequantize(b, node.getInput(), getLinearParams(b, node))
      .to(getTypeOr(node, "output_dtype", getElementType(node.getInput(1))));
}

/// The params in unsigned bytes that just covers a tensor, and zero.
static QuantParams fitParams(GraphBuilder &b, Expr x) {
  x = flatten(b, x);
  Expr low = x.reduce(Combiner::Min, 0).reshape({}).atMost(0);
  Expr range = x.reduce(Combiner::Max, 0).reshape({}).atLeast(0) - low;
  Expr scale = (~range.equals(0)).select(range / 255, 1);
  return {scale,
          encode(b, -low / scale, {}, b.getIntegerType(8, /*isSigned=*/false))};
}

static Value importDynamicQuantizeLinear(GraphBuilder &b, Node &node) {
  QuantParams params = fitParams(b, {b, node.getInput()});
  node.setOutput(1, params.scale);
  node.setOutput(2, params.zero);
  return quantize(b, node.getInput(), params, getElementType(params.zero));
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

/// A parameter is for each row of the left operand, or each column of the
/// right.
static Value perRow(GraphBuilder &b, Value parameter, Value matrix) {
  return parameter && getRank(parameter) > 1
             ? parameter
             : alignParameter(b, parameter, getShape(matrix), -2);
}

Expr onnx_import::multiplyCodes(GraphBuilder &b, Value lhs, Value lhsZero,
                                Value rhs, Value rhsZero) {
  lhs = subtractZero(b, lhs, perRow(b, lhsZero, lhs));
  return {b, b.matmul(lhs, subtractZero(b, rhs, rhsZero))};
}

static Value importMatMulInteger(GraphBuilder &b, Node &node) {
  return multiplyCodes(b, node.getInput(0), node.getInput(2), node.getInput(1),
                       node.getInput(3));
}

static Value importQLinearMatMul(GraphBuilder &b, Node &node) {
  auto getScale = [&](size_t position) {
    return Expr(b, b.widen(node.getInput(position)));
  };
  auto forRows = [&](Value x) {
    return Expr(b, perRow(b, x, node.getInput()));
  };
  Expr sums = multiplyCodes(b, node.getInput(0), node.getInput(2),
                            node.getInput(3), node.getInput(5));
  Expr scale = forRows(getScale(1)) * getScale(4) / forRows(getScale(6));
  return encode(b, sums.to(b.getF32Type()) * scale, forRows(node.getInput(7)),
                getElementType(node.getInput(7)));
}

static Value addBias(const Expr &x, Value bias) { return bias ? x + bias : x; }

static Value importMatMulIntegerToFloat(GraphBuilder &b, Node &node) {
  Expr sums = multiplyCodes(b, node.getInput(0), node.getInput(4),
                            node.getInput(1), node.getInput(5));
  Expr scale =
      Expr(b, perRow(b, node.getInput(2), node.getInput())) * node.getInput(3);
  return addBias(sums.to(getElementType(scale)) * scale, node.getInput(6));
}

Value onnx_import::multiplyByCodes(GraphBuilder &b, Value x, Value codes,
                                   Value scale) {
  QuantParams params = fitParams(b, {b, x});
  x = quantize(b, x, params, getElementType(params.zero));
  Expr sums = multiplyCodes(b, x, params.zero, codes, {});
  return sums.to(b.getF32Type()) * (params.scale * scale);
}

static Value importDynamicQuantizeMatMul(GraphBuilder &b, Node &node) {
  Value codes = subtractZero(b, node.getInput(1), node.getInput(3));
  return addBias(
      {b, multiplyByCodes(b, node.getInput(), codes, node.getInput(2))},
      node.getInput(4));
}

static Value importQGemm(GraphBuilder &b, Node &node) {
  auto getMatrix = [&](size_t position, StringRef name) {
    Value x = expectRank(b, node.getInput(position), 2, name);
    return node.getFlag(("trans" + name).str()) ? b.transpose(x, {1, 0}) : x;
  };
  Value lhs = getMatrix(0, "A");
  Expr sums = multiplyCodes(b, lhs, node.getInput(2), getMatrix(3, "B"),
                            node.getInput(5));
  Expr scale =
      Expr(b, node.getInput(1)) * node.getInput(4) * node.getFloat("alpha", 1);
  Expr total = Expr(b, addBias(sums, node.getInput(6))).to(b.getF32Type());
  if (!node.getInput(7))
    return total * scale;
  Value zero = node.getInput(8);
  return encode(b, total * (scale / node.getInput(7)), zero,
                getElementType(zero ? zero : lhs));
}

static Expr convolveCodes(GraphBuilder &b, Node &node, Value bias) {
  auto get = [&](StringRef name) {
    Value codes = node.getValue(name);
    Value zero = node.getValue((name + "_zero_point").str());
    return subtractZero(
        b, codes,
        alignParameter(b, zero, getShape(codes), name == "w" ? 0 : 1));
  };
  Value x = get("x");
  return {b, convolve(b, node, x, get("w"), bias)};
}

static Value importConvInteger(GraphBuilder &b, Node &node) {
  return convolveCodes(b, node, {});
}

static Value importQLinearConv(GraphBuilder &b, Node &node) {
  Expr sums = convolveCodes(b, node, node.getValue("B"));
  QuantParams result = getQuantParams(b, node, 6);
  Expr scale = getQuantParams(b, node, 1).scale *
               getQuantParams(b, node, 4, getShape(sums), 1).scale /
               result.scale;
  return encode(b, sums.to(b.getF32Type()) * scale, result.zero,
                getElementType(node.getInput(7)));
}

//===----------------------------------------------------------------------===//
// Float operators between a decoding and an encoding
//===----------------------------------------------------------------------===//

/// Each operand is three inputs, and the last two inputs code the result.
template <size_t operands,
          Value (*compute)(GraphBuilder &, Node &, ArrayRef<Value>)>
static Value importCoded(GraphBuilder &b, Node &node) {
  if (node.getFlag("channels_last"))
    refuse("'channels_last' is not supported");
  SmallVector<Value> numbers;
  for (size_t i : llvm::seq(operands))
    numbers.push_back(dequantize(b, node.getInput(3 * i),
                                 getQuantParams(b, node, 3 * i + 1)));
  return quantize(b, compute(b, node, numbers),
                  getQuantParams(b, node, 3 * operands),
                  getElementType(node.getInput()));
}

template <Fn fn>
static Value apply(GraphBuilder &b, Node &, ArrayRef<Value> x) {
  return b.apply(fn, x);
}

static Value leak(GraphBuilder &b, Node &node, ArrayRef<Value> operands) {
  Expr x(b, operands[0]);
  return (x < 0).select(x * node.getFloat("alpha", 0.01), x);
}

static Value averageWindows(GraphBuilder &b, Node &node, ArrayRef<Value> x) {
  return average(b, node, x[0]);
}

static Value averageAll(GraphBuilder &b, Node &node, ArrayRef<Value> x) {
  return b.mean(x[0], getAxesFrom(2, node.getInputOfRank(2)));
}

static Value softmax(GraphBuilder &b, Node &node, ArrayRef<Value> x) {
  int64_t axis = normalizeAxis(node.getInt("axis", -1), getRank(x[0]));
  Value rows = node.getInt("opset") < 13 ? mergeFrom(b, x[0], axis) : x[0];
  return b.reshape(b.softmax(rows, axis), getShape(x[0]));
}

static Value importQLinearWhere(GraphBuilder &b, Node &node) {
  auto get = [&](size_t position) {
    return dequantize(b, node.getInput(position),
                      getQuantParams(b, node, position + 1));
  };
  Value x = get(1);
  return quantize(b, Expr(b, node.getInput()).select(x, get(4)),
                  getQuantParams(b, node, 7), getElementType(node.getInput(1)));
}

static Value importQLinearConcat(GraphBuilder &b, Node &node) {
  size_t count = node.getInputs().size();
  if (count % 3 != 2 || llvm::is_contained(node.getInputs(), Value()))
    refuse("each input must come with a scale and a zero point");
  SmallVector<Value> parts;
  for (size_t i = 2; i < count; i += 3)
    parts.push_back(quantize(
        b, dequantize(b, node.getInput(i), getQuantParams(b, node, i + 1)),
        getQuantParams(b, node, 0), getElementType(node.getInput(1))));
  return b.concat(parts,
                  normalizeAxis(node.getInt("axis"), getRank(parts.front())));
}

ArrayRef<Rule> onnx_import::getQuantizationRules() {
  static constexpr Rule rules[] = {
      {"ConvInteger", importConvInteger},
      {"DequantizeLinear", importDequantizeLinear, Rule::AsStored},
      {"DynamicQuantizeLinear", importDynamicQuantizeLinear},
      {"MatMulInteger", importMatMulInteger},
      {"QLinearConv", importQLinearConv},
      {"QLinearMatMul", importQLinearMatMul, Rule::AsStored},
      {"QuantizeLinear", importQuantizeLinear, Rule::AsStored},
      {"com.microsoft.DequantizeLinear", importDequantizeLinear,
       Rule::AsStored},
      {"com.microsoft.DynamicQuantizeMatMul", importDynamicQuantizeMatMul},
      {"com.microsoft.MatMulIntegerToFloat", importMatMulIntegerToFloat},
      {"com.microsoft.QGemm", importQGemm},
      {"com.microsoft.QLinearAdd", importCoded<2, apply<Fn::Add>>},
      {"com.microsoft.QLinearAveragePool", importCoded<1, averageWindows>},
      {"com.microsoft.QLinearConcat", importQLinearConcat},
      {"com.microsoft.QLinearGlobalAveragePool", importCoded<1, averageAll>},
      {"com.microsoft.QLinearLeakyRelu", importCoded<1, leak>},
      {"com.microsoft.QLinearMul", importCoded<2, apply<Fn::Mul>>},
      {"com.microsoft.QLinearSigmoid", importCoded<1, apply<Fn::Sigmoid>>},
      {"com.microsoft.QLinearSoftmax", importCoded<1, softmax>},
      {"com.microsoft.QLinearWhere", importQLinearWhere},
      {"com.microsoft.QuantizeLinear", importQuantizeLinear, Rule::AsStored},
  };
  return rules;
}
