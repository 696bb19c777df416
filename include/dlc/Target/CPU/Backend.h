// The back end for processors.

#ifndef DLC_TARGET_CPU_BACKEND_H
#define DLC_TARGET_CPU_BACKEND_H

#include "dlc/Target/Common/Backend.h"

namespace dlc::cpu {

/// `names` are those of processors, between commas. With `sharesAllKernels`
/// even the smallest kernel runs on all threads. Null after reporting an error.
std::unique_ptr<Backend> createBackend(StringRef names, bool sharesAllKernels,
                                       Location loc);

} // namespace dlc::cpu

#endif // DLC_TARGET_CPU_BACKEND_H
