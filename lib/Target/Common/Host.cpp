// The processor that a library's own code runs on, as LLVM needs to know it.

#include "dlc/Target/Common/Host.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace dlc;

static StringRef getBaseline(const Host &host) {
  return host.triple.isAArch64() ? "generic" : "x86-64";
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

std::string Host::emit(llvm::Module &module, llvm::CodeGenFileType type) const {
  static std::once_flag isInitialized;
  std::call_once(isInitialized, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
  std::string error;
  std::unique_ptr<llvm::TargetMachine> machine(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, getBaseline(*this), "", {},
                                llvm::Reloc::PIC_));
  static StrengthReductionGate gate;
  if (triple.isX86())
    module.getContext().setOptPassGate(gate);
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream os(bytes);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, os, nullptr, type);
  passes.run(module);
  return bytes.str().str();
}

void Host::specialize(llvm::Module &module) const {
  std::string enabled = llvm::join(
      llvm::map_range(features, [](const auto &name) { return "+" + name; }),
      ",");
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", getBaseline(*this));
    function.addFnAttr("target-features", enabled);
    function.addFnAttr("tune-cpu", StringRef(name).starts_with("x86-64") ||
                                           name == "aarch64"
                                       ? "generic"
                                       : name);
    function.addFnAttr(llvm::Attribute::NoUnwind);
    // So that debuggers and profilers can see past a kernel.
    function.setUWTableKind(llvm::UWTableKind::Async);
  }
}
