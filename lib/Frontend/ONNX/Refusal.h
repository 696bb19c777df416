// How the importer gives up. ONNX's library reports faults by throwing, so the
// importer does too; `importONNX` catches both kinds and makes a diagnostic.

#ifndef DLC_LIB_FRONTEND_ONNX_REFUSAL_H
#define DLC_LIB_FRONTEND_ONNX_REFUSAL_H

#include "dlc/Support/LLVM.h"

#include <stdexcept>

namespace dlc::onnx_import {

/// A node does not suit its inputs. In a branch, that matters only to the calls
/// that take it.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] inline void refuse(const Twine &message) {
  throw Refusal(message.str());
}

/// For a fault that no call avoids, such as a damaged file.
[[noreturn]] inline void refuseModel(const Twine &message) {
  throw std::runtime_error(message.str());
}

/// Thrown after something else has made the diagnostic.
struct Reported : std::exception {};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_REFUSAL_H
