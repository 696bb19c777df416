// The back end for NVIDIA GPUs.

#ifndef DLC_TARGET_CUDA_BACKEND_H
#define DLC_TARGET_CUDA_BACKEND_H

#include "dlc/Target/Common/Backend.h"

namespace dlc::cuda {

/// `gpu` is a name such as "sm_80", and `host` the system that drives it. Null
/// after reporting an error.
std::unique_ptr<Backend> createBackend(StringRef gpu, const llvm::Triple &host,
                                       Location loc);

} // namespace dlc::cuda

#endif // DLC_TARGET_CUDA_BACKEND_H
