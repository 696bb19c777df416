// Rules for the primitives that make or map single elements.

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace dlc;
using namespace dlc::graph;

ArrayRef<char> graph::getConstantBytes(Attribute value) {
  if (auto array = dyn_cast<mlir::DenseArrayAttr>(value))
    return array.getRawData();
  return cast<mlir::DenseResourceElementsAttr>(value).getData();
}

template <typename Op>
static LogicalResult verifyElements(Op op) {
  TensorType type = op.getType();
  Dim expected = type.getNumElements() * getByteWidth(type.getElementType());
  int64_t bytes = std::ssize(getConstantBytes(op.getValueAttr()));
  if (expected != bytes)
    return op.emitOpError("has ")
           << bytes << " bytes, but " << type << " takes " << expected;
  return success();
}

LogicalResult ConstantOp::verify() { return verifyElements(*this); }

LogicalResult ParameterOp::verify() { return verifyElements(*this); }

LogicalResult VariableOp::verify() {
  if (!asConstants(getType().getShape()))
    return emitOpError("must have a static shape");
  if (getOrder() && (std::ssize(*getOrder()) != getType().getRank() ||
                     !mlir::isPermutationVector(*getOrder())))
    return emitOpError("needs an order that has each axis once");
  return getValue() ? verifyElements(*this) : success();
}

LogicalResult AssignOp::verify() {
  if (!getVariable().getDefiningOp<VariableOp>())
    return emitOpError("can only assign to a graph.variable");
  return success();
}

LogicalResult SizesOp::verify() {
  if (!getType().getElementType().isSignlessInteger(64) ||
      getType().getNumElements() != std::ssize(getValues()))
    return emitOpError("must give ")
           << getValues().size() << " elements of i64, not " << getType();
  return success();
}

LogicalResult IotaOp::verify() {
  if (!getType().getElementType().isSignlessInteger(64) ||
      getType().getRank() != 1)
    return emitOpError("must give a vector of i64, not ") << getType();
  return success();
}

LogicalResult PrintOp::verify() {
  if (getElementType(getInput()).getIntOrFloatBitWidth() != 64)
    return emitOpError("needs elements of 64 bits");
  return success();
}

LogicalResult BindOp::verify() {
  if (!getElementType(getInput()).isSignlessInteger(64) ||
      getInput().getType().getNumElements() != std::ssize(getNames()) ||
      !llvm::all_of(getNames(), [](const Dim &name) {
        return name.asAtom() && name.asAtom()->kind == Atom::Kind::Symbol;
      }))
    return emitOpError("needs a name for each element of an i64 tensor");
  return success();
}

std::optional<bool> graph::decide(Relation relation, const Dim &lhs,
                                  const Dim &rhs) {
  bool holds = lhs == rhs;
  bool fails = provablyDifferent(lhs, rhs);
  if (relation == Relation::Le) {
    holds = provablyLessEqual(lhs, rhs);
    fails &= provablyLessEqual(rhs, lhs);
  } else if (relation == Relation::Broadcasts) {
    holds |= lhs == 1;
    fails &= provablyDifferent(lhs, 1);
  }
  return holds || fails ? std::optional(holds) : std::nullopt;
}

unsigned graph::getArity(Fn fn) {
  if (fn == Fn::Select)
    return 3;
  return fn < Fn::Add ? 1 : 2;
}

bool graph::accepts(Fn fn, Type elementType) {
  if (isStorageOnly(elementType))
    return fn == Fn::Select || fn == Fn::Bitcast ||
           (fn == Fn::Cast && isHalf(elementType));
  switch (fn) {
  case Fn::Cast:
  case Fn::Select:
  case Fn::Eq:
  case Fn::Max:
  case Fn::Min:
    return true;
  case Fn::And:
  case Fn::Or:
  case Fn::Xor:
    return elementType.isInteger();
  case Fn::Shl:
  case Fn::Shr:
    return elementType.isInteger() && !elementType.isInteger(1);
  case Fn::Bitcast:
  case Fn::Neg:
  case Fn::Abs:
  case Fn::Add:
  case Fn::Sub:
  case Fn::Mul:
  case Fn::Div:
  case Fn::Rem:
  case Fn::Lt:
  case Fn::Le:
    return !elementType.isInteger(1);
  default:
    return elementType.isFloat();
  }
}

static bool canConvert(Fn fn, Type from, Type to) {
  if (fn == Fn::Bitcast)
    return accepts(fn, to) && getByteWidth(from) == getByteWidth(to);
  if (from != to && (from.isBF16() || to.isBF16()))
    return from.isF32() || to.isF32();
  return accepts(fn, to) && ((from.isFloat() && to.isFloat()) ||
                             !(isStorageOnly(from) || isStorageOnly(to)));
}

LogicalResult ElementwiseOp::verify() {
  Fn fn = getFn();
  if (getInputs().size() != getArity(fn))
    return emitOpError() << stringifyFn(fn) << " takes " << getArity(fn)
                         << " operands, not " << getInputs().size();

  Type operandType = getElementType(getInputs().back());
  if (!accepts(fn, operandType))
    return emitOpError() << stringifyFn(fn) << " is not defined on "
                         << operandType;

  Type boolean = mlir::IntegerType::get(getContext(), 1);
  for (auto [position, input] : llvm::enumerate(getInputs())) {
    bool isCondition = fn == Fn::Select && position == 0;
    auto expected = TensorType::get(getType().getShape(),
                                    isCondition ? boolean : operandType);
    if (input.getType() != expected)
      return emitOpError("expects operand ")
             << position << " to be " << expected << ", not "
             << input.getType();
  }

  if (isConversion(fn) &&
      !canConvert(fn, operandType, getType().getElementType()))
    return emitOpError() << "cannot " << stringifyFn(fn) << " " << operandType
                         << " to " << getType().getElementType();
  Type expected = isComparison(fn) ? boolean : operandType;
  if (!isConversion(fn) && getType().getElementType() != expected)
    return emitOpError("must give ")
           << expected << ", not " << getType().getElementType();
  return success();
}

mlir::OpFoldResult ElementwiseOp::fold(FoldAdaptor) {
  if (isConversion(getFn()) && getInputs().front().getType() == getType())
    return getInputs().front();
  return {};
}
