// The systems that dlc writes libraries for.

#ifndef DLC_TARGET_COMMON_PLATFORM_H
#define DLC_TARGET_COMMON_PLATFORM_H

#include "dlc/Support/LLVM.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/TargetParser/Triple.h"

namespace dlc {

enum class Platform : uint8_t {
  Linux,
  Windows,
  Wasm,
  MacOS,
  IOS,
  Android,
  None
};

llvm::cl::ValuesClass getPlatformValues();
StringRef getName(Platform platform);
StringRef getDefaultProcessor(Platform platform);

/// A processor's triple as it is on a platform. Reports a pair that dlc lacks.
FailureOr<llvm::Triple> getTriple(Platform platform,
                                  const llvm::Triple &processor,
                                  StringRef processorName, Location loc);
Platform getPlatform(const llvm::Triple &triple);

} // namespace dlc

#endif // DLC_TARGET_COMMON_PLATFORM_H
