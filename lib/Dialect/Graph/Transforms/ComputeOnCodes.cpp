// Does the work of a quantised model on its 8-bit codes.

#include "Quantized.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_COMPUTEONCODESPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

/// Dot instructions take this many codes of K at once.
static constexpr int64_t kGroup = 4;
/// So many products of two differences of bytes still fit in an `i32`.
static constexpr int64_t maxTerms = 1 << 15;

namespace {
class ComputeOnCodesPass
    : public graph::impl::ComputeOnCodesPassBase<ComputeOnCodesPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
  Value rewrite(GraphBuilder &b, Operation *op);
  Value rewriteContraction(GraphBuilder &b, Operation *op);
  Value requantize(GraphBuilder &b, Value x, double scale, double zero,
                   Type type);

  CodeTracer tracer;
};
} // namespace

/// Whether it follows from weights alone.
static bool isFixed(Value value, int depth = 16) {
  Operation *op = value.getDefiningOp();
  return isa_and_present<ConstantOp, ParameterOp>(op) ||
         (op && depth > 0 && op->getNumOperands() > 0 &&
          op->getNumOperands() <= 2 && op->getNumRegions() == 0 &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return isFixed(operand, depth - 1);
          }));
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

/// Lengthens each of `groups` equal parts of an axis to whole groups of K. The
/// new weights are zeros, so the new activations may be anything.
static Value padK(GraphBuilder &b, Value codes, int64_t axis, int64_t groups,
                  bool needsZeros) {
  Shape shape(getShape(codes));
  Dim length = floorDiv(shape[axis], groups);
  Dim extra = ceilDiv(length, kGroup) * kGroup - length;
  if (extra == 0)
    return codes;
  shape[axis] += extra * groups;
  Value source = codes;
  if (getShape(skipBroadcast(codes)).take_back(2) ==
      getShape(codes).take_back(2))
    source = skipBroadcast(codes);
  // With the same filler, two pads merge.
  auto earlier = source.getDefiningOp<PadOp>();
  Value filler = earlier && !needsZeros ? earlier.getFiller()
                                        : b.scalar(getElementType(codes), 0);
  Shape split(getShape(source)), whole = withSize(split, axis, shape[axis]);
  if (groups > 1) {
    split[axis] = length;
    split.insert(split.begin() + axis++, groups);
  }
  Shape none(split.size(), 0);
  Value padded = b.pad(b.reshape(source, split), filler, none,
                       withSize(none, axis, extra));
  return b.broadcastTo(b.reshape(padded, whole), shape);
}

static Expr toI32(GraphBuilder &b, Value codes) {
  return Expr(b, codes).to(b.getI32Type());
}

/// For each output, the sum of the activations that go into it.
static Value sumWindows(GraphBuilder &b, ConvOp op, Value codes) {
  Shape grouped(getShape(codes));
  int64_t last = getRank(codes) - 1, groups = op.getGroups();
  grouped.back() = groups;
  grouped.push_back(floorDiv(getShape(codes).back(), groups));
  Value pixels =
      mergeFrom(b, toI32(b, codes).reshape(grouped).sum(last + 1), last);
  Value sums =
      insertAxis(b,
                 b.pool(Combiner::Sum, pixels,
                        *asConstants(getShape(op.getFilter()).drop_back(2)),
                        op.getStrides(), op.getDilations()),
                 last + 1);
  if (groups > 1)
    sums = b.broadcastTo(sums, withSize(getShape(sums), last + 1,
                                        floorDiv(getShape(op).back(), groups)));
  return mergeFrom(b, sums, last);
}

/// sum((a - p) * (b - q)) = sum(a * b) - p * sum(b - q) - q * sum(a)
Value ComputeOnCodesPass::rewriteContraction(GraphBuilder &b, Operation *op) {
  std::optional<Quantized> lhs = tracer.trace(op->getOperand(0)),
                           rhs = tracer.trace(op->getOperand(1));
  if (!lhs || !rhs)
    return nullptr;
  auto conv = dyn_cast<ConvOp>(op);
  int64_t last = getRank(op->getResult(0)) - 1;
  auto kAxes = llvm::to_vector(llvm::seq(conv ? 0 : last - 1, last));
  Dim terms = product(getShape(rhs->codes).drop_back().take_back(kAxes.size()));
  if ((conv ? !lhs->isPerTensor() || !terms.isConstant()
            : lhs->variesAlong(last)) ||
      llvm::any_of(kAxes, [&](int64_t axis) { return rhs->variesAlong(axis); }))
    return nullptr;
  // Two activations would have to be packed in each call, and lose attention.
  Type type = getElementType(op->getResult(0));
  if (type.isFloat() &&
      !(isFixed(rhs->codes) && provablyLessEqual(terms, maxTerms) &&
        lhs->hasCodeForZero() && rhs->hasCodeForZero()))
    return nullptr;
  if (getElementType(lhs->codes).isUnsignedInteger() == hasSignedActivations)
    lhs = lhs->flip(b);
  if (getElementType(rhs->codes).isUnsignedInteger())
    rhs = rhs->flip(b);

  int64_t groups = conv ? conv.getGroups() : 1;
  Value left = lhs->codes, right = rhs->codes;
  if (bool isDepthwise = groups > 1 && getShape(right)[last - 1] == 1;
      !isDepthwise) {
    left = padK(b, left, last, groups, /*needsZeros=*/false);
    right = padK(b, right, last - 1, 1, /*needsZeros=*/true);
  }
  left = toI32(b, left);
  right = toI32(b, right);
  Expr sums(b, conv ? b.conv(left, right, conv.getStrides(),
                             conv.getDilations(), groups)
                    : b.matmul(left, right));

  auto isZero = [](Value zero) {
    return getRange(zero) == std::pair(0.0, 0.0);
  };
  if (!isZero(lhs->zero)) {
    Value source = skipBroadcast(rhs->codes);
    bool hasWholeK = llvm::all_of(kAxes, [&](int64_t axis) {
      return getShape(source)[axis] == getShape(rhs->codes)[axis];
    });
    Expr columns = toI32(b, hasWholeK ? source : rhs->codes).sum(kAxes);
    sums = sums - (columns - Expr(b, rhs->zero) * terms) * lhs->zero;
  }
  if (!isZero(rhs->zero))
    sums = sums - Expr(b, rhs->zero) * (conv ? sumWindows(b, conv, lhs->codes)
                                             : toI32(b, lhs->codes).sum(last));
  return type.isFloat() ? sums.to(type) * (Expr(b, lhs->scale) * rhs->scale)
                        : sums;
}

//===----------------------------------------------------------------------===//
// Requantising
//===----------------------------------------------------------------------===//

/// `x / scale`, if the division can go into the scales of integers and into
/// biases. Null otherwise.
static Value foldDivision(GraphBuilder &b, Value x, double scale,
                          int depth = 8) {
  if (isFixed(x))
    return b.apply(Fn::Div, skipBroadcast(x), scale);
  auto op = x.getDefiningOp<ElementwiseOp>();
  if (!op || depth == 0 ||
      !llvm::is_contained({Fn::Add, Fn::Sub, Fn::Mul, Fn::Max, Fn::Min},
                          op.getFn()))
    return nullptr;
  auto fold = [&](Value operand) {
    return foldDivision(b, operand, scale, depth - 1);
  };
  Value lhs = op.getOperand(0), rhs = op.getOperand(1);
  if (op.getFn() == Fn::Mul) {
    ElementwiseOp cast = matchFn(lhs, Fn::Cast);
    if (cast && getElementType(cast.getOperand(0)).isInteger() && isFixed(rhs))
      rhs = fold(rhs);
    else
      lhs = isFixed(lhs) ? nullptr : fold(lhs);
  } else {
    lhs = fold(lhs);
    rhs = fold(rhs);
  }
  return lhs && rhs
             ? b.broadcastTo(b.apply(op.getFn(), {lhs, rhs}), getShape(x))
             : nullptr;
}

static Value encode(GraphBuilder &b, Value scaled, double zero, Type type) {
  Expr rounded = Expr(b, scaled).apply(Fn::Round);
  return (zero == 0 ? rounded : rounded + zero).to(type);
}

/// The same by way of the other signedness, for readers that will flip it back.
static Value encodeFlipped(GraphBuilder &b, Value scaled, double zero,
                           Type type) {
  return flipSign(b, encode(b, scaled,
                            zero + (type.isUnsignedInteger() ? -128 : 128),
                            getOtherSign(type)));
}

/// The parts of `round(x) + zero`, of which the first is null for anything
/// else.
static std::pair<ElementwiseOp, double> matchRounding(Value value) {
  ElementwiseOp sum = matchFn(value, Fn::Add);
  std::optional<double> zero = sum ? matchSplat(sum.getOperand(1)) : 0;
  if (!zero || !getElementType(value).isF32())
    return {};
  return {matchFn(sum ? sum.getOperand(0) : value, Fn::Round), *zero};
}

/// A quicker form of `round(x / scale) + zero` as codes, or null.
Value ComputeOnCodesPass::requantize(GraphBuilder &b, Value x, double scale,
                                     double zero, Type type) {
  if (std::optional<Quantized> source = tracer.trace(x)) {
    if (getElementType(source->codes) != type)
      source = source->flip(b);
    if (matchSplat(source->scale) == scale &&
        getRange(source->zero) == std::pair(zero, zero))
      return source->codes;
  }
  if (auto concat = x.getDefiningOp<ConcatOp>()) {
    SmallVector<Value> parts;
    for (Value part : concat.getInputs()) {
      Value codes = requantize(b, part, scale, zero, type);
      parts.push_back(
          codes ? codes : encode(b, b.apply(Fn::Div, part, scale), zero, type));
    }
    return b.concat(parts, concat.getAxis());
  }
  Value scaled = isFixed(x) ? nullptr : foldDivision(b, x, scale);
  if (!scaled || type.isUnsignedInteger() != hasSignedActivations)
    return scaled ? encode(b, scaled, zero, type) : nullptr;
  return encodeFlipped(b, scaled, zero, type);
}

/// Whether it is a few sums and products of integers and weights.
static bool isNeverNaN(Value x, int depth = 16) {
  auto op = x.getDefiningOp<ElementwiseOp>();
  if (isFixed(x) || getElementType(x).isInteger())
    return true;
  return op && depth > 0 &&
         llvm::is_contained(
             {Fn::Cast, Fn::Round, Fn::Add, Fn::Sub, Fn::Mul, Fn::Max, Fn::Min},
             op.getFn()) &&
         llvm::all_of(op.getInputs(), [&](Value input) {
           return isNeverNaN(input, depth - 2);
         });
}

/// Codes that are only dequantised again, as those before a residual sum are,
/// need never be integers.
static Value skipCodes(ElementwiseOp op, GraphBuilder &b) {
  if (op.getFn() != Fn::Cast || !getElementType(op).isF32())
    return nullptr;
  auto match = [](Value value, Fn fn) {
    return value.hasOneUse() ? matchFn(value, fn) : nullptr;
  };
  Value x = op.getOperand(0);
  double shift = 0;
  for (ElementwiseOp sub; (sub = match(x, Fn::Sub)); x = sub.getOperand(0))
    shift += matchSplat(sub.getOperand(1)).value_or(NAN);
  ElementwiseOp widen = match(x, Fn::Cast);
  ElementwiseOp codes = widen ? match(widen.getOperand(0), Fn::Cast) : nullptr;
  if (!codes || !isByte(getElementType(codes)) ||
      !getElementType(widen).isSignlessInteger(32))
    return nullptr;
  auto [rounded, zero] = matchRounding(codes.getOperand(0));
  if (!rounded || shift != zero || !isNeverNaN(rounded))
    return nullptr;
  auto [least, most] = getRange(codes);
  return Expr(b, rounded).clamp(least - zero, most - zero);
}

Value ComputeOnCodesPass::rewrite(GraphBuilder &b, Operation *op) {
  if (isa<MatMulOp, ConvOp>(op))
    return rewriteContraction(b, op);
  if (isa<ConcatOp, GatherOp, PoolOp>(op))
    if (std::optional<Quantized> result = tracer.trace(op->getResult(0)))
      return result->dequantize(b, getElementType(op->getResult(0)));
  auto cast = dyn_cast<ElementwiseOp>(op);
  if (!cast || cast.getFn() != Fn::Cast)
    return nullptr;

  // All readers flip alike, so that only the flipped codes are materialised.
  Value input = cast.getOperand(0);
  Type from = getElementType(input), to = getElementType(cast);
  if (isByte(from) && to.isSignlessInteger(32) && !isFixed(input) &&
      from.isUnsignedInteger() == hasSignedActivations)
    return toI32(b, flipSign(b, input)) - (hasSignedActivations ? -128 : 128);

  if (!isByte(to))
    return nullptr;
  auto [round, zero] = matchRounding(input);
  if (round && to.isUnsignedInteger() == hasSignedActivations &&
      isNeverNaN(round) && !matchFn(round.getOperand(0), Fn::Div) &&
      !isFixed(round))
    return encodeFlipped(b, round.getOperand(0), zero, to);
  ElementwiseOp quotient =
      matchFn(round ? round.getOperand(0) : nullptr, Fn::Div);
  double scale = quotient ? matchSplat(quotient.getOperand(1)).value_or(0) : 0;
  // Beyond this range, a folded scale could overflow.
  if (!(scale > 1e-20 && scale < 1e20))
    return nullptr;
  return requantize(b, quotient.getOperand(0), scale, zero, to);
}

void ComputeOnCodesPass::runOnOperation() {
  tracer = {};
  SmallVector<Operation *> ops;
  bool hasCodes = false;
  getOperation().walk([&](Operation *op) {
    ops.push_back(op);
    hasCodes |=
        isa<ElementwiseOp>(op) && isByte(getElementType(op->getOperand(0)));
  });
  if (!hasCodes)
    return markAllAnalysesPreserved();
  for (Operation *op : ops) {
    GraphBuilder b(op->getLoc(), op);
    if (Value replacement = rewrite(b, op))
      op->getResult(0).replaceAllUsesWith(replacement);
  }
  // Erases what has been replaced, and what was traced in vain.
  if (failed(applyRules(getOperation())) ||
      failed(applyRules(getOperation(), skipCodes)))
    signalPassFailure();
}
