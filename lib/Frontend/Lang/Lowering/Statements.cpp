// Executes blocks, assignments and assertions.

#include "Interpreter.h"
#include "Operators.h"
#include "Subscripts.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
using Kind = Expression::Kind;

bool lang::containsReturn(ArrayRef<Statement> block) {
  return !select<Return>(block).empty() ||
         llvm::any_of(select<If>(block), [](const If &choice) {
           return containsReturn(choice.then) ||
                  containsReturn(choice.otherwise);
         });
}

Scope *Interpreter::runFile(const File &file, Scope *parent) {
  llvm::SaveAndRestore inScope(scope, &session.addScope(parent));
  for (const Import &import : select<Import>(file.statements))
    scope->variables[import.name] = session.modules.at(import.file);
  execute(file.statements);
  return scope;
}

/// After a mistake in the user's own code it goes on, to find others.
Interpreter::Outcome Interpreter::execute(ArrayRef<Statement> block,
                                          const Rest *rest) {
  for (const Definition &definition : select<Definition>(block))
    scope->variables[definition.name] = Callable{&definition, scope};
  for (auto [position, statement] : llvm::enumerate(block)) {
    try {
      if (Outcome outcome =
              execute(statement, {block.drop_front(position + 1), rest}))
        return outcome;
    } catch (const Abandoned &) {
      if (containsReturn(statement) ||
          (frame.definition &&
           session.sources.isBuiltIn(frame.definition->name)))
        throw;
      forEachAssignedName(statement, [&](StringRef name) {
        scope->variables[name] = Poison();
      });
    }
  }
  return std::nullopt;
}

/// A name or a result holds what a weight is now, and not what it will be.
static Object pin(Emitter &b, const Object &value) {
  return value.is<Weight *>() && !b.isSettingUp() ? b.toArray(value) : value;
}

Interpreter::Outcome Interpreter::execute(const Statement &statement,
                                          const Rest &rest) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (const auto *choice = std::get_if<If>(&statement))
    return execute(*choice, rest);
  if (const auto *result = std::get_if<Return>(&statement))
    return checkResults(result->value ? evaluate(result->value)
                                      : getNamedResults(),
                        result->value ? Place(result->value) : result->keyword);
  if (const auto *expression = std::get_if<Expression>(&statement))
    evaluate(*expression);
  else if (const auto *assignment = std::get_if<Assignment>(&statement))
    execute(*assignment);
  else if (const auto *loop = std::get_if<Loop>(&statement))
    execute(*loop);
  else if (const auto *check = std::get_if<Assert>(&statement))
    execute(*check);
  return std::nullopt;
}

void Interpreter::execute(const Assert &check) {
  Emitter::At at(b, check.condition);
  Dim holds = evaluateCondition(check.condition);
  if (holds == 1)
    return;
  std::string message;
  for (const Object &part : evaluateItems(check.message))
    message +=
        part.is<StringRef>() ? part.get<StringRef>().str() : describe(part);
  b.bound(1, holds,
          check.message.empty()
              ? ("'" + check.condition.extent + "' does not hold").str()
              : message);
}

void Interpreter::assign(const Expression &target, const Object &value) {
  if (target.is(Kind::Name)) {
    scope->variables[target.token] = value;
    return;
  }
  Emitter::At at(b, target);
  if (!value.is<List>() ||
      value.get<List>().get().size() != target.operands.size())
    b.refuse("cannot unpack " + describe(value) + " into " +
             count(target.operands.size(), "name", "names"));
  for (auto [part, item] :
       llvm::zip_equal(target.operands, value.get<List>().get()))
    assign(part, item);
}

/// What the whole of the target becomes, given that it is `old`.
Object Interpreter::combine(const Assignment &assignment, const Object &old) {
  StringRef operation = assignment.operation.drop_back().trim(':');
  Object value = evaluate(assignment.value);
  if (!assignment.target.is(Kind::Subscript))
    return operation.empty() ? value : applyBinary(b, operation, old, value);

  Objects subscripts = evaluateItems(assignment.target.getRest());
  bool adds = operation == "+" || operation == "-";
  if (operation == "-")
    value = applyUnary(b, "-", value);
  else if (!operation.empty() && !adds)
    value =
        applyBinary(b, operation, applySubscripts(b, old, subscripts), value);
  return replacePart(b, old, subscripts, value, adds);
}

void Interpreter::execute(const Assignment &assignment) {
  const Expression &target = assignment.target;
  Emitter::At at(b, {assignment.operation, target.extent});
  if (assignment.operation == ":=")
    return update(assignment);
  if (assignment.operation == "=" && !target.is(Kind::Subscript)) {
    assign(target, evaluate(assignment.value));
    return forEachTargetName(target, [&](StringRef name) {
      Object value = pin(b, scope->variables[name]);
      scope->variables[name] = value;
    });
  }
  if (collect(assignment))
    return;

  const Expression &whole = target.is(Kind::Subscript) ? target[0] : target;
  if (!whole.is(Kind::Name))
    b.refuse("'" + assignment.operation + "' takes one name");
  // In `x[x < 0] = 0`, the subscript is a mask and declares nothing.
  auto isMask = [&](const Expression &subscript) {
    const Object *left = scope->find(subscript.getIndexName());
    return scope->find(whole.token) && left && left->is<Array, Weight *>() &&
           graph::getRank(b.toArray(*left).value) > 0 &&
           subscript.is(Kind::Binary);
  };
  // Indices are what has no value in the function yet, or says its range.
  bool isIndexed =
      target.is(Kind::Subscript) &&
      !(target.getRest().size() == 1 && isMask(target[1])) &&
      llvm::all_of(target.getRest(), [&](const Expression &index) {
        return !index.getIndexName().empty() &&
               (index.is(Kind::Binary) || !scope->findOwn(whole.token) ||
                !scope->findOwn(index.token));
      });
  Object value;
  if (isIndexed) {
    value = evaluateIndexed(assignment);
    if (assignment.operation != "=")
      value = applyBinary(b, assignment.operation.drop_back(), evaluate(whole),
                          value);
  } else {
    Object old = evaluate(whole);
    if (old.is<Weight *>() && !scope->findOwn(whole.token))
      b.refuse("'" + whole.token +
               "' lasts from call to call; change it with ':='");
    value = combine(assignment, old);
  }
  assign(whole, value);
}

void Interpreter::update(const Assignment &assignment) {
  const Expression &target = assignment.target;
  Object old = evaluate(target.is(Kind::Subscript) ? target[0] : target);
  if (!old.is<Weight *>())
    b.refuse("':=' changes a parameter or a state, and not " + describe(old) +
             "; a name gets its value with '='");
  Weight *weight = old.get<Weight *>();
  if (b.isInTrainingForm && !weight->isState && !weight->isFrozen)
    b.refuse("a parameter is the optimiser's to change in training; make this "
             "a state");
  Object value = combine(assignment, old);
  Array array = b.toArray(value);
  Type type = getElementType(weight->initial);
  Value fitted =
      b.fit(array.isWeak ? unify(b, {old, array}).values[1] : array.value,
            getShape(weight->initial));
  if (!fitted || array.isElement || getElementType(fitted) != type)
    b.refuse("cannot assign " + describe(value) + " to " + describe(old));
  b.write(weight, fitted);
}
