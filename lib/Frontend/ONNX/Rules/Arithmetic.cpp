// Import rules for arithmetic, comparisons, logic and casts.

#include "Rules.h"
#include "onnx/onnx_pb.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

template <Fn fn>
static Value importAs(GraphBuilder &b, Node &node) {
  return b.apply(fn, node.getInputs());
}

template <Fn fn>
static Value importSwapped(GraphBuilder &b, Node &node) {
  return b.apply(fn, {node.getInput(1), node.getInput(0)});
}

template <Fn fn>
static Value importVariadic(GraphBuilder &b, Node &node) {
  Value result = node.getInput();
  for (Value input : node.getInputs().drop_front())
    result = b.apply(fn, {result, input});
  return result;
}

static Value importMean(GraphBuilder &b, Node &node) {
  return b.apply(Fn::Div, importVariadic<Fn::Add>(b, node),
                 static_cast<double>(node.getInputs().size()));
}

static Value importReciprocal(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  return b.apply(Fn::Div, {scalarLike(b, x, 1), x});
}

template <Fn fn>
static Value importExtremum(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput()), extremum(b, importVariadic<fn>(b, node));
  // PyTorch's clamp passes the whole gradient at a bound.
  return node.getTorchOperator() == "clamp" && getElementType(x).isFloat()
             ? x.equals(extremum).select(x, extremum)
             : extremum;
}

/// Only NaN stays as it is.
static Value importSign(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput());
  return (x > 0).select(
      x.lift(1), (x < 0).select(x.lift(-1), x.equals(0).select(x.lift(0), x)));
}

static Value importMod(GraphBuilder &b, Node &node) {
  Value y = node.getInput(1);
  Value rest = b.apply(Fn::Rem, node.getInputs());
  if (node.getFlag("fmod") || getElementType(y).isUnsignedInteger())
    return rest;
  // Give the result the divisor's sign.
  Value differs =
      b.apply(Fn::Xor, {b.apply(Fn::Lt, rest, 0), b.apply(Fn::Lt, y, 0)});
  Value wraps =
      b.apply(Fn::And, {differs, logicalNot(b, b.apply(Fn::Eq, rest, 0))});
  Expr result(b,
              b.apply(Fn::Select, {wraps, b.apply(Fn::Add, {rest, y}), rest}));
  if (!getElementType(y).isFloat())
    return result;
  return result.equals(0).select((Expr(b, y) < 0).select(result.lift(-0.0), 0),
                                 result);
}

/// By squaring, since a double holds only 53 bits. Six bits of exponent serve
/// all results that fit, but those of 0, 1 and -1, which keep its parity.
static Value raiseInteger(const Expr &base, const Expr &exponent) {
  constexpr int bits = 6;
  Expr isSmall = (exponent >= 0) & (exponent < (1 << bits));
  Expr reduced = isSmall.select(exponent, (exponent & 1) + ((1 << bits) - 2));
  Expr result = base.lift(1), square = base;
  for (int bit : llvm::seq(bits)) {
    result = ((reduced & (1 << bit)) > 0).select(result * square, result);
    square = square * square;
  }
  Expr isFraction = (exponent < 0) & ~base.apply(Fn::Abs).equals(1);
  return isFraction.select(base.lift(0), result);
}

static Value importPow(GraphBuilder &b, Node &node) {
  Expr base(b, node.getInput(0)), exponent(b, node.getInput(1));
  Type type = getElementType(base);
  if (type.isInteger() && getElementType(exponent).isInteger())
    return raiseInteger(base, exponent.toIndex());
  Type common = type.isFloat() && !getElementType(exponent).isF64()
                    ? type
                    : b.getF64Type();
  return base.to(common).apply(Fn::Pow, exponent.to(common)).to(type);
}

static Value importTan(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  return b.apply(Fn::Div, {b.apply(Fn::Sin, x), b.apply(Fn::Cos, x)});
}

/// `combine(fn(x), fn(-x)) / 2`.
static Value symmetrize(GraphBuilder &b, Fn combine, Fn fn, Value x) {
  Value both =
      b.apply(combine, {b.apply(fn, x), b.apply(fn, b.apply(Fn::Neg, x))});
  return b.apply(Fn::Mul, both, 0.5);
}

// These two halve their argument, since exp(x) overflows before they do.
static Value importSinh(GraphBuilder &b, Node &node) {
  Value half = b.apply(Fn::Mul, node.getInput(), 0.5);
  Value sinh = symmetrize(b, Fn::Sub, Fn::Expm1, half);
  Value cosh = symmetrize(b, Fn::Add, Fn::Exp, half);
  return b.apply(Fn::Mul, b.apply(Fn::Mul, {sinh, cosh}), 2);
}

static Value importCosh(GraphBuilder &b, Node &node) {
  Value half = b.apply(Fn::Mul, node.getInput(), 0.5);
  Value sinh = symmetrize(b, Fn::Sub, Fn::Expm1, half);
  return b.apply(Fn::Add, b.apply(Fn::Mul, b.apply(Fn::Mul, {sinh, sinh}), 2),
                 1);
}

static Value importAtanh(GraphBuilder &b, Node &node) {
  return symmetrize(b, Fn::Sub, Fn::Log1p, node.getInput());
}

/// `log1p(y)`, or where `x` is so large that `y` may have overflowed, the limit
/// that asinh and acosh share.
static Value log1pOrLimit(GraphBuilder &b, Value x, Value y) {
  Value limit = b.apply(Fn::Add, b.apply(Fn::Log, x), std::numbers::ln2);
  return b.apply(Fn::Select,
                 {b.apply(Fn::Lt, x, 1e9), b.apply(Fn::Log1p, y), limit});
}

static Value importAsinh(GraphBuilder &b, Node &node) {
  // Unlike a magnitude, this has a slope at 0.
  Expr given(b, node.getInput());
  Value x = (given < 0).select(-given, given);
  Value square = b.apply(Fn::Mul, {x, x});
  Value root = b.apply(Fn::Sqrt, b.apply(Fn::Add, square, 1));
  Value excess = b.apply(Fn::Div, {square, b.apply(Fn::Add, root, 1)});
  Value magnitude = log1pOrLimit(b, x, b.apply(Fn::Add, {x, excess}));
  return (given < 0).select(b.apply(Fn::Neg, magnitude), magnitude);
}

static Value importAcosh(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Value below = b.apply(Fn::Sub, x, 1);
  Value root = b.apply(Fn::Mul, {b.apply(Fn::Sqrt, below),
                                 b.apply(Fn::Sqrt, b.apply(Fn::Add, x, 1))});
  return log1pOrLimit(b, x, b.apply(Fn::Add, {below, root}));
}

static Value importNot(GraphBuilder &b, Node &node) {
  return logicalNot(b, node.getInput());
}

static Value importBitwiseNot(GraphBuilder &b, Node &node) {
  return b.apply(Fn::Xor, node.getInput(), -1);
}

static Value importIsNaN(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  return logicalNot(b, b.apply(Fn::Eq, {x, x}));
}

static Value importIsInf(GraphBuilder &b, Node &node) {
  // Nothing equals NaN.
  auto matches = [&](StringRef flag, double infinity) {
    return b.apply(Fn::Eq, node.getInput(),
                   node.getFlag(flag) ? infinity : NAN);
  };
  return b.apply(Fn::Or, {matches("detect_positive", HUGE_VAL),
                          matches("detect_negative", -HUGE_VAL)});
}

static Value importBitShift(GraphBuilder &b, Node &node) {
  bool isLeft = node.getChoice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  if (!isLeft && !getElementType(node.getInput()).isUnsignedInteger())
    return shiftRight({b, node.getInput()}, node.getInput(1));
  return b.apply(isLeft ? Fn::Shl : Fn::Shr, node.getInputs());
}

/// Converting to a bare exponent rounds down, so this moves up what should not.
static Value roundExponent(GraphBuilder &b, Node &node, Value input) {
  StringRef mode = node.getChoice("round_mode", {"up", "down", "nearest"});
  Expr x = Expr(b, input).to(b.getF32Type()).apply(Fn::Abs);
  constexpr double least = 0x1p-127, largest = 0x1p127;
  if (!node.getFlag("saturate"))
    x = ((x >= least) & (x <= largest)).select(x, NAN);
  Expr bits(b, b.bitcast(x.clamp(least, largest), b.getI32Type()));
  int carry = mode == "up" ? 0x7fffff : mode == "nearest" ? 0x400000 : 0;
  // The least value is a denormal, with half the fraction's range.
  bits = (x > least * (mode == "nearest" ? 1.5 : 1)).select(bits + carry, bits);
  return b.bitcast(bits, b.getF32Type());
}

static Value castTo(GraphBuilder &b, Node &node, Type type) {
  Value x = node.getInput();
  if (isa<mlir::Float8E8M0FNUType>(type))
    x = roundExponent(b, node, x);
  return b.convertExplicitly(x, type, node.getInt("saturate", 1) != 0);
}

static Value importCast(GraphBuilder &b, Node &node) {
  if (const Datum &input = node.getData().front(); input.isText) {
    if (node.getInt("to") != onnx::TensorProto::STRING)
      refuse("converting strings to numbers is not supported");
    node.setOutput(0, input);
    return {};
  }
  return castTo(b, node, node.getElementType("to"));
}

static Value importCastLike(GraphBuilder &b, Node &node) {
  return castTo(b, node, getElementType(node.getInput(1)));
}

static Value importBitCast(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Type from = getElementType(x);
  Type to = node.getElementType("to");
  auto asStored = [&](Type type) {
    return type.isInteger(1) ? b.getI8Type() : type;
  };
  if (asStored(from).getIntOrFloatBitWidth() !=
      asStored(to).getIntOrFloatBitWidth())
    refuse("the two types have different widths");
  return b.convert(b.bitcast(b.convert(x, asStored(from)), asStored(to)), to);
}

ArrayRef<Rule> onnx_import::getArithmeticRules() {
  static constexpr Rule rules[] = {
      {"Abs", importAs<Fn::Abs>},
      {"Acos", importAs<Fn::Acos>},
      {"Acosh", importAcosh},
      {"Add", importAs<Fn::Add>},
      {"And", importAs<Fn::And>},
      {"Asin", importAs<Fn::Asin>},
      {"Asinh", importAsinh},
      {"Atan", importAs<Fn::Atan>},
      {"Atanh", importAtanh},
      {"BitCast", importBitCast, Rule::AsStored},
      {"BitShift", importBitShift},
      {"BitwiseAnd", importAs<Fn::And>},
      {"BitwiseNot", importBitwiseNot},
      {"BitwiseOr", importAs<Fn::Or>},
      {"BitwiseXor", importAs<Fn::Xor>},
      {"Cast", importCast, Rule::AsStored},
      {"CastLike", importCastLike, Rule::AsStored},
      {"Ceil", importAs<Fn::Ceil>},
      {"Cos", importAs<Fn::Cos>},
      {"Cosh", importCosh},
      {"Div", importAs<Fn::Div>},
      {"Equal", importAs<Fn::Eq>},
      {"Erf", importAs<Fn::Erf>},
      {"Exp", importAs<Fn::Exp>},
      {"Expm1", importAs<Fn::Expm1>},
      {"Floor", importAs<Fn::Floor>},
      {"Greater", importSwapped<Fn::Lt>},
      {"GreaterOrEqual", importSwapped<Fn::Le>},
      {"IsInf", importIsInf},
      {"IsNaN", importIsNaN},
      {"Less", importAs<Fn::Lt>},
      {"LessOrEqual", importAs<Fn::Le>},
      {"Log", importAs<Fn::Log>},
      {"Log1p", importAs<Fn::Log1p>},
      {"Max", importExtremum<Fn::Max>},
      {"Mean", importMean},
      {"Min", importExtremum<Fn::Min>},
      {"Mod", importMod},
      {"Mul", importAs<Fn::Mul>},
      {"Neg", importAs<Fn::Neg>},
      {"Not", importNot},
      {"Or", importAs<Fn::Or>},
      {"Pow", importPow},
      {"Reciprocal", importReciprocal},
      {"Round", importAs<Fn::Round>},
      {"Sigmoid", importAs<Fn::Sigmoid>},
      {"Sign", importSign},
      {"Sin", importAs<Fn::Sin>},
      {"Sinh", importSinh},
      {"Sqrt", importAs<Fn::Sqrt>},
      {"Sub", importAs<Fn::Sub>},
      {"Sum", importVariadic<Fn::Add>},
      {"Tan", importTan},
      {"Tanh", importAs<Fn::Tanh>},
      {"Where", importAs<Fn::Select>, Rule::AsStored},
      {"Xor", importAs<Fn::Xor>},
  };
  return rules;
}
