// How messages show objects.

#include "Object.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace dlc;
using namespace dlc::lang;

bool Object::isConstant() const {
  return is<double>() || (is<Dim>() && get<Dim>().isConstant()) ||
         (is<Truth>() && get<Truth>().formula.isConstant());
}

bool lang::usesIndices(const Dim &formula) {
  bool found = false;
  formula.forEachVariable(
      [&](const Atom &atom) { found |= atom.kind == Atom::Kind::Index; });
  return found;
}

std::string lang::spell(Type type) {
  if (auto tensor = dyn_cast<graph::TensorType>(type))
    return spell(tensor.getElementType()) +
           (tensor.getRank() ? toString(tensor.getShape()) : "");
  if (type.isInteger(1))
    return "bool";
  if (type.isUnsignedInteger())
    return "u" + std::to_string(type.getIntOrFloatBitWidth());
  return llvm::formatv("{0}", type);
}

namespace {

struct Describer {
  std::string operator()(None) const { return "none"; }
  std::string operator()(Poison) const { throw Abandoned(); }
  std::string operator()(Ellipsis) const { return "..."; }
  std::string operator()(const Truth &truth) const {
    return !truth.formula.isConstant() ? "a condition on sizes"
           : truth.formula == 1        ? "true"
                                       : "false";
  }
  std::string operator()(const Dim &size) const {
    return usesIndices(size) ? "an index" : size.str();
  }
  std::string operator()(double number) const {
    std::string text;
    llvm::raw_string_ostream(text) << llvm::format("%g", number);
    return llvm::all_of(StringRef(text).ltrim('-'), llvm::isDigit) ? text + ".0"
                                                                   : text;
  }
  std::string operator()(StringRef text) const {
    return ("\"" + text + "\"").str();
  }
  std::string operator()(Type type) const { return "the type " + spell(type); }
  std::string operator()(const Array &array) const {
    return array.isElement
               ? "an element of " + spell(graph::getElementType(array.value))
           : graph::getRank(array.value) == 0
               ? "a scalar " + spell(array.value.getType())
               : spell(array.value.getType());
  }
  std::string operator()(const List &list) const {
    if (list.get().size() > 8 ||
        llvm::any_of(list.get(),
                     [](const Object &item) { return item.is<List>(); }))
      return "a list of " + std::to_string(list.get().size());
    return "[" + llvm::join(llvm::map_range(list.get(), describe), ", ") + "]";
  }
  std::string operator()(const Range &) const { return "a range"; }
  std::string operator()(const Slice &) const { return "a slice"; }
  std::string operator()(const Callable &callable) const {
    return llvm::formatv("the {0} '{1}'",
                         callable.definition->isModel ? "model" : "function",
                         callable.definition->name);
  }
  std::string operator()(const Scope *scope) const {
    return scope->model.empty()
               ? "a module"
               : ("an instance of '" + scope->model + "'").str();
  }
  std::string operator()(const Weight *weight) const {
    return spell(weight->initial.getType());
  }
};

} // namespace

std::string lang::describe(const Object &object) {
  return std::visit(Describer(), object);
}
