// Shape rules and folds for the primitives that move elements.

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace dlc;
using namespace dlc::graph;
using mlir::emitOptionalError;
using mlir::OpFoldResult;

/// Folds an operation that does nothing if it keeps the type.
template <typename Op>
static OpFoldResult foldIfSameType(Op op) {
  return op.getInput().getType() == op.getType() ? op.getInput()
                                                 : OpFoldResult();
}

/// Folds an operation for which two in a row do what the second does alone.
template <typename Op>
static OpFoldResult foldRepeated(Op op) {
  if (auto inner = op.getInput().template getDefiningOp<Op>()) {
    op.getInputMutable().assign(inner.getInput());
    if (op.getInput().getType() != op.getType())
      return op.getResult();
  }
  return foldIfSameType(op);
}

template <typename Op>
static mlir::InFlightDiagnostic emitShapeError(Op op) {
  return op.emitOpError("cannot make ")
         << toString(op.getType().getShape()) << " from "
         << toString(getShape(op.getInput()));
}

LogicalResult ReshapeOp::verify() {
  if (provablyDifferent(getInput().getType().getNumElements(),
                        getType().getNumElements()))
    return emitShapeError(*this);
  return success();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) { return foldRepeated(*this); }

LogicalResult BroadcastOp::verify() {
  if (getRank(getInput()) != getType().getRank())
    return emitShapeError(*this);
  for (auto [from, to] : llvm::zip(getShape(getInput()), getType().getShape()))
    if (decide(Relation::Broadcasts, from, to) == false)
      return emitShapeError(*this);
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldRepeated(*this); }

LogicalResult TransposeOp::inferReturnTypes(MLIRContext *,
                                            std::optional<Location> loc,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &types) {
  TensorType input = getTensorType(adaptor.getInput());
  ArrayRef<int64_t> permutation = adaptor.getPermutation();
  if (std::ssize(permutation) != input.getRank() ||
      !mlir::isPermutationVector(permutation))
    return emitOptionalError(loc, "[", permutation,
                             "] is not a permutation of the axes of ",
                             toString(input.getShape()));
  types.push_back(
      input.withShape(mlir::applyPermutation(input.getShape(), permutation)));
  return success();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<TransposeOp>();
  if (inner) {
    setPermutation(
        mlir::applyPermutation(inner.getPermutation(), getPermutation()));
    getInputMutable().assign(inner.getInput());
  }
  if (mlir::isIdentityPermutation(getPermutation()))
    return getInput();
  return inner ? getResult() : OpFoldResult();
}

LogicalResult SliceOp::verify() {
  int64_t rank = getType().getRank();
  if (!llvm::all_equal({rank, getRank(getInput()), std::ssize(getStarts()),
                        std::ssize(getSteps())}))
    return emitShapeError(*this) << " without a start and step for each axis";
  for (auto [size, count, first, step] : llvm::zip(
           getShape(getInput()), getType().getShape(), getStarts(), getSteps()))
    for (const Dim &position : {first, first + (count - 1) * step})
      if (provablyLessEqual(1, count) && (provablyLessEqual(position, -1) ||
                                          provablyLessEqual(size, position)))
        return emitShapeError(*this) << ": it has no element " << position;
  return success();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  if (llvm::count(getStarts(), 0) == getType().getRank() &&
      llvm::count(getSteps(), 1) == getType().getRank())
    return foldIfSameType(*this);
  return {};
}

LogicalResult ReindexOp::verify() {
  bool isValid = std::ssize(getFormulas()) == getRank(getInput()) &&
                 getElementType(getInput()) == getType().getElementType();
  for (const Dim &formula : getFormulas())
    formula.forEachVariable([&](const Atom &atom) {
      isValid &=
          atom.kind != Atom::Kind::Index || atom.id < getType().getRank();
    });
  if (!isValid)
    return emitShapeError(*this) << " with " << toString(getFormulas());
  return success();
}

LogicalResult PadOp::verify() {
  if (getFiller().getType() != getType().withShape({}))
    return emitOpError("must fill with a scalar of its own type, not ")
           << getFiller().getType();
  if (!llvm::all_equal(
          {getType().getRank(), getRank(getInput()), std::ssize(getLow())}))
    return emitShapeError(*this) << " without an amount for each axis";
  for (auto [size, padded, low] :
       llvm::zip(getShape(getInput()), getType().getShape(), getLow()))
    if (provablyLessEqual(low, -1) || provablyLessEqual(padded + 1, low + size))
      return emitShapeError(*this) << " without removing elements";
  return success();
}

OpFoldResult PadOp::fold(FoldAdaptor) { return foldIfSameType(*this); }

LogicalResult ConcatOp::inferReturnTypes(MLIRContext *,
                                         std::optional<Location> loc,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  int64_t axis = adaptor.getAxis();
  if (adaptor.getInputs().empty())
    return emitOptionalError(loc, "nothing to join");
  TensorType first = getTensorType(adaptor.getInputs().front());
  Shape shape(first.getShape());
  Dim total;
  for (Value input : adaptor.getInputs()) {
    if (axis >= getRank(input) || axis >= first.getRank())
      return emitOptionalError(loc, input.getType(), " has no axis ", axis);
    shape[axis] = getShape(input)[axis];
    if (input.getType() != first.withShape(shape))
      return emitOptionalError(loc, "cannot join ", first, " and ",
                               input.getType(), " along axis ", axis);
    total += shape[axis];
  }
  shape[axis] = total;
  types.push_back(first.withShape(shape));
  return success();
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  for (Value input : getInputs())
    if (input.getType() == getType())
      return input;
  return {};
}

/// The type of the elements that a gather or a scatter picks.
template <typename Adaptor>
static FailureOr<TensorType> inferIndexed(std::optional<Location> loc,
                                          Adaptor adaptor) {
  TensorType input = getTensorType(adaptor.getInput());
  ValueRange indices = adaptor.getIndices();
  if (indices.empty() || !llvm::all_equal(indices.getTypes()) ||
      !getElementType(indices.front()).isSignlessInteger(64))
    return emitOptionalError(loc, "indices must be i64 tensors of one shape");
  int64_t end = adaptor.getAxis() + std::ssize(indices);
  if (end > input.getRank())
    return emitOptionalError(loc, input, " has no axis ", end - 1);

  Shape shape(input.getShape().take_front(adaptor.getAxis()));
  llvm::append_range(shape, getShape(indices.front()));
  llvm::append_range(shape, input.getShape().drop_front(end));
  return input.withShape(shape);
}

LogicalResult GatherOp::inferReturnTypes(MLIRContext *,
                                         std::optional<Location> loc,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  FailureOr<TensorType> picked = inferIndexed(loc, adaptor);
  if (succeeded(picked))
    types.push_back(*picked);
  return picked;
}

LogicalResult ScatterOp::inferReturnTypes(MLIRContext *,
                                          std::optional<Location> loc,
                                          Adaptor adaptor,
                                          SmallVectorImpl<Type> &types) {
  FailureOr<TensorType> picked = inferIndexed(loc, adaptor);
  if (failed(picked))
    return failure();
  if (adaptor.getUpdates().getType() != *picked)
    return emitOptionalError(loc, "the updates must be ", *picked, ", not ",
                             adaptor.getUpdates().getType());
  types.push_back(adaptor.getInput().getType());
  return adaptor.getCombiner()
             ? verifyCombiner(loc, *adaptor.getCombiner(), *picked)
             : success();
}

LogicalResult DescendOp::inferReturnTypes(MLIRContext *,
                                          std::optional<Location> loc,
                                          Adaptor op,
                                          SmallVectorImpl<Type> &types) {
  Type word = getElementType(op.getKeys());
  if ((!word.isSignlessInteger(32) && !word.isSignlessInteger(64)) ||
      getElementType(op.getNodes()) != word ||
      getElementType(op.getRoots()) != word || getRank(op.getKeys()) != 2 ||
      getRank(op.getNodes()) != 2 || getShape(op.getNodes()).back() != 2 ||
      getRank(op.getRoots()) != 1)
    return emitOptionalError(loc, "cannot take ", op.getKeys().getType(),
                             " through ", op.getNodes().getType(), " from ",
                             op.getRoots().getType());
  types.push_back(TensorType::get(
      {getShape(op.getKeys()).front(), getShape(op.getRoots()).front()}, word));
  return success();
}
