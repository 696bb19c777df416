// Joins the program with the runtime's bitcode, and decides what is visible.

#include "Packaging.h"
#include "dlc/Runtime/Manifest.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

static void defineManifest(Module &code, ArrayRef<uint8_t> manifest) {
  Constant *bytes = ConstantDataArray::get(code.getContext(), manifest);
  auto *global =
      new GlobalVariable(code, bytes->getType(), /*isConstant=*/true,
                         GlobalValue::ExternalLinkage, bytes, "dlc_manifest");
  global->setSection(dlc::manifest::sectionName);
  global->setAlignment(Align(8));
}

Expected<std::vector<std::string>>
dlc::packaging::addRuntime(Module &code, ArrayRef<uint8_t> manifest,
                           StringRef name) {
  auto runtime = parseBitcodeFile(
      MemoryBufferRef(getRuntimeBitcode(), "runtime"), code.getContext());
  if (!runtime)
    return runtime.takeError();
  (*runtime)->setTargetTriple(code.getTargetTriple());

  StringSet<> exports;
  std::vector<std::string> libcFunctions;
  for (Function &function : **runtime) {
    StringRef symbol = function.getName();
    if (symbol.consume_front(placeholderPrefix)) {
      function.setName((name + "_" + symbol).str());
      exports.insert(function.getName());
    } else if (function.isDeclaration() && !function.isIntrinsic() &&
               symbol != "dlc_program") {
      libcFunctions.push_back(symbol.str());
    }
  }

  // A kernel's name must not capture a call that the runtime makes.
  internalizeModule(code, [](const GlobalValue &value) {
    return value.getName() == "dlc_program";
  });
  defineManifest(code, manifest);
  if (Linker::linkModules(code, std::move(*runtime)))
    return createStringError("cannot link the program with the runtime");
  internalizeModule(code, [&](const GlobalValue &value) {
    return exports.contains(value.getName());
  });
  // A program's linker would keep one model's copy of a shared group.
  for (GlobalObject &object : code.global_objects())
    object.setComdat(nullptr);

  if (GlobalVariable *weights = code.getNamedGlobal("dlc_weights")) {
    weights->setName(getWeightsSymbol(name));
    weights->setVisibility(GlobalValue::HiddenVisibility);
    // They may be out of reach of a 32-bit offset.
    weights->setCodeModel(CodeModel::Large);
  }
  return libcFunctions;
}
