// Calls functions, models and instances.

#include "Interpreter.h"
#include "Primitives.h"
#include "Weights/ImportedLayer.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

static Objects getValues(Emitter &b, const Arguments &arguments) {
  Objects values;
  for (const Argument &argument : arguments) {
    if (!argument.name.empty())
      b.refuseAt(argument.place, "this call takes no arguments by name");
    values.push_back(argument.value);
  }
  return values;
}

Object Interpreter::call(const Object &callee, const Arguments &arguments,
                         Place place) {
  Emitter::At at(b, place);
  if (const auto *callable = callee.getIf<Callable>())
    return callDefinition(*callable, arguments, place);
  if (const auto *names = callee.getIf<Scope *>();
      names && !(*names)->model.empty())
    return callInstance(*names, arguments, place);
  if (!callee.is<Type, List>())
    b.refuse(describe(callee) + " cannot be called");

  if (arguments.empty() || (callee.is<Type>() && arguments.size() > 1))
    b.refuse("this call takes one argument");
  if (const auto *type = callee.getIf<Type>()) {
    Array array = b.toArray(getValues(b, arguments).front());
    bool isSame = !array.isWeak && getElementType(array.value) == *type;
    return Array(isSame ? b.convertExplicitly(array.value, *type)
                        : b.adapt(array, *type),
                 array.isElement);
  }
  // Each layer takes the result of the last, and the other arguments as they
  // are.
  Arguments passed = arguments;
  for (const Object &layer : callee.get<List>().get())
    passed.front().value = call(layer, passed, place);
  return passed.front().value;
}

Object Interpreter::callInstance(Scope *instance, const Arguments &arguments,
                                 Place place) {
  llvm::SaveAndRestore form(b.isInTrainingForm,
                            b.isInTrainingForm && !instance->isFrozen);
  llvm::SaveAndRestore inLayer(b.layer, StringRef(instance->name));
  LayerTable::Entry entry(b.isSettingUp() ? nullptr : session.table, b,
                          *instance);
  return entry.finish(
      instance->imported
          ? callImportedLayer(b, *instance, getValues(b, arguments))
          : call(getMember(instance, "forward"), arguments, place));
}

SmallVector<Place> Interpreter::bindArguments(const Definition &callee,
                                              const Arguments &arguments,
                                              Place place) {
  auto matched = matchArguments(
      callee, llvm::to_vector_of<ArgumentLabel>(arguments), place,
      [&](Place where, const Twine &message) {
        b.refuseAt(
            where, message,
            Note{callee.name, ("'" + callee.name + "' is defined here").str()});
      });
  SmallVector<Place> places;
  for (auto [parameter, given] : llvm::zip_equal(callee.parameters, matched)) {
    Objects values;
    for (size_t position : given)
      values.push_back(arguments[position].value);
    Object value = parameter.takesRest ? List(values)
                   : given.empty()     ? evaluate(parameter.fallback)
                                       : values.front();
    scope->variables[parameter.name] = value;
    places.push_back(given.empty() ? place : arguments[given.front()].place);
  }
  return places;
}

Object Interpreter::callDefinition(const Callable &callee,
                                   const Arguments &arguments, Place place) {
  const Definition &definition = *callee.definition;
  std::string name = definition.name.str();
  if (StringRef model = callee.scope->model; !model.empty())
    name = name == "forward" ? model : (model + "." + name).str();

  // Nothing can refer to a primitive's scope afterwards.
  Scope passing{callee.scope};
  llvm::SaveAndRestore inScope(scope, definition.isPrimitive
                                          ? &passing
                                          : &session.addScope(callee.scope));
  llvm::SaveAndRestore inFrame(frame, Frame{&definition});
  llvm::SaveAndRestore form(b.isInTrainingForm,
                            b.isInTrainingForm && !callee.scope->isFrozen);
  SmallVector<Place> places = bindArguments(definition, arguments, place);
  if (definition.isPrimitive)
    return callPrimitive(
        b, name, llvm::to_vector(llvm::make_second_range(scope->variables)));

  for (const Parameter &parameter : definition.parameters)
    bindTypeNames(parameter.type, Object(scope->variables[parameter.name]));
  for (auto [parameter, given] :
       llvm::zip_equal(definition.parameters, places)) {
    Object value =
        conformToType(parameter, Object(scope->variables[parameter.name]),
                      given, "'" + parameter.name + "' of '" + name + "'");
    scope->variables[parameter.name] = value;
  }

  b.calls.push_back({place, name});
  llvm::scope_exit leave([&] { b.calls.pop_back(); });
  if (definition.isModel) {
    scope->model = definition.name;
    scope->variables["self"] = scope;
    execute(definition.body);
    return scope;
  }
  Outcome outcome = execute(definition.body);
  return outcome ? *outcome : getNamedResults();
}

Object Interpreter::getNamedResults() {
  const Definition &definition = *frame.definition;
  Objects values;
  for (const Parameter &result : definition.results) {
    const Object *value = scope->findOwn(result.name);
    if (!value)
      b.refuseAt(result.name.empty() ? definition.name : result.name,
                 "'" + definition.name + "' ends without " +
                     (result.name.empty()
                          ? "a 'return'"
                          : "a value for '" + result.name.str() + "'"));
    if (value->is<Poison>())
      throw Abandoned();
    values.push_back(*value);
  }
  if (values.empty())
    return None();
  return checkResults(values.size() == 1 ? values.front() : List(values), {});
}

/// With no place, a mistake is shown at the result's declaration.
Object Interpreter::checkResults(const Object &returned, Place place) {
  ArrayRef<Parameter> results = frame.definition->results;
  if (results.empty())
    return returned;
  Objects values = results.size() > 1 && returned.is<List>()
                       ? b.toItems(returned)
                       : Objects{returned};
  if (values.size() != results.size())
    b.refuseAt(place, "'" + frame.definition->name + "' has " +
                          count(results.size(), "result", "results") +
                          ", but returns " + Twine(values.size()));
  for (auto [result, value] : llvm::zip_equal(results, values)) {
    bindTypeNames(result.type, value);
    value = conformToType(result, value, place.caret ? place : result.name,
                          result.name.empty() ? "the result"
                                              : "'" + result.name.str() + "'");
  }
  return values.size() == 1 ? values.front() : List(values);
}

void Interpreter::declareInputs(const Callable &callee, Arguments &arguments) {
  ArrayRef<Parameter> parameters = callee.definition->parameters;
  llvm::SaveAndRestore inScope(scope, &session.addScope(callee.scope));
  llvm::SaveAndRestore inFrame(frame, Frame{callee.definition});
  for (auto [parameter, argument] : llvm::zip(parameters, arguments)) {
    scope->variables[parameter.name] = argument.value;
    bindTypeNames(parameter.type, argument.value);
  }
  for (const Parameter &parameter :
       parameters.drop_front(std::min(arguments.size(), parameters.size()))) {
    if (parameter.fallback)
      continue;
    Object input = Array(declareInput(parameter));
    scope->variables[parameter.name] = input;
    arguments.push_back({{parameter.name, parameter.name}, input});
  }
}
