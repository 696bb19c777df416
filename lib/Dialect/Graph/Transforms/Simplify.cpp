// Rewrites operations into cheaper equivalents.

#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_SIMPLIFYPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

/// Computes once what would be the same all along an axis.
static Value sinkBroadcast(ElementwiseOp op, GraphBuilder &builder) {
  Shape shape(op.getType().getShape());
  for (auto [axis, size] : llvm::enumerate(shape))
    if (llvm::all_of(op.getInputs(), [&](Value input) {
          return getShape(skipBroadcast(input))[axis] == 1;
        }))
      size = 1;
  if (ArrayRef(shape) == op.getType().getShape())
    return nullptr;

  SmallVector<Value> inputs;
  for (Value input : op.getInputs())
    inputs.push_back(builder.broadcastTo(skipBroadcast(input), shape));
  Value result = ElementwiseOp::create(builder, op.getType().withShape(shape),
                                       op.getFn(), inputs);
  return builder.broadcastTo(result, op.getType().getShape());
}

/// A broadcast scalar has no layout to change.
template <typename MovementOp>
static Value moveSplat(MovementOp op, GraphBuilder &builder) {
  Value source = skipBroadcast(op.getInput());
  if (source == op.getInput() || getTensorType(source).getNumElements() != 1)
    return nullptr;
  return builder.broadcastTo(builder.reshape(source, {}),
                             op.getType().getShape());
}

static Value dropNeutralOperand(ElementwiseOp op, GraphBuilder &) {
  auto isOne = [](Value value) { return matchSplat(value) == 1.0; };
  auto isZero = [](Value value) {
    // For floats, x + 0 is not x: it loses the sign of a zero.
    return getElementType(value).isInteger() && matchSplat(value) == 0.0;
  };
  switch (op.getFn()) {
  case Fn::Mul:
    return matchOther(op, Fn::Mul, isOne);
  case Fn::Add:
    return matchOther(op, Fn::Add, isZero);
  case Fn::Sub:
    return isZero(op.getOperand(1)) ? op.getOperand(0) : nullptr;
  case Fn::Div:
    return isOne(op.getOperand(1)) ? op.getOperand(0) : nullptr;
  case Fn::Select:
    if (std::optional<double> condition = matchSplat(op.getOperand(0)))
      return op.getOperand(*condition != 0 ? 1 : 2);
    return nullptr;
  default:
    return nullptr;
  }
}

static Value expandPower(ElementwiseOp op, GraphBuilder &builder) {
  if (op.getFn() != Fn::Pow)
    return nullptr;
  Value base = op.getOperand(0);
  Type type = getElementType(base);
  std::optional<double> exponent = matchSplat(op.getOperand(1));
  if (exponent == -1)
    return builder.apply(Fn::Div, {builder.scalar(type, 1), base});
  if (exponent == 0.5) {
    // Unlike sqrt, pow is positive at -0 and at minus infinity.
    Value root = builder.apply(Fn::Abs, builder.apply(Fn::Sqrt, base));
    return builder.apply(Fn::Select, {builder.apply(Fn::Eq, base, -HUGE_VAL),
                                      builder.scalar(type, HUGE_VAL), root});
  }
  if (!llvm::is_contained({1.0, 2.0, 3.0, 4.0}, exponent))
    return nullptr;
  Value result = base;
  for (int factors = 1; factors != exponent; ++factors)
    result = builder.apply(Fn::Mul, {result, base});
  return result;
}

static Value sliceAtConstantIndex(GatherOp op, GraphBuilder &builder) {
  Value index = op.getIndices().front();
  std::optional<double> position = matchSplat(index);
  if (op.getIndices().size() != 1 || !position || std::abs(*position) > 1e15 ||
      getTensorType(index).getNumElements() != 1)
    return nullptr;
  Dim size = getShape(op.getInput())[op.getAxis()];
  auto offset = static_cast<int64_t>(*position);
  Dim needed = offset < 0 ? -offset : offset + 1;
  if (decide(Relation::Le, needed, size) == false)
    return nullptr;
  builder.require(Relation::Le, needed, size, "an index is out of range");
  Value slice = builder.sliceAxis(op.getInput(), op.getAxis(),
                                  offset < 0 ? size + offset : offset, 1);
  return builder.reshape(slice, op.getType().getShape());
}

/// Picking rows and then columns need not copy the rows.
static Value mergeGathers(GatherOp op, GraphBuilder &builder) {
  auto rows = op.getInput().getDefiningOp<GatherOp>();
  auto hasOneList = [](GatherOp gather) {
    return gather.getIndices().size() == 1 &&
           getRank(gather.getIndices().front()) == 1;
  };
  if (!rows || !rows->hasOneUse() || !hasOneList(rows) || !hasOneList(op) ||
      op.getAxis() != rows.getAxis() + 1)
    return nullptr;
  Value first = rows.getIndices().front(), second = op.getIndices().front();
  // With no columns, the rows would go unchecked.
  if (!provablyLessEqual(1, getShape(second).front()))
    return nullptr;
  return builder.gather(
      rows.getInput(),
      {builder.reshape(first, {getShape(first).front(), 1}), second},
      rows.getAxis());
}

/// Attention's exporters scale both queries and keys. With both factors on the
/// queries, the keys are read where they are. Factors up to 1 cannot overflow.
static Value gatherScales(MatMulOp op, GraphBuilder &builder) {
  double scale = 1;
  auto unscale = [&](Value operand) {
    return matchOther(operand, Fn::Mul, [&](Value factor) {
      std::optional<double> value = matchSplat(factor);
      bool isModest = value && *value > 1e-4 && *value <= 1;
      scale *= isModest ? *value : 1;
      return isModest;
    });
  };
  Value lhs = unscale(op.getLhs());
  Value rhs = unscale(op.getRhs());
  if (!lhs || !rhs || !op.getLhs().hasOneUse() || !op.getRhs().hasOneUse())
    return nullptr;
  builder.precision = op.getPrecisionAttr();
  return builder.matmul(builder.apply(Fn::Mul, lhs, scale), rhs);
}

/// A reduction of all elements need not flatten them, which would fix their
/// layout.
static Value reduceUnflattened(ReduceOp op, GraphBuilder &builder) {
  auto flat = op.getInput().getDefiningOp<ReshapeOp>();
  if (!flat || getRank(op) != 1 || op.getAxes().empty() ||
      getRank(flat.getInput()) < 2)
    return nullptr;
  auto axes = llvm::to_vector(llvm::seq(getRank(flat.getInput())));
  return builder.reshape(
      builder.reduce(op.getCombiner(), flat.getInput(), axes), getShape(op));
}

static Value mergePads(PadOp op, GraphBuilder &builder) {
  auto inner = op.getInput().getDefiningOp<PadOp>();
  if (!inner || inner.getFiller() != op.getFiller())
    return nullptr;
  Shape low(op.getLow());
  for (auto [amount, more] : llvm::zip(low, inner.getLow()))
    amount += more;
  return PadOp::create(builder, op.getType(), inner.getInput(), op.getFiller(),
                       low);
}

/// Looks into a first piece that is such a concat too.
static SmallVector<Value> listPieces(ConcatOp op) {
  auto first = op.getInputs().front().getDefiningOp<ConcatOp>();
  if (!first || first.getAxis() != op.getAxis())
    return op.getInputs();
  SmallVector<Value> pieces = listPieces(first);
  llvm::append_range(pieces, op.getInputs().drop_front());
  return pieces;
}

/// In a DenseNet each concat repeats the last one and adds a piece. As a piece
/// itself, the last can then lie in place, and nothing is copied.
static Value extendConcat(ConcatOp op, GraphBuilder &builder) {
  ValueRange prefix = op.getInputs().drop_back();
  if (prefix.size() < 2)
    return nullptr;
  for (Operation *user : prefix.back().getUsers()) {
    auto last = dyn_cast<ConcatOp>(user);
    if (last && last->getBlock() == op->getBlock() &&
        last->isBeforeInBlock(op) && last.getAxis() == op.getAxis() &&
        llvm::equal(listPieces(last), prefix))
      return builder.concat({last, op.getInputs().back()}, op.getAxis());
  }
  return nullptr;
}

namespace {
struct SimplifyPass : graph::impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    if (failed(applyRules(getOperation(), dropNeutralOperand, expandPower,
                          reduceUnflattened, sinkBroadcast,
                          moveSplat<ReshapeOp>, moveSplat<TransposeOp>,
                          sliceAtConstantIndex, mergeGathers, gatherScales,
                          mergePads, extendConcat)))
      signalPassFailure();
  }
};
} // namespace
