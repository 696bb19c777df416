// Evaluates expressions.

#include "Interpreter.h"
#include "Operators.h"
#include "Subscripts.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
using Kind = Expression::Kind;

/// Of expressions within each other, through all calls.
static constexpr int maxDepth = 600;
static constexpr int64_t maxSteps = 5'000'000;

Object Interpreter::evaluateIn(Scope *names, const Expression &expression) {
  llvm::SaveAndRestore inScope(scope, names);
  return evaluate(expression);
}

Object Interpreter::evaluate(const Expression &expression) {
  if (frame.evaluated && frame.evaluated->contains(&expression))
    return frame.evaluated->at(&expression);
  Emitter::At at(b, expression);
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > maxDepth)
    b.giveUp("calls are nested too deeply; a recursion must end on what is "
             "known when compiling");
  if (++session.steps > maxSteps)
    b.giveUp("the program unrolls to more than " + Twine(maxSteps) +
             " steps; a loop over a range within a function is not unrolled");
  Object value = evaluateUnchecked(expression);
  if (const auto *list = value.getIf<List>()) {
    if (list->getDepth() > maxRank)
      b.giveUp("lists nest more than " + Twine(maxRank) + " deep");
    if (list->countLeaves() > 4 * maxListLength)
      b.giveUp("a list and those in it have more than " +
               Twine(4 * maxListLength) + " items");
  }
  if (value.is<Poison>())
    throw Abandoned();
  return value;
}

Object Interpreter::evaluateUnchecked(const Expression &expression) {
  switch (expression.kind) {
  case Kind::Absent:
    return None();
  case Kind::Integer:
  case Kind::Float:
  case Kind::String:
  case Kind::Constant:
    return evaluateLiteral(expression);
  case Kind::Name:
    return evaluateName(expression);
  case Kind::Ellipsis:
    return Ellipsis();
  case Kind::List:
    return List(evaluateItems(expression.operands));
  case Kind::Comprehension:
    return evaluateComprehension(expression);
  case Kind::Unary:
    return applyUnary(b, expression.token, evaluate(expression[0]));
  case Kind::Binary:
    return evaluateBinary(expression);
  case Kind::Conditional:
    return evaluateConditional(expression);
  case Kind::Member:
    return getMember(evaluate(expression[0]), expression.token);
  case Kind::Call:
    return evaluateCall(expression);
  case Kind::Keyword:
  case Kind::Spread:
    return evaluate(expression[0]);
  case Kind::Subscript: {
    Object base = evaluate(expression[0]);
    return applySubscripts(b, base, evaluateItems(expression.getRest()));
  }
  case Kind::Slice:
    return evaluateSlice(expression);
  case Kind::Reduction:
    return evaluateReduction(expression);
  }
}

Object Interpreter::evaluateLiteral(const Expression &literal) {
  StringRef text = literal.token;
  if (literal.is(Kind::String))
    return text.drop_front().drop_back();
  if (literal.is(Kind::Constant))
    return text == "none" ? Object() : Truth{text == "true"};
  std::string digits = text.str();
  std::erase(digits, '_');
  if (int64_t whole; llvm::to_integer(digits, whole, 10))
    return Dim(whole);
  double number = 0;
  if (literal.is(Kind::Integer) || !llvm::to_float(digits, number) ||
      std::isinf(number))
    b.refuse("this number is too large");
  return number;
}

Object Interpreter::evaluateName(const Expression &name) {
  if (const Object *value = scope->find(name.token))
    return *value;
  if (name.token == "training")
    return Truth{b.isInTrainingForm};
  b.refuse("'" + name.token + "' has no value here");
}

Objects Interpreter::evaluateItems(ArrayRef<Expression> items) {
  Objects values;
  for (const Expression &item : items) {
    Emitter::At at(b, item);
    if (item.is(Kind::Spread))
      llvm::append_range(values, b.toItems(evaluate(item)));
    else
      values.push_back(evaluate(item));
    if (std::ssize(values) > maxListLength)
      b.refuse("a list can have at most " + Twine(maxListLength) + " items");
  }
  session.steps += std::ssize(values);
  return values;
}

Object Interpreter::evaluateComprehension(const Expression &expression) {
  Objects items;
  Object source = evaluate(expression[2]);
  llvm::SaveAndRestore inScope(scope, &session.addScope(scope));
  for (const Object &item : b.toItems(source)) {
    assign(expression[1], item);
    items.push_back(evaluate(expression[0]));
  }
  return List(std::move(items));
}

Object Interpreter::evaluateBinary(const Expression &expression) {
  StringRef operation = expression.token;
  Object lhs = evaluate(expression[0]);
  if ((operation == "and" || operation == "or") &&
      lhs == Object(Truth{operation == "or"}))
    return lhs;
  return applyBinary(b, operation, lhs, evaluate(expression[1]));
}

Object Interpreter::evaluateConditional(const Expression &expression) {
  Object condition = evaluate(expression[1]);
  if (condition.is<Truth>() && condition.isConstant())
    return evaluate(expression[b.toFlag(condition) ? 0 : 2]);
  Objects operands = {condition, evaluate(expression[0]),
                      evaluate(expression[2])};
  if (condition.is<Truth>() && operands[1].is<Dim>() && operands[2].is<Dim>())
    return operands[2].get<Dim>() +
           condition.get<Truth>().formula *
               (operands[1].get<Dim>() - operands[2].get<Dim>());
  return applyFunction(b, Fn::Select, operands);
}

Dim Interpreter::evaluateCondition(const Expression &condition) {
  Emitter::At at(b, condition);
  return b.toCondition(evaluate(condition));
}

Object Interpreter::evaluateSlice(const Expression &slice) {
  auto getBound = [&](size_t position) -> std::optional<Dim> {
    Object bound = slice[position] ? evaluate(slice[position]) : None();
    return bound.is<None>() ? std::nullopt
                            : std::optional(b.toDim(bound, /*isBound=*/true));
  };
  Slice result{getBound(0), getBound(1),
               slice[2] ? b.toInteger(evaluate(slice[2])) : 1};
  if (result.step == 0)
    b.refuse("the step of a slice cannot be 0");
  return result;
}

Object Interpreter::evaluateCall(const Expression &expression) {
  Object callee = evaluate(expression[0]);
  Arguments arguments;
  for (const Expression &argument : expression.getRest())
    for (Object &value : evaluateItems(argument))
      arguments.push_back(
          {{argument.is(Kind::Keyword) ? argument.token : "", argument},
           std::move(value)});
  return call(callee, arguments, expression);
}

Object Interpreter::getMember(const Object &owner, StringRef name) {
  if (const auto *names = owner.getIf<Scope *>()) {
    bool isModule = (*names)->model.empty();
    if (const Object *member =
            isModule ? (*names)->find(name) : (*names)->findOwn(name))
      return *member;
    b.refuse(describe(owner) + " has no '" + name + "'" +
             suggest(name, llvm::to_vector(
                               llvm::make_first_range((*names)->variables))));
  }
  if (!owner.isNumeric() && !owner.is<List>())
    b.refuse(describe(owner) + " has no '" + name + "'");

  Array array = b.toArray(owner);
  if (name == "dtype")
    return getElementType(b.settle(array));
  if (name == "shape")
    return makeList(array.isElement ? ArrayRef<Dim>() : getShape(array.value));
  if (name != "T")
    b.refuse("a tensor has only 'shape', 'dtype' and 'T'" +
             (session.prelude->find(name)
                  ? ("; call the function, as in " + name + "(x)").str()
                  : suggest(name, {"shape", "dtype"})));
  Value matrix = b.toTensor(owner);
  int64_t rank = getRank(matrix);
  return Array(rank < 2 ? matrix : b.moveAxis(matrix, rank - 1, rank - 2));
}
