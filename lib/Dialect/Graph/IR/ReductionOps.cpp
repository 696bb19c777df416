// Shape rules for reductions, windows and contractions.

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "llvm/ADT/APSInt.h"

using namespace dlc;
using namespace dlc::graph;
using mlir::emitOptionalError;

mlir::TypedAttr graph::getIdentityAttr(Combiner combiner, Type elementType) {
  bool isExtreme = combiner == Combiner::Max || combiner == Combiner::Min;
  int neutral = combiner == Combiner::Prod ? 1 : 0;
  if (elementType.isFloat()) {
    double limit = combiner == Combiner::Max ? -HUGE_VAL : HUGE_VAL;
    return mlir::FloatAttr::get(elementType, isExtreme ? limit : neutral);
  }
  unsigned width = elementType.getIntOrFloatBitWidth();
  bool isUnsigned = elementType.isUnsignedInteger() || width == 1;
  llvm::APInt limit = combiner == Combiner::Max
                          ? llvm::APSInt::getMinValue(width, isUnsigned)
                          : llvm::APSInt::getMaxValue(width, isUnsigned);
  return mlir::IntegerAttr::get(
      elementType, isExtreme ? limit : llvm::APInt(width, neutral));
}

Fn graph::getFn(Combiner combiner) {
  constexpr std::array fns{Fn::Add, Fn::Mul, Fn::Max, Fn::Min};
  return fns[llvm::to_underlying(combiner)];
}

LogicalResult graph::verifyCombiner(std::optional<Location> loc,
                                    Combiner combiner, TensorType input) {
  if (!accepts(getFn(combiner), input.getElementType()))
    return emitOptionalError(loc, input.getElementType(), " has no ",
                             stringifyCombiner(combiner));
  return success();
}

LogicalResult ReduceOp::inferReturnTypes(MLIRContext *,
                                         std::optional<Location> loc,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  TensorType input = getTensorType(adaptor.getInput());
  Shape shape(input.getShape());
  int64_t previous = -1;
  for (int64_t axis : adaptor.getAxes()) {
    if (axis <= std::exchange(previous, axis) || axis >= input.getRank())
      return emitOptionalError(loc, "[", adaptor.getAxes(),
                               "] are not ascending axes of ", input);
    shape[axis] = 1;
  }
  types.push_back(input.withShape(shape));
  return verifyCombiner(loc, adaptor.getCombiner(), input);
}

mlir::OpFoldResult ReduceOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : mlir::OpFoldResult();
}

LogicalResult ScanOp::inferReturnTypes(MLIRContext *,
                                       std::optional<Location> loc,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &types) {
  TensorType input = getTensorType(adaptor.getInput());
  if (adaptor.getAxis() >= input.getRank())
    return emitOptionalError(loc, input, " has no axis ", adaptor.getAxis());
  types.push_back(input);
  return verifyCombiner(loc, adaptor.getCombiner(), input);
}

LogicalResult SortOp::verify() {
  ArrayRef<Dim> from = getShape(getInput());
  ArrayRef<Dim> to = getType().getShape();
  if (!getElementType(getInput()).isSignlessInteger(64) ||
      getType().getElementType() != getElementType(getInput()) ||
      from.empty() || to.empty() || from.drop_back() != to.drop_back() ||
      decide(Relation::Le, to.back(), from.back()) == false)
    return emitOpError("cannot make ")
           << getType() << " from " << getInput().getType();
  return success();
}

static LogicalResult inferRowwise(std::optional<Location> loc, Value input,
                                  int64_t axis, SmallVectorImpl<Type> &types) {
  if (axis >= getRank(input))
    return emitOptionalError(loc, input.getType(), " has no axis ", axis);
  if (!accepts(Fn::Exp, getElementType(input)))
    return emitOptionalError(loc, input.getType(), " does not hold floats");
  types.push_back(input.getType());
  return success();
}

LogicalResult SoftmaxOp::inferReturnTypes(MLIRContext *,
                                          std::optional<Location> loc,
                                          Adaptor adaptor,
                                          SmallVectorImpl<Type> &types) {
  return inferRowwise(loc, adaptor.getInput(), adaptor.getAxis(), types);
}

LogicalResult NormalizeOp::inferReturnTypes(MLIRContext *,
                                            std::optional<Location> loc,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &types) {
  return inferRowwise(loc, adaptor.getInput(), adaptor.getAxis(), types);
}

Dim graph::countWindows(const Dim &size, const Dim &window, int64_t stride,
                        int64_t dilation) {
  return floorDiv(size - (window - 1) * dilation - 1, stride) + 1;
}

/// The input's shape with each spatial size replaced by a count of windows.
static FailureOr<Shape> slideWindows(std::optional<Location> loc,
                                     TensorType input, ArrayRef<Dim> window,
                                     ArrayRef<int64_t> strides,
                                     ArrayRef<int64_t> dilations) {
  Shape shape(input.getShape());
  if (!llvm::all_equal({shape.size(), window.size() + 2, strides.size() + 2,
                        dilations.size() + 2}))
    return emitOptionalError(
        loc, "needs a window, stride and dilation for each spatial axis of ",
        toString(shape));
  for (auto [size, extent, stride, dilation] :
       llvm::zip(llvm::drop_begin(shape), window, strides, dilations)) {
    size = countWindows(size, extent, stride, dilation);
    if (provablyLessEqual(size, -1))
      return emitOptionalError(loc, "a window of ", toString(window),
                               " does not fit in ", toString(input.getShape()));
  }
  return shape;
}

LogicalResult PoolOp::inferReturnTypes(MLIRContext *,
                                       std::optional<Location> loc,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &types) {
  TensorType input = getTensorType(adaptor.getInput());
  FailureOr<Shape> shape =
      slideWindows(loc, input, Shape(adaptor.getWindow()), adaptor.getStrides(),
                   adaptor.getDilations());
  if (failed(shape))
    return failure();
  types.push_back(input.withShape(*shape));
  return verifyCombiner(loc, adaptor.getCombiner(), input);
}

static bool canContract(TensorType lhs, TensorType rhs) {
  return lhs.getElementType() == rhs.getElementType() &&
         accepts(Fn::Mul, lhs.getElementType()) && lhs.getRank() >= 2 &&
         lhs.getRank() == rhs.getRank();
}

LogicalResult MatMulOp::inferReturnTypes(MLIRContext *,
                                         std::optional<Location> loc,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  TensorType lhs = getTensorType(adaptor.getLhs());
  TensorType rhs = getTensorType(adaptor.getRhs());
  if (!canContract(lhs, rhs) ||
      lhs.getShape().drop_back(2) != rhs.getShape().drop_back(2) ||
      lhs.getShape().back() != rhs.getDim(rhs.getRank() - 2))
    return emitOptionalError(loc, "cannot multiply ", lhs, " by ", rhs);
  Shape shape(lhs.getShape());
  shape.back() = rhs.getShape().back();
  types.push_back(lhs.withShape(shape));
  return success();
}

LogicalResult ConvOp::inferReturnTypes(MLIRContext *,
                                       std::optional<Location> loc,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &types) {
  TensorType input = getTensorType(adaptor.getInput());
  TensorType filter = getTensorType(adaptor.getFilter());
  int64_t groups = adaptor.getGroups();
  if (!canContract(input, filter) ||
      input.getShape().back() != filter.getDim(filter.getRank() - 2) * groups ||
      mod(filter.getShape().back(), groups) != 0)
    return emitOptionalError(loc, "cannot convolve ", input, " with ", filter,
                             " in ", groups, " groups");
  FailureOr<Shape> shape =
      slideWindows(loc, input, filter.getShape().drop_back(2),
                   adaptor.getStrides(), adaptor.getDilations());
  if (failed(shape))
    return failure();
  shape->back() = filter.getShape().back();
  types.push_back(input.withShape(*shape));
  return success();
}
