// Converts objects to the kinds that operations need.

#include "Emitter.h"
#include "Operators.h"
#include "Weights/Folding.h"
#include "dlc/Dialect/Graph/IR/Constants.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

Expr Emitter::emitFormula(const Dim &formula) {
  if (!usesIndices(formula))
    return {*this, sizes(formula, {})};
  if (const Atom *atom = formula.asAtom()) {
    if (atom->kind == Atom::Kind::Index) {
      auto extents = llvm::map_to_vector(indices, std::mem_fn(&Index::extent));
      if (findAxis(atom->id) == std::ssize(indices))
        refuse("an index has no value outside its statement");
      return iotaAlong(*this, extents, findAxis(atom->id));
    }
    Expr lhs = emitFormula(atom->operands[0]);
    Expr rhs = emitFormula(atom->operands[1]);
    return atom->kind == Atom::Kind::FloorDiv ? divideDown(lhs, rhs)
           : atom->kind == Atom::Kind::Min    ? lhs.atMost(rhs)
                                              : lhs.atLeast(rhs);
  }
  Expr total = emitFormula(formula.getConstantTerm());
  for (const Term &term : formula.getTerms()) {
    Expr product = emitFormula(term.coefficient);
    for (const auto &atom : term.factors)
      product = product * emitFormula(Dim(*atom));
    total = total + product;
  }
  return total;
}

/// Plain numbers become one constant, however many they are.
static Array stackItems(Emitter &b, ArrayRef<Object> items) {
  Shape shape = {std::ssize(items)};
  auto isA = [&]<typename... Ts>(const Ts &...) {
    return llvm::all_of(items, [](const Object &item) {
      return item.is<Ts...>() && item.isConstant();
    });
  };
  if (!items.empty() && isA(Dim()))
    return {b.sizes(Shape(ArrayRef<int64_t>(b.toIntegers(List(items)))), shape),
            false, true};
  if (isA(Dim(), 0.0)) {
    auto numbers = llvm::map_to_vector(
        items, [&](const Object &item) { return b.toNumber(item); });
    return {b.constant(TensorType::get(shape, b.getF64Type()),
                       mlir::HeapAsmResourceBlob::allocateAndCopyInferAlign(
                           ArrayRef(numbers))),
            false, true};
  }

  Operands operands = unify(b, items);
  if (operands.isElement)
    b.refuse("a tensor cannot be made of elements");
  Value first = operands.values.front();
  for (Value &row : operands.values) {
    if (!b.mayAgree(getShape(row), getShape(first)))
      b.refuse("cannot make a tensor of " + spell(first.getType()) + " and " +
               spell(row.getType()));
    row = insertAxis(b, row, 0);
  }
  return {b.concat(operands.values, 0), false, operands.isWeak};
}

Array Emitter::toArray(const Object &object) {
  if (const auto *array = object.getIf<Array>())
    return {capture(array->value), array->isElement, array->isWeak};
  if (const auto *weight = object.getIf<Weight *>())
    return read(*weight);
  if (const auto *number = object.getIf<double>())
    return {scalar(getF64Type(), *number), false, /*isWeak=*/true};
  if (const auto *size = object.getIf<Dim>())
    return {emitFormula(*size), usesIndices(*size), /*isWeak=*/true};
  if (const auto *truth = object.getIf<Truth>())
    return Array(emitFormula(truth->formula).to(getI1Type()));
  if (const auto *range = object.getIf<Range>()) {
    Expr numbers =
        Expr(*this, iota(range->count)) * Dim(range->step) + range->start;
    return {range->base ? numbers + range->base : numbers, false,
            /*isWeak=*/true};
  }
  return stackItems(*this, expect<List>(object, "a tensor").get());
}

Value Emitter::adapt(const Array &array, Type elementType) {
  std::optional<double> number = array.isWeak && getRank(array.value) == 0
                                     ? matchSplat(array.value)
                                     : std::nullopt;
  if (number && elementType.isFloat())
    return scalar(elementType, *number);
  if (unsigned width = elementType.getIntOrFloatBitWidth();
      number && width > 1 && width < 64) {
    double span = std::ldexp(1, width);
    double least = elementType.isUnsignedInteger() ? 0 : -span / 2;
    if (*number < least || *number >= least + span)
      refuse(describe(fold(array.value)) + " is outside the range of " +
             spell(elementType));
  }
  return convert(array.value, elementType);
}

Value Emitter::settle(const Array &array) {
  return array.isWeak && getElementType(array.value).isFloat()
             ? adapt(array, getF32Type())
             : array.value;
}

Value Emitter::toTensor(const Object &object) {
  Array array = toArray(object);
  if (array.isElement)
    refuse("expected a whole tensor, not one element; over an index, a "
           "reduction is written as in 'sum[k](x[k])'");
  return settle(array);
}

Object Emitter::fold(Value scalar) {
  FailureOr<graph::Tensor> tensor = evaluateNow(scalar);
  if (failed(tensor))
    refuse(session.diagnostic);
  Type type = getElementType(scalar);
  if (type.isInteger(1))
    return Truth{tensor->getElements<bool>().front()};
  if (type.isFloat())
    return tensor->getAsDouble(0);
  return Dim(tensor->getElements<int64_t>().front());
}

Expr Emitter::toWhole(const Object &object) {
  Value value = object.is<Dim, Array, Weight *>() ? toTensor(object) : nullptr;
  if (!value || getRank(value) != 0 || getElementType(value).isFloat() ||
      getElementType(value).isInteger(1))
    refuse("expected a whole number, not " + describe(object) +
           (object.is<double>() ? "; '//' divides to one" : ""));
  return Expr(*this, value).toIndex();
}

Dim Emitter::toDim(const Object &object, bool isBound) {
  if (const auto *size = object.getIf<Dim>(); size && !usesIndices(*size))
    return *size;
  if (object.is<Dim>())
    refuse("expected a whole number, not " + describe(object));
  Value value = toWhole(object);
  if (isSettingUp())
    return fold(value).get<Dim>();
  return (isBound ? bindClamped(value, /*isSigned=*/true)
                  : bind(value, /*isSigned=*/true))
      .front();
}

int64_t Emitter::toInteger(const Object &object) {
  std::optional<int64_t> number = toDim(object).asConstant();
  if (!number)
    refuse("expected a number that is known when compiling, not " +
           describe(object));
  return *number;
}

SmallVector<int64_t> Emitter::toIntegers(const Object &object) {
  return llvm::map_to_vector(
      toItems(object), [&](const Object &item) { return toInteger(item); });
}

int64_t Emitter::toAxis(const Object &object, int64_t rank) {
  int64_t axis = toInteger(object);
  if (axis < -rank || axis >= rank)
    refuse("there is no axis " + Twine(axis) + " among " +
           count(rank, "axis", "axes"));
  return axis < 0 ? axis + rank : axis;
}

double Emitter::toNumber(const Object &object) {
  return object.is<double>() ? object.get<double>()
                             : static_cast<double>(toInteger(object));
}

Shape Emitter::toShape(const Object &object) {
  Shape shape;
  double elements = 1;
  for (const Object &item :
       object.is<List>() ? toItems(object) : Objects{object}) {
    Dim size = toDim(item);
    bound(0, size, "a size is negative, in " + describe(object));
    shape.push_back(isPlain(size) ? size : max(size, 0));
    elements *= std::max<double>(size.asConstant().value_or(1), 1);
  }
  if (elements > maxBoundSize)
    refuse("a tensor of shape " + toString(shape) + " is too large");
  return shape;
}

Dim Emitter::toCondition(const Object &object) {
  if (const auto *truth = object.getIf<Truth>())
    return truth->formula;
  Value value = object.is<Array, Weight *>() ? toArray(object).value : nullptr;
  if (!value || !getElementType(value).isInteger(1))
    refuse("expected true or false, not " + describe(object));
  if (getRank(value) != 0)
    refuse("expected one condition, not " + describe(object) +
           "; 'A if CONDITION else B' chooses element by element");
  return isSettingUp() ? fold(value).get<Truth>().formula
                       : min(bind(value).front(), 1);
}

bool Emitter::toFlag(const Object &object) {
  Dim condition = toCondition(object);
  if (!condition.isConstant())
    refuse("this condition must be known when compiling");
  return condition == 1;
}

Objects Emitter::toItems(const Object &object) {
  const auto *range = object.getIf<Range>();
  if (!range)
    return expect<List>(object, "a list").get();
  if (!range->count.isConstant())
    refuse("the length of a list must be known when compiling, but this range "
           "has " +
           range->count.str() + " items");
  if (range->count.getConstantTerm() > maxListLength)
    refuse("a list can have at most " + Twine(maxListLength) + " items");
  Objects items;
  for (int64_t i : llvm::seq(range->count.getConstantTerm()))
    items.emplace_back(range->start + i * range->step);
  return items;
}
