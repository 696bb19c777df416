// What scheduling and code generation need to know of a processor.

#include "dlc/Target/CPU/Processor.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace dlc;
using namespace dlc::cpu;

/// The features that make kernels faster. Code uses no others, so that a
/// library also runs on processors that differ only in those.
static constexpr llvm::StringLiteral usefulFeatures[] = {
    "sse3", "ssse3", "sse4.1", "sse4.2",  "avx",      "avx2",     "fma",
    "f16c", "bmi",   "bmi2",   "avx512f", "avx512bw", "avx512dq", "avx512vl"};

FailureOr<Processor> Processor::lookup(StringRef name, Location loc) {
  Processor processor{.request = name.str()};
  llvm::StringMap<bool> available;
  if (name == "native") {
    // A virtual machine may hide features that the processor's name implies.
    processor.name = llvm::sys::getHostCPUName();
    available = llvm::sys::getHostCPUFeatures();
  } else if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true)) {
    processor.name = name;
    SmallVector<StringRef> listed;
    llvm::X86::getFeaturesForCPU(name, listed);
    for (StringRef feature : listed) {
      available[feature] = true;
      llvm::X86::updateImpliedFeatures(feature, true, available);
    }
  } else if (name == "aarch64" || llvm::AArch64::parseCpu(name)) {
    // NEON, which they all have.
    return Processor{name.str(), /*isArm=*/true, {},        16,
                     32,         1 << 19,        name.str()};
  } else {
    return mlir::emitError(loc, "unknown processor '")
           << name
           << "': use native, x86-64-v3, x86-64-v4, aarch64 or LLVM's name for "
              "one";
  }

  for (StringRef feature : usefulFeatures)
    if (available.lookup(feature))
      processor.features.emplace_back(feature);
  // Every core with AVX-512 has at least this much cache; the others may have
  // half of it.
  bool isWide = processor.has("avx512f");
  processor.vectorBytes = isWide ? 64 : processor.has("avx") ? 32 : 16;
  processor.vectorRegisters = isWide ? 32 : 16;
  processor.cacheBytes = isWide ? 1 << 20 : 1 << 19;
  return processor;
}

FailureOr<std::vector<Processor>> Processor::lookupAll(StringRef names,
                                                       Location loc) {
  std::vector<Processor> all;
  for (StringRef name : llvm::split(names, ',')) {
    FailureOr<Processor> processor = lookup(name.trim(), loc);
    if (failed(processor))
      return failure();
    if (!all.empty() && processor->isArm != all.front().isArm)
      return mlir::emitError(
          loc, "one library cannot be for both x86-64 and AArch64");
    // A processor could not be told from one with the same features.
    if (llvm::any_of(all, [&](const Processor &other) {
          return other.features == processor->features;
        }))
      continue;
    auto place = llvm::find_if(all, [&](const Processor &other) {
      return std::pair(other.vectorBytes, other.features.size()) <
             std::pair(processor->vectorBytes, processor->features.size());
    });
    all.insert(place, *processor);
  }
  return all;
}

static StringRef getBaseline(const Processor &processor) {
  return processor.isArm ? "generic" : "x86-64";
}

std::unique_ptr<llvm::TargetMachine> Processor::createTargetMachine() const {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  llvm::Triple triple(isArm ? "aarch64-unknown-linux-gnu"
                            : "x86_64-unknown-linux-gnu");
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, getBaseline(*this), "", {},
                                llvm::Reloc::PIC_));
}

void Processor::specialize(llvm::Module &module) const {
  std::string enabled = llvm::join(
      llvm::map_range(features, [](const auto &name) { return "+" + name; }),
      ",");
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", getBaseline(*this));
    function.addFnAttr("target-features", isArm ? "+neon" : enabled);
    function.addFnAttr("tune-cpu", StringRef(name).starts_with("x86-64") ||
                                           name == "aarch64"
                                       ? "generic"
                                       : name);
    function.addFnAttr(llvm::Attribute::NoUnwind);
    // So that debuggers and profilers can see past a kernel.
    function.setUWTableKind(llvm::UWTableKind::Async);
  }
}
