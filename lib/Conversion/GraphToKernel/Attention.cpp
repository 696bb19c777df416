// Recognises attention, whatever scales and masks the exporter put into it.

#include "Attention.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"

using namespace dlc;
using namespace dlc::graph;

/// A reshape of the batch axes alone, as exporters put around a mask.
static bool regroupsBatch(Operation *op) {
  auto reshape = dyn_cast_if_present<ReshapeOp>(op);
  return reshape && getRank(reshape) >= 2 &&
         getShape(reshape).take_back(2) ==
             getShape(reshape.getInput()).take_back(2);
}

/// Looks through casts between `f32` and one 16-bit float, and notes that type.
static Value skipRounding(Value value, Type &rounding) {
  if (regroupsBatch(value.getDefiningOp()))
    return skipRounding(value.getDefiningOp()->getOperand(0), rounding);
  ElementwiseOp widen = matchFn(value, Fn::Cast);
  ElementwiseOp round =
      widen ? matchFn(widen.getOperand(0), Fn::Cast) : nullptr;
  if (!round || !isHalf(getElementType(round)) ||
      !getElementType(round.getOperand(0)).isF32() ||
      (rounding && rounding != getElementType(round)))
    return value;
  rounding = getElementType(round);
  return skipRounding(round.getOperand(0), rounding);
}

/// The x of `select(x == x, x, 0)`, or of `select(!(x == x), 0, x)`.
static Value matchGuard(Value value) {
  ElementwiseOp select = matchFn(value, Fn::Select);
  if (!select)
    return nullptr;
  Value negated = matchOther(select.getOperand(0), Fn::Xor, [](Value operand) {
    return matchSplat(operand).value_or(0) != 0;
  });
  ElementwiseOp isNumber =
      matchFn(negated ? negated : select.getOperand(0), Fn::Eq);
  Value kept = select.getOperand(negated ? 2 : 1);
  Type rounding;
  if (!isNumber || isNumber.getOperand(0) != isNumber.getOperand(1) ||
      skipRounding(isNumber.getOperand(0), rounding) !=
          skipRounding(kept, rounding) ||
      matchSplat(select.getOperand(negated ? 1 : 2)) != 0.0)
    return nullptr;
  return kept;
}

/// Gathers the elementwise operations that depend on `first`, up to `last`.
/// Fails if any other operation uses one of them.
static bool gatherMembers(Operation *first, Operation *last,
                          Attention &attention) {
  constexpr size_t maxMembers = 48;
  llvm::SetVector<Operation *> members;
  members.insert(first);
  for (size_t next = 0; next < members.size(); ++next) {
    if (members[next]->use_empty() || members.size() > maxMembers)
      return false;
    for (mlir::OpOperand &use : members[next]->getUses()) {
      Operation *user = use.getOwner();
      if (&use == &last->getOpOperand(0))
        continue;
      if (user->getBlock() != last->getBlock() ||
          (!isa<ElementwiseOp>(user) && !regroupsBatch(user) &&
           user != attention.softmax))
        return false;
      members.insert(user);
    }
  }
  llvm::append_range(attention.members, members);
  return true;
}

/// The nearest product from which elementwise operations compute `scores`.
static MatMulOp findProduct(Value scores) {
  llvm::SetVector<Operation *> sources;
  sources.insert(scores.getDefiningOp());
  for (size_t next = 0; next < sources.size(); ++next) {
    if (auto product = dyn_cast_if_present<MatMulOp>(sources[next]))
      return product;
    if (isa_and_present<ElementwiseOp>(sources[next]) ||
        regroupsBatch(sources[next]))
      for (Value operand : sources[next]->getOperands())
        sources.insert(operand.getDefiningOp());
  }
  return nullptr;
}

std::optional<Attention> Attention::match(MatMulOp product,
                                          const FusionOptions &options) {
  Type type = getElementType(product);
  Type precision = product.getPrecision().value_or(type);
  if (precision.isInteger())
    return std::nullopt;
  Attention attention;
  Value weights = skipRounding(product.getLhs(), attention.rounding);
  if (Value kept = matchGuard(weights)) {
    attention.isGuarded = true;
    weights = skipRounding(kept, attention.rounding);
  }
  attention.softmax = weights.getDefiningOp<SoftmaxOp>();
  // An online softmax has no finished weights to round.
  if (attention.rounding && !isHalf(precision))
    return std::nullopt;
  if (!attention.softmax || getElementType(weights) != type ||
      attention.softmax.getAxis() != getRank(weights) - 1)
    return std::nullopt;

  MatMulOp scores = findProduct(attention.softmax.getInput());
  if (!scores || scores->getBlock() != product->getBlock() ||
      getElementType(scores) != type ||
      scores.getPrecision() != product.getPrecision())
    return std::nullopt;
  attention.scores = scores;
  std::optional<int64_t> head = getShape(scores.getLhs()).back().asConstant();
  if (!head || *head > options.maxHeadSize ||
      !gatherMembers(scores, product, attention))
    return std::nullopt;
  return attention;
}
