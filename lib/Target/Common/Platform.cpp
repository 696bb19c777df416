// The systems that dlc writes libraries for.

#include "dlc/Target/Common/Platform.h"
#include "mlir/IR/Diagnostics.h"

using namespace dlc;
using llvm::Triple;

namespace {
struct Description {
  StringRef name, summary;
  /// The default, and what to tell a user who gives another kind.
  StringRef processor, processors;
  SmallVector<Triple::ArchType, 2> architectures;
  /// Empty to keep the processor's.
  StringRef triple;
};
} // namespace

static const Description &describe(Platform platform) {
  constexpr StringRef arm = "aarch64, or LLVM's name of a 64-bit Arm core";
  static const Description descriptions[] = {
      {"linux",
       "Linux with glibc (default)",
       "native",
       "an x86-64 or 64-bit Arm processor",
       {Triple::x86_64, Triple::aarch64}},
      {"windows",
       "Windows on x86-64",
       "native",
       "an x86-64 processor",
       {Triple::x86_64},
       "x86_64-pc-windows-gnu"},
      {"wasm",
       "WebAssembly, for browsers and Node",
       "simd128",
       "simd128 or relaxed-simd",
       {Triple::wasm32}},
      {"macos",
       "macOS 12 on Apple silicon",
       "apple-m1",
       arm,
       {Triple::aarch64},
       "arm64-apple-macos12"},
      {"ios", "iOS 15", "aarch64", arm, {Triple::aarch64}, "arm64-apple-ios15"},
      {"android",
       "Android 7 on 64-bit Arm",
       "aarch64",
       arm,
       {Triple::aarch64},
       "aarch64-unknown-linux-android24"},
      {"none",
       "A Cortex-M or RISC-V board with no system",
       "cortex-m4",
       "a core such as cortex-m4, or a RISC-V name such as rv32imac",
       {Triple::thumb, Triple::riscv32}}};
  return descriptions[llvm::to_underlying(platform)];
}

llvm::cl::ValuesClass dlc::getPlatformValues() {
  auto get = [](Platform platform) {
    return llvm::cl::OptionEnumValue{getName(platform),
                                     llvm::to_underlying(platform),
                                     describe(platform).summary};
  };
  using enum Platform;
  return {get(Linux), get(Windows), get(Wasm), get(MacOS),
          get(IOS),   get(Android), get(None)};
}

StringRef dlc::getName(Platform platform) { return describe(platform).name; }

StringRef dlc::getDefaultProcessor(Platform platform) {
  return describe(platform).processor;
}

FailureOr<Triple> dlc::getTriple(Platform platform, const Triple &processor,
                                 StringRef processorName, Location loc) {
  const Description &known = describe(platform);
  if (!llvm::is_contained(known.architectures, processor.getArch()))
    return mlir::emitError(loc, "--platform ")
           << known.name << " does not run on '" << processorName
           << "'; --cpu must be " << known.processors;
  return known.triple.empty() ? processor : Triple(known.triple);
}

Platform dlc::getPlatform(const Triple &triple) {
  using enum Platform;
  return triple.isOSWindows() ? Windows
         : triple.isWasm()    ? Wasm
         : triple.isMacOSX()  ? MacOS
         : triple.isiOS()     ? IOS
         : triple.isAndroid() ? Android
         : triple.isOSLinux() ? Linux
                              : None;
}
