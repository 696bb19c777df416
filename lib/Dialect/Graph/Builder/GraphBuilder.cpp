// Builds graphs as numpy would write them, out of the strict primitives.

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "mlir/IR/PatternMatch.h"

using namespace dlc;
using namespace dlc::graph;

void GraphBuilder::fail(const Twine &message) {
  if (!anyFailure)
    mlir::emitError(getLoc(), message);
  check(failure());
}

void GraphBuilder::check(LogicalResult reported) {
  anyFailure |= failed(reported);
  if (failed(reported) && onFailure)
    onFailure();
}

void GraphBuilder::require(Relation relation, const Dim &lhs, const Dim &rhs,
                           const Twine &message) {
  std::optional<bool> holds = decide(relation, lhs, rhs);
  if (!holds)
    AssertOp::create(*this, relation, lhs, rhs, message.str());
  else if (!*holds)
    fail(message + " (" + lhs.str() + " vs " + rhs.str() + ")");
  // A check within a loop may never be made.
  if (relation == Relation::Le && lhs.isConstant() &&
      isa<mlir::func::FuncOp>(getBlock()->getParentOp()))
    noteAtLeast(rhs, lhs.getConstantTerm());
}

void GraphBuilder::noteAtLeast(const Dim &formula, int64_t least) {
  Dim variable = formula - formula.getConstantTerm();
  const Atom *atom = variable.asAtom();
  if (!atom || !llvm::isInt<24>(formula.getConstantTerm()) ||
      !llvm::isInt<24>(least))
    return;
  least -= formula.getConstantTerm();
  if (atom->kind == Atom::Kind::Symbol && !atom->isSigned)
    leastValues[atom->name] = std::max(leastValues[atom->name], least);
  else if (atom->kind == Atom::Kind::FloorDiv &&
           atom->operands[1].isConstant() &&
           llvm::isInt<24>(atom->operands[1].getConstantTerm()))
    noteAtLeast(atom->operands[0], least * atom->operands[1].getConstantTerm());
}

/// Counts each name from its least value, and then from 0 again.
Dim GraphBuilder::simplify(const Dim &formula) const {
  auto shift = [&](const Dim &dim, int64_t sign) {
    return substitute(dim, [&](const Atom &atom) {
      return Dim(atom) + sign * leastValues.lookup(atom.name);
    });
  };
  return leastValues.empty() ? formula : shift(shift(formula, 1), -1);
}

Value GraphBuilder::finish(Operation *op) {
  mlir::OpResult result = op->getResult(0);
  if (auto inferring = dyn_cast<mlir::InferTypeOpInterface>(op)) {
    SmallVector<Type, 1> types;
    check(inferring.inferReturnTypes(
        getContext(), anyFailure ? std::nullopt : std::optional(getLoc()),
        op->getOperands(), op->getRawDictionaryAttrs(),
        op->getPropertiesStorage(), op->getRegions(), types));
    if (!types.empty())
      result.setType(types.front());
  }
  if (!anyFailure)
    check(op->getName().verifyInvariants(op));

  if (Operation *producer =
          op->getNumOperands() ? op->getOperand(0).getDefiningOp() : nullptr;
      keepsOperands && isView(op) && producer &&
      producer->getName() == op->getName() && !isa<SliceOp>(op))
    return result;
  SmallVector<Value, 1> folded;
  if (anyFailure || failed(tryFold(op, folded)) || folded.empty())
    return result;
  if (mlir::OpBuilder::Listener *listener = getListener())
    if (auto *rewrites = dyn_cast<mlir::RewriterBase::Listener>(listener))
      rewrites->notifyOperationErased(op);
  op->erase();
  return folded.front();
}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

Value GraphBuilder::constant(TensorType type, mlir::AsmResourceBlob blob) {
  return make<ConstantOp>(
      type, getConstantAttr(type.getElementType(), std::move(blob)));
}

Value GraphBuilder::scalar(mlir::TypedAttr value) {
  auto integer = dyn_cast<mlir::IntegerAttr>(value);
  llvm::APInt bits =
      integer ? integer.getValue()
              : cast<mlir::FloatAttr>(value).getValue().bitcastToAPInt();
  mlir::AsmResourceBlob blob = allocateBlob(getByteWidth(value.getType()));
  std::memcpy(blob.getMutableData().data(), bits.getRawData(),
              blob.getData().size());
  return constant(TensorType::get({}, value.getType()), std::move(blob));
}

Value GraphBuilder::scalar(Type elementType, double value) {
  if (isStorageOnly(elementType))
    return convert(scalar(getF32Type(), value), elementType);
  if (elementType.isFloat())
    return scalar(getFloatAttr(elementType, value));
  return scalar(getIntegerAttr(
      elementType, llvm::APIntOps::RoundDoubleToAPInt(
                       value, elementType.getIntOrFloatBitWidth())));
}

Value GraphBuilder::identity(Combiner combiner, Type elementType) {
  return scalar(getIdentityAttr(combiner, elementType));
}

Value GraphBuilder::sizes(ArrayRef<Dim> values, ArrayRef<Dim> shape) {
  auto type = TensorType::get(shape, getI64Type());
  if (auto constants = asConstants(values))
    return constant(type, mlir::HeapAsmResourceBlob::allocateAndCopyInferAlign(
                              ArrayRef(*constants)));
  return make<SizesOp>(type, values);
}

Value GraphBuilder::isTraining() {
  return make<IsTrainingOp>(TensorType::get({}, getI1Type()));
}

Value GraphBuilder::iota(const Dim &size) {
  return make<IotaOp>(TensorType::get(simplify(size), getI64Type()));
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

Value GraphBuilder::detach(Value input) {
  return make<DetachOp>(input.getType(), input);
}

Shape GraphBuilder::broadcastShapes(ArrayRef<Dim> lhs, ArrayRef<Dim> rhs) {
  bool lhsIsLonger = lhs.size() >= rhs.size();
  Shape shape(lhsIsLonger ? lhs : rhs);
  for (auto [size, other] : llvm::zip(llvm::reverse(shape),
                                      llvm::reverse(lhsIsLonger ? rhs : lhs))) {
    Dim result = broadcast(size, other);
    if (decide(Relation::Broadcasts, size, result) == false ||
        decide(Relation::Broadcasts, other, result) == false)
      fail("shapes " + toString(lhs) + " and " + toString(rhs) +
           " do not broadcast");
    size = result;
  }
  return shape;
}

Value GraphBuilder::apply(Fn fn, ValueRange operands) {
  Shape shape;
  for (Value operand : operands)
    shape = broadcastShapes(shape, getShape(operand));
  SmallVector<Value> inputs;
  for (Value operand : operands)
    inputs.push_back(broadcastTo(operand, shape));
  Type elementType =
      isComparison(fn) ? getI1Type() : getElementType(operands.back());
  return make<ElementwiseOp>(TensorType::get(shape, elementType), fn, inputs);
}

Value GraphBuilder::apply(Fn fn, Value lhs, double rhs) {
  return apply(fn, {lhs, scalar(getElementType(lhs), rhs)});
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

Value GraphBuilder::reshape(Value input, ArrayRef<Dim> shape) {
  TensorType type = getTensorType(input);
  if (type.getNumElements() != product(shape))
    require(Relation::Eq, type.getNumElements(), product(shape),
            "cannot reshape " + toString(type.getShape()) + " to " +
                toString(shape));
  return make<ReshapeOp>(type.withShape(shape), input);
}

Value GraphBuilder::broadcastTo(Value input, ArrayRef<Dim> shape) {
  TensorType type = getTensorType(input);
  if (type.getShape() == shape)
    return input;
  std::string message = "cannot broadcast " + toString(type.getShape()) +
                        " to " + toString(shape);
  if (type.getRank() > std::ssize(shape)) {
    fail(message);
    return make<BroadcastOp>(type.withShape(shape), input);
  }
  Shape aligned(shape.size() - type.getRank(), 1);
  llvm::append_range(aligned, type.getShape());
  for (auto [from, to] : llvm::zip(aligned, shape))
    require(Relation::Broadcasts, from, to, message);
  return make<BroadcastOp>(type.withShape(shape), reshape(input, aligned));
}

Value GraphBuilder::transpose(Value input, ArrayRef<int64_t> permutation) {
  return make<TransposeOp>(input.getType(), input, permutation);
}

Value GraphBuilder::moveAxis(Value input, int64_t from, int64_t to) {
  auto permutation = llvm::to_vector(llvm::seq(getRank(input)));
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(input, permutation);
}

Value GraphBuilder::slice(Value input, ArrayRef<Dim> starts,
                          ArrayRef<int64_t> steps, ArrayRef<Dim> shape) {
  return make<SliceOp>(getTensorType(input).withShape(shape), input, starts,
                       steps);
}

Value GraphBuilder::sliceAxis(Value input, int64_t axis, const Dim &start,
                              const Dim &count, int64_t step) {
  Shape shape(getShape(input));
  Shape starts(shape.size(), 0);
  SmallVector<int64_t> steps(shape.size(), 1);
  shape[axis] = simplify(count);
  starts[axis] = simplify(start);
  steps[axis] = step;
  return slice(input, starts, steps, shape);
}

Value GraphBuilder::reindex(Value input, ArrayRef<Dim> formulas,
                            ArrayRef<Dim> shape) {
  return make<ReindexOp>(getTensorType(input).withShape(shape), input,
                         formulas);
}

Value GraphBuilder::pad(Value input, Value filler, ArrayRef<Dim> low,
                        ArrayRef<Dim> high) {
  Shape shape(getShape(input));
  for (auto [size, before, after] : llvm::zip_equal(shape, low, high)) {
    for (const Dim &amount : {before, after})
      require(Relation::Le, 0, amount, "padding is negative");
    size += before + after;
  }
  return make<PadOp>(getTensorType(input).withShape(shape), input, filler, low);
}

Value GraphBuilder::conform(Value input, ArrayRef<Dim> shape,
                            const Twine &message) {
  if (getRank(input) != std::ssize(shape))
    fail(message);
  for (auto [actual, wanted] : llvm::zip(getShape(input), shape))
    require(Relation::Eq, actual, wanted, message);
  return slice(input, Shape(shape.size(), 0),
               SmallVector<int64_t>(shape.size(), 1), shape);
}

/// Of two formulas for one size, the one that tells more.
static Dim preferConstant(const Dim &lhs, const Dim &rhs) {
  return rhs.isConstant() ? rhs : lhs;
}

Value GraphBuilder::concat(ValueRange inputs, int64_t axis) {
  Value first = inputs.front();
  Shape shape(getShape(first));
  auto describe = [&](Value input) {
    return "cannot join " + toString(getShape(first)) + " and " +
           toString(getShape(input)) + " along axis " + std::to_string(axis);
  };
  for (Value input : inputs) {
    if (getRank(input) != getRank(first)) {
      fail(describe(input));
      return first;
    }
    for (auto [size, other] : llvm::zip(shape, getShape(input)))
      size = preferConstant(size, other);
  }
  SmallVector<Value> parts;
  for (Value input : inputs) {
    shape[axis] = getShape(input)[axis];
    parts.push_back(conform(input, shape, describe(input)));
  }
  return make<ConcatOp>(first.getType(), parts, axis);
}

SmallVector<Value> GraphBuilder::prepareIndices(ValueRange indices) {
  Shape shape;
  for (Value index : indices)
    shape = broadcastShapes(shape, getShape(index));
  return llvm::map_to_vector(indices, [&](Value index) {
    return broadcastTo(convert(index, getI64Type()), shape);
  });
}

Value GraphBuilder::gather(Value input, ValueRange indices, int64_t axis) {
  return make<GatherOp>(input.getType(), input, prepareIndices(indices), axis);
}

Value GraphBuilder::scatter(Value input, Value updates, ValueRange indices,
                            int64_t axis, std::optional<Combiner> combiner) {
  auto picked = gather(input, indices, axis).getDefiningOp<GatherOp>();
  SmallVector<Value> prepared = picked.getIndices();
  updates = broadcastTo(updates, picked.getType().getShape());
  picked.erase();
  return make<ScatterOp>(input.getType(), input, updates, prepared, axis,
                         combiner ? getAttr<CombinerAttr>(*combiner) : nullptr);
}

//===----------------------------------------------------------------------===//
// Reductions and contractions
//===----------------------------------------------------------------------===//

Value GraphBuilder::reduce(Combiner combiner, Value input,
                           ArrayRef<int64_t> axes) {
  return make<ReduceOp>(input.getType(), combiner, input, axes);
}

Value GraphBuilder::mean(Value input, ArrayRef<int64_t> axes) {
  Value sum = reduce(Combiner::Sum, input, axes);
  if (anyFailure)
    return sum;
  Dim count = 1;
  for (int64_t axis : axes)
    count *= getShape(input)[axis];
  return apply(Fn::Div,
               {sum, convert(sizes(count, {}), getElementType(input))});
}

void GraphBuilder::requireWindowsFit(Value input, ArrayRef<Dim> window,
                                     ArrayRef<int64_t> strides,
                                     ArrayRef<int64_t> dilations) {
  for (auto [size, extent, stride, dilation] : llvm::zip(
           llvm::drop_begin(getShape(input)), window, strides, dilations)) {
    if (stride < 1 || dilation < 1 || provablyLessEqual(extent, 0))
      fail("windows, strides and dilations must be positive");
    require(Relation::Le, (extent - 1) * dilation + 1, size,
            "the window is larger than the padded input");
  }
}

Value GraphBuilder::pool(Combiner combiner, Value input,
                         ArrayRef<int64_t> window, ArrayRef<int64_t> strides,
                         ArrayRef<int64_t> dilations) {
  requireWindowsFit(input, Shape(window), strides, dilations);
  return make<PoolOp>(input.getType(), combiner, input, window, strides,
                      dilations);
}

Value GraphBuilder::scan(Combiner combiner, Value input, int64_t axis) {
  return make<ScanOp>(input.getType(), combiner, input, axis);
}

Value GraphBuilder::sort(Value input, const Dim &count, bool isDescending) {
  Shape shape(getShape(input));
  require(Relation::Le, count, std::exchange(shape.back(), count),
          "more elements are asked for than there are");
  Value keys = getSortKeys(input);
  return make<SortOp>(TensorType::get(shape, getI64Type()),
                      isDescending ? apply(Fn::Xor, keys, -1) : keys);
}

Value GraphBuilder::softmax(Value input, int64_t axis) {
  return make<SoftmaxOp>(input.getType(), input, axis);
}

Value GraphBuilder::normalize(Value input, int64_t axis, double epsilon) {
  return make<NormalizeOp>(input.getType(), input, axis,
                           llvm::APFloat(epsilon));
}

Value GraphBuilder::matmul(Value lhs, Value rhs) {
  Shape left(getShape(lhs));
  Shape right(getShape(rhs));
  std::string message =
      "cannot multiply " + toString(left) + " by " + toString(right);
  if (left.empty() || right.empty()) {
    fail(message);
    return lhs;
  }
  bool lhsIsVector = left.size() == 1;
  bool rhsIsVector = right.size() == 1;
  if (lhsIsVector)
    left.insert(left.begin(), 1);
  if (rhsIsVector)
    right.push_back(1);
  lhs = reshape(lhs, left);
  rhs = reshape(rhs, right);

  left.back() = right.end()[-2] = preferConstant(left.back(), right.end()[-2]);
  Shape batch = broadcastShapes(ArrayRef(left).drop_back(2),
                                ArrayRef(right).drop_back(2));
  auto prepare = [&](Value operand, ArrayRef<Dim> shape) {
    Shape batched = batch;
    llvm::append_range(batched, shape.take_back(2));
    return broadcastTo(conform(operand, shape, message), batched);
  };
  lhs = prepare(lhs, left);
  rhs = prepare(rhs, right);
  Value result = make<MatMulOp>(lhs.getType(), lhs, rhs, getPrecision(lhs));

  if (!lhsIsVector)
    batch.push_back(left.end()[-2]);
  if (!rhsIsVector)
    batch.push_back(right.back());
  return reshape(result, batch);
}

Value GraphBuilder::conv(Value input, Value filter, ArrayRef<int64_t> strides,
                         ArrayRef<int64_t> dilations, int64_t groups) {
  if (getRank(input) < 2 || getRank(input) != getRank(filter) || groups < 1) {
    fail("cannot convolve " + toString(getShape(input)) + " with " +
         toString(getShape(filter)) + " in " + Twine(groups) + " groups");
    return input;
  }
  requireWindowsFit(input, getShape(filter).drop_back(2), strides, dilations);
  Shape shape(getShape(input));
  shape.back() = getShape(filter).end()[-2] * groups;
  input =
      conform(input, shape, "the input and the filter have different channels");
  return make<ConvOp>(input.getType(), input, filter, strides, dilations,
                      groups, getPrecision(input));
}
