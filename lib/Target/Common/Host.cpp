// The processor that a library's own code runs on, as LLVM needs to know it.

#include "dlc/Target/Common/Host.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils.h"

#include <mutex>

using namespace dlc;

/// A 32-bit library has code for one processor, and checks for nothing.
static StringRef getBaseline(const Host &host) {
  if (host.triple.isThumb())
    return StringRef(host.name).split('+').first;
  return host.triple.isX86()     ? "x86-64"
         : host.triple.isRISCV() ? "generic-rv32"
                                 : "generic";
}

static std::string listFeatures(const Host &host) {
  return llvm::join(llvm::map_range(host.features,
                                    [](const std::string &name) {
                                      return name.starts_with('-') ? name
                                                                   : "+" + name;
                                    }),
                    ",");
}

namespace {
/// Skips loop strength reduction, which would take half of LLVM's time. With
/// x86's addressing modes, `cpu-reduce-strength` is enough.
struct StrengthReductionGate : llvm::OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef pass, StringRef) const override {
    return pass != "Loop Strength Reduction";
  }
};
} // namespace

#define DLC_INITIALIZE(Name)                                                   \
  LLVMInitialize##Name##TargetInfo();                                          \
  LLVMInitialize##Name##Target();                                              \
  LLVMInitialize##Name##TargetMC();                                            \
  LLVMInitialize##Name##AsmPrinter()

std::unique_ptr<llvm::TargetMachine> Host::createMachine() const {
  static std::once_flag isInitialized;
  std::call_once(isInitialized, [] {
    DLC_INITIALIZE(AArch64);
    DLC_INITIALIZE(ARM);
    DLC_INITIALIZE(RISCV);
    DLC_INITIALIZE(WebAssembly);
    DLC_INITIALIZE(X86);
    LLVMInitializeX86AsmParser();
  });
  bool isSmall = triple.isArch32Bit();
  llvm::TargetOptions options;
  // A board's linker can then drop what is not called.
  options.FunctionSections = options.DataSections = isSmall;
  // So that it calls memcpy, and not Arm's own names for it.
  options.EABIVersion = llvm::EABI::GNU;
  if (triple.isRISCV())
    for (auto [feature, abi] : {std::pair("i", "ilp32"),
                                {"e", "ilp32e"},
                                {"f", "ilp32f"},
                                {"d", "ilp32d"}})
      if (llvm::is_contained(features, feature))
        options.MCOptions.ABIName = abi;
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(
              triple, getBaseline(*this), isSmall ? listFeatures(*this) : "",
              options, isSmall ? llvm::Reloc::Static : llvm::Reloc::PIC_));
}

std::string Host::emit(llvm::Module &module, llvm::CodeGenFileType type) const {
  std::unique_ptr<llvm::TargetMachine> machine = createMachine();
  static StrengthReductionGate gate;
  if (triple.isX86())
    module.getContext().setOptPassGate(gate);
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream os(bytes);
  llvm::legacy::PassManager passes;
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  machine->addPassesToEmitFile(passes, os, nullptr, type);
  passes.run(module);
  return bytes.str().str();
}

void Host::specialize(llvm::Module &module) const {
  std::string enabled = listFeatures(*this);
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", getBaseline(*this));
    function.addFnAttr("target-features", enabled);
    // It would keep a board's runtime from passing floats as its kernels do.
    function.removeFnAttr("use-soft-float");
    function.addFnAttr(llvm::Attribute::NoUnwind);
    if (triple.isArch32Bit())
      continue;
    function.addFnAttr("tune-cpu", StringRef(name).starts_with("x86-64") ||
                                           name == "aarch64"
                                       ? "generic"
                                       : name);
    // So that debuggers and profilers can see past a kernel.
    function.setUWTableKind(llvm::UWTableKind::Async);
  }
}
