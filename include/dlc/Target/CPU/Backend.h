// The back end for processors.

#ifndef DLC_TARGET_CPU_BACKEND_H
#define DLC_TARGET_CPU_BACKEND_H

#include "dlc/Target/Common/Backend.h"
#include "dlc/Target/Common/Platform.h"

namespace dlc::cpu {

struct BackendOptions {
  /// Processors, between commas.
  StringRef names;
  Platform platform = Platform::Linux;
  /// Does without what makes the weights larger.
  bool isSmall = false;
  /// Even the smallest kernel runs on all threads.
  bool sharesAllKernels = false;
};

/// Null after reporting an error.
std::unique_ptr<Backend> createBackend(const BackendOptions &options,
                                       Location loc);

} // namespace dlc::cpu

#endif // DLC_TARGET_CPU_BACKEND_H
