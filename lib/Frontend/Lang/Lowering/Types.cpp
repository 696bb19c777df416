// Matches tensors against the types of parameters and results. A name in a type
// that has no value yet takes the one that it meets.

#include "Interpreter.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
using Kind = Expression::Kind;

static ArrayRef<Expression> getSizes(const Expression &type) {
  return type.is(Kind::Subscript) ? type.getRest() : ArrayRef<Expression>();
}

static const Expression &getElement(const Expression &type) {
  return type.is(Kind::Subscript) ? type[0] : type;
}

static bool standsForMany(const Expression &size) {
  return size.is(Kind::Ellipsis) || size.is(Kind::Spread);
}

/// The axes that each size of a type stands for, or none if the rank is wrong.
static std::optional<SmallVector<ArrayRef<Dim>>>
distribute(ArrayRef<Expression> sizes, ArrayRef<Dim> shape) {
  int64_t spare = std::ssize(shape) - std::ssize(sizes) +
                  llvm::count_if(sizes, standsForMany);
  if (spare < 0)
    return std::nullopt;
  SmallVector<ArrayRef<Dim>> parts;
  for (const Expression &size : sizes) {
    parts.push_back(
        shape.take_front(standsForMany(size) ? std::exchange(spare, 0) : 1));
    shape = shape.drop_front(parts.back().size());
  }
  return shape.empty() ? std::optional(parts) : std::nullopt;
}

static ArrayRef<Dim> getOwnShape(const Array &array) {
  return array.isElement ? ArrayRef<Dim>() : getShape(array.value);
}

bool Interpreter::isUnbound(const Expression &size) const {
  if (size.is(Kind::Spread))
    return size[0].is(Kind::Name) && !scope->findOwn(size[0].token);
  const Object *value = scope->find(size.token);
  return size.is(Kind::Name) && !scope->findOwn(size.token) &&
         !(value && value->is<Dim, Poison>());
}

void Interpreter::bindTypeNames(const Expression &type, const Object &actual) {
  if (!type || !(actual.isNumeric() || actual.is<List>()))
    return;
  Array array = b.toArray(actual);
  if (const Expression &element = getElement(type);
      element.is(Kind::Name) && element.token.size() == 1 &&
      llvm::isUpper(element.token[0])) {
    const Object *known = scope->find(element.token);
    if (!known || !known->is<Type>())
      scope->variables.insert({element.token, getElementType(b.settle(array))});
  }
  auto parts = distribute(getSizes(type), getOwnShape(array));
  if (!parts)
    return;
  for (auto [size, part] : llvm::zip_equal(getSizes(type), *parts)) {
    if (isUnbound(size) && size.is(Kind::Spread))
      scope->variables[size[0].token] = makeList(part);
    else if (isUnbound(size))
      scope->variables[size.token] = part.front();
  }
}

Type Interpreter::evaluateElementType(const Expression &type) {
  Emitter::At at(b, getElement(type));
  return b.expect<Type>(evaluate(getElement(type)), "an element type");
}

Object Interpreter::conformToType(const Parameter &parameter,
                                  const Object &actual, Place place,
                                  const Twine &subject) {
  const Expression &type = parameter.type;
  if (!type || (actual.is<None>() && parameter.fallback))
    return actual;
  Emitter::At at(b, place);
  auto refuse = [&](const Twine &expected) {
    b.refuse(subject + " must be " + expected + ", but is " + describe(actual),
             Note{type, "as it is declared here"});
  };
  if (!actual.isNumeric() && !actual.is<List>())
    refuse(type.extent);
  Array array = b.toArray(actual);
  auto parts = distribute(getSizes(type), getOwnShape(array));
  if (!parts)
    refuse(type.extent);

  Shape shape;
  for (auto [size, part] : llvm::zip_equal(getSizes(type), *parts)) {
    if (size.is(Kind::Ellipsis))
      llvm::append_range(shape, part);
    else
      for (const Object &item : evaluateItems(size))
        shape.push_back(b.toDim(item));
  }
  Type element = evaluateElementType(type);
  if (array.isWeak && !element.isInteger(1) &&
      (element.isFloat() || !getElementType(array.value).isFloat()))
    array = {b.adapt(array, element), array.isElement};
  std::string expected = spell(TensorType::get(shape, element));
  if (getElementType(array.value) != element ||
      !b.mayAgree(getOwnShape(array), shape))
    refuse(expected);
  if (getOwnShape(array) == ArrayRef(shape))
    return actual.is<Weight *>() ? actual : array;
  return Array(b.conform(array.value, shape, subject + " must be " + expected));
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

/// What `--dim` and `--shape` make of a name, in this input or in any other.
static Dim chooseSize(const ImportOptions &options, const Definition &callee,
                      StringRef name) {
  if (options.dims.contains(name))
    return options.dims.at(name);
  for (const Parameter &parameter : callee.parameters)
    for (auto [size, given] : llvm::zip(getSizes(parameter.type),
                                        options.shapes.lookup(parameter.name)))
      if (size.is(Kind::Name) && size.token == name && given >= 0)
        return given;
  return Dim::symbol(name);
}

Value Interpreter::declareInput(const Parameter &parameter) {
  Emitter::At at(b, parameter.name);
  if (!parameter.type || parameter.takesRest)
    b.refuse("an input of the library needs a type, as in '" + parameter.name +
             ": f32[n, 3]'");
  ArrayRef<Expression> sizes = getSizes(parameter.type);
  for (const Expression &size : sizes) {
    if (size.is(Kind::Ellipsis) || (size.is(Kind::Spread) && isUnbound(size)))
      b.refuseAt(size, "an input of the library needs a fixed number of axes");
    if (isUnbound(size))
      scope->variables[size.token] =
          chooseSize(session.options, *frame.definition, size.token);
    if (size.is(Kind::Name))
      session.dimensionNames.insert(size.token);
  }
  session.inputNames.insert(parameter.name);
  Shape shape = b.toShape(List(evaluateItems(sizes)));

  if (auto given = session.options.shapes.find(parameter.name);
      given != session.options.shapes.end() &&
      !llvm::all_of_zip(
          shape, given->second, [](const Dim &size, int64_t wanted) {
            return wanted < 0 ? !size.isConstant() : size == wanted;
          }))
    b.refuse("'" + parameter.name + "' is " + toString(shape) +
             ", which --shape contradicts");

  return b.addInput(
      parameter.name,
      TensorType::get(shape, evaluateElementType(parameter.type)));
}
