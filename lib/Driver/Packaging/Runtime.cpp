// Joins the program with the runtime, and decides what is visible.

#include "Packaging.h"

#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ObjectFile.h"

using namespace llvm;
using namespace dlc::packaging;

static constexpr StringLiteral weightsName = "dlc_weights";

static std::vector<std::string> listRuntimeSymbols(StringRef bytes,
                                                   bool areDefined) {
  auto runtime =
      cantFail(object::ObjectFile::createObjectFile({bytes, "runtime"}));
  std::vector<std::string> names;
  for (const object::SymbolRef &symbol : runtime->symbols())
    if (areDefined ==
        !(cantFail(symbol.getFlags()) & object::SymbolRef::SF_Undefined))
      names.push_back(cantFail(symbol.getName()).str());
  return names;
}

std::vector<std::string> dlc::packaging::getLibcFunctions(StringRef runtime) {
  std::vector<std::string> names =
      listRuntimeSymbols(runtime, /*areDefined=*/false);
  erase_if(names, [](StringRef name) {
    return name.starts_with("dlc_") || name == "_GLOBAL_OFFSET_TABLE_";
  });
  return names;
}

Expected<std::string>
dlc::packaging::addRuntime(Workspace &workspace,
                           std::vector<std::string> objects, StringRef runtime,
                           StringRef name) {
  auto object = workspace.write("runtime.o", [&](raw_ostream &os) {
    os << runtime;
    return Error::success();
  });
  if (!object)
    return object.takeError();
  objects.push_back(*object);
  auto joined = linkObject(workspace, objects);
  if (!joined)
    return joined.takeError();
  auto binary = object::createBinary(*joined);
  if (!binary)
    return binary.takeError();

  BumpPtrAllocator allocator;
  StringSaver strings(allocator);
  objcopy::ConfigManager config;
  config.Common.SymbolsToRename[weightsName] =
      strings.save(getWeightsSymbol(name));
  for (StringRef symbol : listRuntimeSymbols(runtime, /*areDefined=*/true)) {
    if (!symbol.starts_with(placeholderPrefix))
      continue;
    config.Common.SymbolsToRename[symbol] =
        strings.save(name + "_" + symbol.drop_front(placeholderPrefix.size()));
    cantFail(config.Common.SymbolsToKeepGlobal.addMatcher(
        objcopy::NameOrPattern::create(strings.save(symbol),
                                       objcopy::MatchStyle::Literal,
                                       [](Error error) { return error; })));
  }
  return workspace.write("code.o", [&](raw_ostream &os) {
    return objcopy::executeObjcopyOnBinary(config, *binary->getBinary(), os);
  });
}
