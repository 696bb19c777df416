// Reads JSON files, such as a model's configuration, into the language.

#include "Settings.h"
#include "dlc/Support/InputFiles.h"

using namespace dlc;
using namespace dlc::lang;
namespace json = llvm::json;

/// An object becomes an instance, which messages call by `name`.
static Object convert(Emitter &b, const json::Value &value, StringRef name) {
  auto keep = [&](StringRef text) { return b.getStringAttr(text).getValue(); };
  if (std::optional<bool> truth = value.getAsBoolean())
    return Truth{*truth};
  if (std::optional<int64_t> whole = value.getAsInteger())
    return Dim(*whole);
  if (std::optional<double> number = value.getAsNumber())
    return *number;
  if (std::optional<StringRef> text = value.getAsString())
    return keep(*text);
  if (const json::Array *array = value.getAsArray()) {
    Objects items;
    for (const json::Value &item : *array)
      items.push_back(convert(b, item, name));
    return List(std::move(items));
  }
  const json::Object *members = value.getAsObject();
  if (!members)
    return None();
  Scope &instance = b.session.addScope(nullptr);
  instance.model = keep(name);
  for (const auto *member : json::sortedElements(*members))
    instance.variables[keep(member->first)] =
        convert(b, member->second, member->first);
  return &instance;
}

Object lang::readJSON(Emitter &b, ArrayRef<Object> arguments) {
  StringRef name = b.expect<StringRef>(arguments[0], "a string");
  llvm::Expected<json::Value> value =
      readJSONFile(b.session.sources.resolve(b.getUserPlace(), name));
  if (!value)
    b.refuse(llvm::toString(value.takeError()));
  return convert(b, *value, name);
}

Object lang::getSetting(Emitter &b, ArrayRef<Object> arguments) {
  if (arguments[0].is<None>())
    return arguments[2];
  const Object *member =
      b.expect<Scope *>(arguments[0], "an instance")
          ->findOwn(b.expect<StringRef>(arguments[1], "a string"));
  return member ? *member : arguments[2];
}
