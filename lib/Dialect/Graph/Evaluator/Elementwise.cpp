// Evaluates graph.elementwise.

#include "Primitives.h"
#include "Scalars.h"
#include "dlc/Support/Halves.h"

using namespace dlc;
using namespace dlc::graph;

template <typename T>
static LogicalResult computeAs(ElementwiseOp op, Evaluation e) {
  Fn fn = op.getFn();
  ArrayRef<T> y = e.operands.back()->getElements<T>();
  ArrayRef<T> x = e.operands.take_back(2).front()->getElements<T>();
  auto generate = [&](auto element) {
    auto *result = e.result.getMutableElements<decltype(element(0))>().data();
    for (size_t i : llvm::seq(x.size()))
      result[i] = element(i);
  };

  if (fn == Fn::Cast) {
    withElementType(e.result.getElementType(), [&]<typename To>(To) {
      generate([&](size_t i) { return convertScalar<To>(x[i]); });
    });
  } else if (fn == Fn::Select) {
    ArrayRef<bool> condition = e.getInput().getElements<bool>();
    generate([&](size_t i) { return condition[i] ? x[i] : y[i]; });
  } else if (isComparison(fn)) {
    generate([&](size_t i) {
      return (fn != Fn::Lt && x[i] == y[i]) || (fn != Fn::Eq && x[i] < y[i]);
    });
  } else {
    if (std::is_integral_v<T> && (fn == Fn::Div || fn == Fn::Rem) &&
        llvm::is_contained(y, T()))
      return mlir::emitError(op.getLoc(), "integer division by zero");
    generate(
        [&](size_t i) { return static_cast<T>(applyScalar(fn, x[i], y[i])); });
  }
  return success();
}

/// From or to a half, which tensors hold as bits.
static void convertHalves(const Tensor &input, Tensor &result) {
  // All the weights of a language model pass through here.
  if (input.getElementType().isBF16() && result.getElementType().isF32()) {
    llvm::transform(input.getElements<uint16_t>(),
                    result.getMutableElements<float>().begin(), widenBFloat16);
    return;
  }
  for (int64_t i : llvm::seq(input.getNumElements())) {
    if (input.getElementType().isF16())
      result.setFromDouble(
          i, std::bit_cast<_Float16>(input.getElements<uint16_t>()[i]));
    else if (input.getElementType().isBF16())
      result.setFromDouble(i, widenBFloat16(input.getElements<uint16_t>()[i]));
    else if (result.getElementType().isBF16())
      result.getMutableElements<uint16_t>()[i] =
          roundToBFloat16(input.getElements<float>()[i]);
    else
      result.getMutableElements<uint16_t>()[i] =
          std::bit_cast<uint16_t>(static_cast<_Float16>(input.getAsDouble(i)));
  }
}

LogicalResult graph::compute(ElementwiseOp op, Evaluation e) {
  Type from = e.getInput().getElementType();
  Type to = e.result.getElementType();
  if (op.getFn() == Fn::Bitcast || (op.getFn() == Fn::Cast && from == to)) {
    llvm::copy(e.getInput().getBytes(), e.result.getMutableBytes().begin());
    return success();
  }
  if (op.getFn() == Fn::Cast && (isHalf(from) || isHalf(to))) {
    convertHalves(e.getInput(), e.result);
    return success();
  }
  return withElementType(e.operands.back()->getElementType(),
                         [&]<typename T>(T) { return computeAs<T>(op, e); });
}
