// Arithmetic on numbers, sizes, tensors and elements.

#include "Operators.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

static std::string describeAll(ArrayRef<Object> objects) {
  return llvm::join(llvm::map_range(objects.take_front(3), describe), " and ");
}

Operands lang::unify(Emitter &b, ArrayRef<Object> objects, bool needsFloats) {
  auto arrays = llvm::map_to_vector(
      objects, [&](const Object &object) { return b.toArray(object); });
  Operands operands;
  Type type;
  bool hasFractions = needsFloats, hasNumbers = needsFloats;
  for (const Array &array : arrays) {
    Type own = getElementType(array.value);
    operands.isElement |= array.isElement;
    hasFractions |= own.isFloat();
    hasNumbers |= !own.isInteger(1);
    if (array.isWeak || own.isInteger(1))
      continue;
    if (type && type != own)
      b.refuse("cannot combine " + spell(type) + " with " + spell(own) +
               "; convert one, as in " + spell(type.isFloat() ? type : own) +
               "(x)");
    type = own;
  }
  if (type && hasFractions && !type.isFloat())
    b.refuse("this needs floats, but has " + describeAll(objects) +
             "; convert with f32(x), or divide with '//'");
  operands.isWeak = !type && hasNumbers;
  if (!type)
    type = hasFractions ? Type(b.getF64Type())
                        : b.getIntegerType(hasNumbers ? 64 : 1);
  for (const Array &array : arrays)
    operands.values.push_back(b.adapt(array, type));
  return operands;
}

Value lang::computeWide(Emitter &b, ValueRange operands,
                        function_ref<Value(ArrayRef<Value>)> compute) {
  Type type = getElementType(operands.back());
  llvm::SaveAndRestore precision(
      b.precision, isHalf(type) ? mlir::TypeAttr::get(type) : nullptr);
  Value result = compute(
      llvm::map_to_vector(operands, [&](Value each) { return b.widen(each); }));
  return isStorageOnly(type) && getElementType(result).isFloat()
             ? b.narrowResult(result, type)
             : result;
}

//===----------------------------------------------------------------------===//
// Element by element
//===----------------------------------------------------------------------===//

/// `fn` says which types are accepted.
static Object applyElementwise(Emitter &b, Fn fn, ArrayRef<Object> objects,
                               function_ref<Value(ArrayRef<Value>)> compute,
                               bool needsFloats = false) {
  size_t conditions = fn == Fn::Select;
  Operands operands = unify(b, objects.drop_front(conditions),
                            needsFloats || (!accepts(fn, b.getI64Type())));
  SmallVector<Value> &values = operands.values;
  if (conditions) {
    Array condition = b.toArray(objects.front());
    if (!getElementType(condition.value).isInteger(1))
      b.refuse("expected a condition, not " + describe(objects.front()));
    values.insert(values.begin(), condition.value);
    operands.isElement |= condition.isElement;
  }
  if (Type type = getElementType(values.back());
      !accepts(fn, isStorageOnly(type) ? b.getF32Type() : type))
    b.refuse("this operation does not take " + describeAll(objects));

  for (auto [object, value] : llvm::zip_equal(objects, values))
    if (operands.isElement && getRank(value) != 0 && !object.is<Dim>() &&
        !(object.is<Array>() && object.get<Array>().isElement))
      b.refuse("an element meets the whole of " + describe(object) +
               "; give that its indices too");
  if (!b.broadcastTogether(values))
    b.refuse(describeAll(objects) + " do not broadcast");

  Value result = computeWide(b, values, compute);
  if (llvm::all_of(objects, std::mem_fn(&Object::isConstant)))
    return b.fold(result);
  return Array(result, operands.isElement,
               operands.isWeak && !getElementType(result).isInteger(1));
}

/// Null unless sizes are closed under `fn`.
static std::optional<Object> applyToSizes(Emitter &b, Fn fn, const Dim &lhs,
                                          const Dim &rhs) {
  auto getMagnitude = [](const Dim &size) {
    double largest = std::abs(static_cast<double>(size.getConstantTerm()));
    for (const Term &term : size.getTerms())
      largest =
          std::max(largest, std::abs(static_cast<double>(term.coefficient)));
    return largest;
  };
  // A size has room to spare, and a formula stays short. Beyond that, they are
  // computed as any integers are.
  if (getMagnitude(lhs) * (fn == Fn::Mul ? getMagnitude(rhs) : 1) > 0x1p61 ||
      getMagnitude(rhs) > 0x1p61 ||
      lhs.getTerms().size() * rhs.getTerms().size() > 64) {
    if (lhs.isConstant() && rhs.isConstant() &&
        llvm::is_contained({Fn::Add, Fn::Sub, Fn::Mul}, fn))
      b.refuse("this number is too large; as a float, it would be written "
               "with a decimal point");
    return std::nullopt;
  }
  if (isComparison(fn) && (usesIndices(lhs) || usesIndices(rhs)))
    return std::nullopt;
  switch (fn) {
  case Fn::Add:
    return lhs + rhs;
  case Fn::Sub:
    return lhs - rhs;
  case Fn::Mul:
    return lhs * rhs;
  case Fn::Min:
    return b.proves(lhs, rhs) ? lhs : b.proves(rhs, lhs) ? rhs : min(lhs, rhs);
  case Fn::Max:
    return b.proves(lhs, rhs) ? rhs : b.proves(rhs, lhs) ? lhs : max(lhs, rhs);
  case Fn::Eq:
    return Truth{b.isAtMost(lhs, rhs).formula * b.isAtMost(rhs, lhs).formula};
  case Fn::Lt:
    return b.isAtMost(lhs + 1, rhs);
  case Fn::Le:
    return b.isAtMost(lhs, rhs);
  default:
    return std::nullopt;
  }
}

Object lang::applyFunction(Emitter &b, Fn fn, ArrayRef<Object> objects) {
  const Object &lhs = objects.front(), &rhs = objects.back();
  if (objects.size() == 2 && lhs.is<Dim>() && rhs.is<Dim>())
    if (auto result = applyToSizes(b, fn, lhs.get<Dim>(), rhs.get<Dim>()))
      return *result;
  if (fn == Fn::Abs && lhs.is<Dim>())
    return max(lhs.get<Dim>(), -lhs.get<Dim>());
  return applyElementwise(
      b, fn, objects,
      [&](ArrayRef<Value> values) { return b.apply(fn, values); },
      /*needsFloats=*/fn == Fn::Div);
}

/// Whether a division that rounds towards zero has rounded up.
static Expr hasRoundedUp(const Expr &remainder, const Expr &divisor) {
  return ~remainder.equals(0) & ((remainder < 0) ^ (divisor < 0));
}

Expr lang::divideDown(const Expr &lhs, const Expr &rhs) {
  Expr remainder = lhs % rhs;
  Expr quotient = getElementType(lhs).isFloat()
                      ? ((lhs - remainder) / rhs).apply(Fn::Round)
                      : lhs / rhs;
  return hasRoundedUp(remainder, rhs).select(quotient - 1, quotient);
}

/// `//` and `%`, as in Python.
static Object divide(Emitter &b, const Object &lhs, const Object &rhs,
                     bool givesRemainder) {
  if (const auto *divisor = rhs.getIf<Dim>(); divisor && lhs.is<Dim>() &&
                                              !usesIndices(*divisor) &&
                                              b.proves(0, *divisor)) {
    b.bound(1, *divisor, "integer division by zero");
    return givesRemainder ? mod(lhs.get<Dim>(), *divisor)
                          : floorDiv(lhs.get<Dim>(), *divisor);
  }
  return applyElementwise(
      b, Fn::Rem, {lhs, rhs}, [&](ArrayRef<Value> values) -> Value {
        Expr x(b, values[0]), y(b, values[1]);
        if (!givesRemainder)
          return divideDown(x, y);
        Expr remainder = x % y;
        return hasRoundedUp(remainder, y).select(remainder + y, remainder);
      });
}

/// A whole number to a whole power stays whole.
static Object raise(Emitter &b, const Object &base, const Object &exponent) {
  bool isWhole =
      base.is<Dim>() ||
      (base.is<Array>() && getElementType(base.get<Array>().value).isInteger());
  int64_t power =
      exponent.is<Dim>() ? exponent.get<Dim>().asConstant().value_or(0) : 0;
  if (exponent == Object(Dim(0)) && base.is<Dim>())
    return Dim(1);
  if (!isWhole || power < 1 || power > 64)
    return applyFunction(b, Fn::Pow, {base, exponent});
  Object result = base;
  while (--power > 0)
    result = applyFunction(b, Fn::Mul, {result, base});
  return result;
}

static Object applyLogic(Emitter &b, Fn fn, const Object &lhs,
                         const Object &rhs) {
  if (lhs.is<Truth>() && rhs.is<Truth>()) {
    const Dim &x = lhs.get<Truth>().formula, &y = rhs.get<Truth>().formula;
    return Truth{fn == Fn::And ? min(x, y) : fn == Fn::Or ? max(x, y) : y - x};
  }
  for (const Object &operand : {lhs, rhs})
    if (!operand.isNumeric() ||
        !getElementType(b.toArray(operand).value).isInteger(1))
      b.refuse("expected true or false, not " + describe(operand));
  return applyFunction(b, fn, {lhs, rhs});
}

/// A right shift keeps the sign, as in Python.
static Object applyBitwise(Emitter &b, StringRef operation,
                           ArrayRef<Object> operands) {
  for (const Object &operand : operands)
    if (operand.isNumeric() &&
        getElementType(b.toArray(operand).value).isFloat())
      b.refuse("'" + operation + "' takes whole numbers, and not " +
               describe(operand) +
               (operation == "^" ? "; a power is written '**'" : ""));
  Fn fn = llvm::StringSwitch<Fn>(operation)
              .Case("&", Fn::And)
              .Case("|", Fn::Or)
              .Case("<<", Fn::Shl)
              .Case(">>", Fn::Shr)
              .Default(Fn::Xor);
  return applyElementwise(b, fn, operands,
                          [&](ArrayRef<Value> values) -> Value {
                            Expr x(b, values.front());
                            if (operation == "~")
                              return x ^ -1;
                            return fn == Fn::Shr ? shiftRight(x, values.back())
                                                 : b.apply(fn, values);
                          });
}

Object lang::applyUnary(Emitter &b, StringRef operation,
                        const Object &operand) {
  if (operation == "~")
    return applyBitwise(b, operation, operand);
  if (operation == "not")
    return applyLogic(b, Fn::Xor, operand, Truth{1});
  return operand.is<Dim>() ? -operand.get<Dim>()
                           : applyFunction(b, Fn::Neg, operand);
}

//===----------------------------------------------------------------------===//
// Whole tensors and lists
//===----------------------------------------------------------------------===//

static Object multiplyMatrices(Emitter &b, const Object &lhs,
                               const Object &rhs) {
  Operands operands = unify(b, {lhs, rhs});
  if (operands.isElement)
    b.refuse("'@' takes whole tensors; elements are multiplied with '*'");
  for (Value &value : operands.values)
    value = b.settle({value, false, operands.isWeak});
  ArrayRef<Dim> left = getShape(operands.values[0]);
  ArrayRef<Dim> right = getShape(operands.values[1]);
  bool fits = !left.empty() && !right.empty() &&
              b.mayAgree(left.back(), right.take_back(2).front());
  for (auto [x, y] :
       llvm::drop_begin(llvm::zip(llvm::reverse(left), llvm::reverse(right)),
                        std::min<size_t>({left.size(), right.size(), 2})))
    fits &= x == 1 || y == 1 || b.mayAgree(x, y);
  if (!fits)
    b.refuse("cannot multiply " + describe(lhs) + " by " + describe(rhs));
  return Array(computeWide(b, operands.values, [&](ArrayRef<Value> values) {
    return b.matmul(values[0], values[1]);
  }));
}

static Object compareEqual(Emitter &b, const Object &lhs, const Object &rhs) {
  if (lhs.is<List>() && rhs.is<List>()) {
    ArrayRef<Object> left = lhs.get<List>().get(),
                     right = rhs.get<List>().get();
    Object all = Truth{left.size() == right.size()};
    for (auto [x, y] : llvm::zip(left, right))
      all = applyLogic(b, Fn::And, all, compareEqual(b, x, y));
    return all;
  }
  auto isTensor = [](const Object &x) { return x.is<Array, Weight *>(); };
  if ((lhs.isNumeric() && rhs.isNumeric()) ||
      (isTensor(lhs) && rhs.is<List>()) || (isTensor(rhs) && lhs.is<List>()))
    return applyFunction(b, Fn::Eq, {lhs, rhs});
  return Truth{lhs == rhs};
}

static Object joinLists(Emitter &b, ArrayRef<Object> first, int64_t copies,
                        ArrayRef<Object> second = {}) {
  if (copies > maxListLength ||
      std::ssize(first) * copies + std::ssize(second) > maxListLength)
    b.refuse("a list can have at most " + Twine(maxListLength) + " items");
  Objects items;
  while (copies-- > 0)
    llvm::append_range(items, first);
  llvm::append_range(items, second);
  b.session.steps += std::ssize(items);
  return List(std::move(items));
}

Object lang::applyBinary(Emitter &b, StringRef operation, const Object &lhs,
                         const Object &rhs) {
  if (lhs.is<List>() && rhs.is<List>() && operation == "+")
    return joinLists(b, lhs.get<List>().get(), 1, rhs.get<List>().get());
  if (lhs.is<List>() && rhs.is<Dim>() && operation == "*")
    return joinLists(b, lhs.get<List>().get(), b.toInteger(rhs));
  if (operation == "@")
    return multiplyMatrices(b, lhs, rhs);
  if (operation == "//" || operation == "%")
    return divide(b, lhs, rhs, operation == "%");
  if (operation == "**")
    return raise(b, lhs, rhs);
  if (operation == "and" || operation == "or")
    return applyLogic(b, operation == "and" ? Fn::And : Fn::Or, lhs, rhs);
  if (llvm::is_contained({"&", "|", "^", "<<", ">>"}, operation))
    return applyBitwise(b, operation, {lhs, rhs});
  if (operation == "==")
    return compareEqual(b, lhs, rhs);
  if (operation == "!=")
    return applyUnary(b, "not", compareEqual(b, lhs, rhs));
  if (operation.starts_with('>'))
    return applyFunction(b, operation == ">" ? Fn::Lt : Fn::Le, {rhs, lhs});
  return applyFunction(b,
                       llvm::StringSwitch<Fn>(operation)
                           .Case("+", Fn::Add)
                           .Case("-", Fn::Sub)
                           .Case("*", Fn::Mul)
                           .Case("/", Fn::Div)
                           .Case("<", Fn::Lt)
                           .Default(Fn::Le),
                       {lhs, rhs});
}
