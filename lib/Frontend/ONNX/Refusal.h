// How the importer gives up. ONNX's library reports faults by throwing, so the
// importer does too; `importONNX` catches both kinds and makes a diagnostic.

#ifndef DLC_LIB_FRONTEND_ONNX_REFUSAL_H
#define DLC_LIB_FRONTEND_ONNX_REFUSAL_H

#include "dlc/Support/LLVM.h"

#include <stdexcept>

namespace dlc::onnx_import {

[[noreturn]] inline void refuse(const Twine &message) {
  throw std::runtime_error(message.str());
}

/// Thrown after something else has made the diagnostic.
struct Reported : std::exception {};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_REFUSAL_H
