// Sees a tensor as the 8-bit codes that it was dequantised from.

#include "Quantized.h"
#include "dlc/Dialect/Graph/Evaluator/Tensor.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::graph;

static std::pair<double, double> getByteRange(Type type) {
  double least = type.isUnsignedInteger() ? 0 : -128;
  return {least, least + 255};
}

std::pair<double, double> graph::getRange(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (op && isView(op))
    return getRange(op->getOperand(0));
  if (auto constant = dyn_cast_if_present<ConstantOp>(op)) {
    Tensor values = Tensor::view(constant);
    double least = HUGE_VAL, most = -HUGE_VAL;
    for (int64_t i : llvm::seq(values.getNumElements())) {
      least = std::min(least, values.getAsDouble(i));
      most = std::max(most, values.getAsDouble(i));
    }
    return {least, most};
  }
  if (isByte(getElementType(tensor)))
    return getByteRange(getElementType(tensor));
  if (matchFn(tensor, Fn::Cast) && isByte(getElementType(op->getOperand(0))))
    return getRange(op->getOperand(0));
  if (bool adds = matchFn(tensor, Fn::Add); adds || matchFn(tensor, Fn::Sub)) {
    auto [low, high] = getRange(op->getOperand(1));
    // With one side fixed, the search cannot branch.
    if (low == high || matchSplat(op->getOperand(0))) {
      auto [least, most] = getRange(op->getOperand(0));
      return adds ? std::pair(least + low, most + high)
                  : std::pair(least - high, most - low);
    }
  }
  return {-HUGE_VAL, HUGE_VAL};
}

Value graph::flipSign(GraphBuilder &b, Value codes) {
  Value flipped = matchOther(codes, Fn::Xor, [](Value bits) {
    return std::abs(matchSplat(bits).value_or(0)) == 128;
  });
  Type other = getOtherSign(getElementType(codes));
  if (ElementwiseOp cast = matchFn(flipped, Fn::Bitcast);
      cast && getElementType(cast.getOperand(0)) == other)
    return cast.getOperand(0);
  return b.apply(Fn::Xor, b.bitcast(codes, other),
                 other.isUnsignedInteger() ? 128 : -128);
}

Value Quantized::dequantize(GraphBuilder &b, Type type) const {
  Expr numbers = (Expr(b, codes).to(b.getI32Type()) - zero).to(type);
  return isScaled ? numbers * scale : numbers;
}

Quantized Quantized::flip(GraphBuilder &b) const {
  double shift = getElementType(codes).isUnsignedInteger() ? -128 : 128;
  return {flipSign(b, codes), b.apply(Fn::Add, zero, shift), scale, isScaled};
}

bool Quantized::hasCodeForZero() const {
  auto [least, most] = getByteRange(getElementType(codes));
  auto [low, high] = getRange(zero);
  return least <= low && high <= most;
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

/// Spreads the parameter over the fewest axes that the reshape regroups.
static Value reshapeParameter(GraphBuilder &b, Value parameter,
                              ArrayRef<Dim> from, ArrayRef<Dim> to) {
  ArrayRef<Dim> own = getShape(parameter);
  Shape spread(from), result(to);
  for (size_t i : llvm::seq(from.size() + 1)) {
    for (size_t j : llvm::seq(to.size() + 1)) {
      if (product(own.take_front(i)) == 1 &&
          product(from.take_front(i)) == product(to.take_front(j))) {
        std::fill_n(spread.begin(), i, 1);
        std::fill_n(result.begin(), j, 1);
      }
      if (product(own.take_back(i)) == 1 &&
          product(from.take_back(i)) == product(to.take_back(j))) {
        std::fill_n(spread.rbegin(), i, 1);
        std::fill_n(result.rbegin(), j, 1);
      }
    }
  }
  return b.reshape(b.broadcastTo(parameter, spread), result);
}

/// Null if the operation is no movement that the parameter can follow.
static Value moveParameter(GraphBuilder &b, Operation *op, Value parameter) {
  ArrayRef<Dim> own = getShape(parameter), to = getShape(op->getResult(0));
  if (product(own) == 1)
    return b.reshape(parameter, Shape(to.size(), 1));
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](TransposeOp op) {
        return b.transpose(parameter, op.getPermutation());
      })
      .Case([&](ReshapeOp op) {
        return reshapeParameter(b, parameter, getShape(op.getInput()), to);
      })
      .Case([&](BroadcastOp) { return parameter; })
      .Case([&](SliceOp op) {
        Shape starts(op.getStarts()), sizes(to);
        for (auto [size, start, count] : llvm::zip(own, starts, sizes))
          if (size == 1)
            start = 0, count = 1;
        return b.slice(parameter, starts, op.getSteps(), sizes);
      })
      .Case([&](GatherOp op) -> Value {
        if (op.getIndices().size() != 1)
          return nullptr;
        if (own[op.getAxis()] != 1)
          return b.gather(parameter, op.getIndices(), op.getAxis());
        Shape sizes(own);
        sizes.insert(sizes.erase(sizes.begin() + op.getAxis()),
                     getRank(op.getIndices().front()), 1);
        return b.reshape(parameter, sizes);
      })
      .Default(Value());
}

/// The operation once more, on other operands of which the first is codes.
static Value repeat(GraphBuilder &b, Operation *op, ValueRange operands) {
  Operation *copy = b.clone(*op);
  copy->setOperands(0, operands.size(), operands);
  copy->getResult(0).setType(TensorType::get(getShape(op->getResult(0)),
                                             getElementType(operands.front())));
  return copy->getResult(0);
}

std::optional<Quantized> CodeTracer::trace(Value value, int depth) {
  constexpr int maxDepth = 32;
  Operation *op = value.getDefiningOp();
  if (!op || depth > maxDepth ||
      !(getElementType(value).isF32() ||
        getElementType(value).isSignlessInteger(32)))
    return std::nullopt;
  if (auto found = known.find(value); found != known.end())
    return found->second;

  GraphBuilder b(op->getLoc(), op);
  std::optional<Quantized> result;
  if (auto arithmetic = dyn_cast<ElementwiseOp>(op)) {
    result = traceArithmetic(b, arithmetic, depth + 1);
  } else if (auto concat = dyn_cast<ConcatOp>(op)) {
    result = traceConcat(b, concat, depth + 1);
  } else if (auto pool = dyn_cast<PoolOp>(op)) {
    result = tracePool(b, pool, depth + 1);
  } else if (auto pad = dyn_cast<PadOp>(op)) {
    result = trace(pad.getInput(), depth + 1);
    if (result && result->isPerTensor() && result->hasCodeForZero() &&
        matchSplat(pad.getFiller()) == 0.0)
      result->codes =
          repeat(b, op,
                 {result->codes, b.convert(b.reshape(result->zero, {}),
                                           getElementType(result->codes))});
    else
      result.reset();
  } else if ((isView(op) || isa<GatherOp>(op)) &&
             (result = trace(op->getOperand(0), depth + 1))) {
    result = {repeat(b, op, result->codes), moveParameter(b, op, result->zero),
              moveParameter(b, op, result->scale), result->isScaled};
    if (!result->zero || !result->scale)
      result.reset();
  }
  return known[value] = result;
}

std::optional<Quantized>
CodeTracer::traceArithmetic(GraphBuilder &b, ElementwiseOp op, int depth) {
  Value first = op.getOperand(0);
  Shape ones(getRank(op), 1);
  if (op.getFn() == Fn::Cast && isByte(getElementType(first)))
    return Quantized{first, b.reshape(b.scalar(b.getI32Type(), 0), ones),
                     b.reshape(b.scalar(b.getF32Type(), 1), ones)};
  bool isFloat = getElementType(op).isF32();
  if (op.getFn() == Fn::Cast && isFloat)
    return trace(first, depth);
  if (op.getFn() != (isFloat ? Fn::Mul : Fn::Sub))
    return std::nullopt;

  for (unsigned side : llvm::seq(isFloat ? 2U : 1U)) {
    Value parameter = skipBroadcast(op.getOperand(1 - side));
    std::optional<Quantized> x = trace(op.getOperand(side), depth);
    if (!x || (getShape(parameter) == getShape(op) &&
               llvm::count(getShape(op), 1) + 1 < getRank(op)))
      continue;
    if (!isFloat)
      x->zero = getRange(x->zero) == std::pair(0.0, 0.0)
                    ? parameter
                    : b.apply(Fn::Add, {x->zero, parameter});
    else if (std::exchange(x->isScaled, true))
      x->scale = b.apply(Fn::Mul, {x->scale, parameter});
    else
      x->scale = parameter;
    return x;
  }
  return std::nullopt;
}

std::optional<Quantized> CodeTracer::traceConcat(GraphBuilder &b, ConcatOp op,
                                                 int depth) {
  std::optional<Quantized> first = trace(op.getInputs().front(), depth);
  if (!first || !first->isPerTensor() || !matchSplat(first->scale))
    return std::nullopt;
  std::pair zero = getRange(first->zero);
  SmallVector<Value> parts;
  for (Value input : op.getInputs()) {
    std::optional<Quantized> part = trace(input, depth);
    if (!part || getElementType(part->codes) != getElementType(first->codes) ||
        zero.first != zero.second || getRange(part->zero) != zero ||
        matchSplat(part->scale) != matchSplat(first->scale))
      return std::nullopt;
    parts.push_back(part->codes);
  }
  first->codes = repeat(b, op, parts);
  return first;
}

/// The least code can stand for the padding if no window holds only that.
std::optional<Quantized> CodeTracer::tracePool(GraphBuilder &b, PoolOp op,
                                               int depth) {
  auto pad = op.getInput().getDefiningOp<PadOp>();
  if (pad && matchSplat(pad.getFiller()) != -HUGE_VAL)
    pad = nullptr;
  std::optional<Quantized> x =
      trace(pad ? pad.getInput() : op.getInput(), depth);
  if (op.getCombiner() != Combiner::Max || !x || !x->isPerTensor() ||
      !(matchSplat(x->scale) > 0.0))
    return std::nullopt;
  if (pad) {
    SmallVector<int64_t> window = {1};
    for (auto [size, dilation] : llvm::zip(op.getWindow(), op.getDilations()))
      window.push_back(dilation == 1 ? size : 1);
    window.push_back(1);
    for (auto [size, low, inner, outer] :
         llvm::zip(window, pad.getLow(), getShape(x->codes), getShape(pad)))
      if (!provablyLessEqual(max(low, outer - inner - low), size - 1))
        return std::nullopt;
    x->codes =
        repeat(b, pad,
               {x->codes, b.identity(Combiner::Max, getElementType(x->codes))});
  }
  x->codes = repeat(b, op, x->codes);
  return x;
}
