// A context: what one call of the program needs, kept for the next.

#ifndef DLC_RUNTIME_CONTEXT_H
#define DLC_RUNTIME_CONTEXT_H

#include "Buffer.h"
#include "ThreadPool.h"
#include "dlc/Runtime/API.h"
#include "dlc/Runtime/Manifest.h"
#include "dlc/Runtime/ProgramABI.h"

namespace dlc::runtime {

inline const manifest::Manifest &getManifest() {
  return *manifest::GetManifest(dlc_manifest);
}

/// The size that a call gives a named dimension, and the input that gave it.
struct Binding {
  int64_t size;
  const manifest::Tensor *input;
};

} // namespace dlc::runtime

struct DlcCall {
  explicit DlcCall(int threads) : pool(threads) {}

  /// Makes the call fail, unless it already has, and returns false. Any thread
  /// may call this.
  [[gnu::cold, gnu::format(printf, 3, 4)]] bool fail(dlc_status cause,
                                                     const char *format, ...);
  bool hasFailed() const {
    return status.load(std::memory_order_relaxed) != DLC_OK;
  }

  bool proceeds() const { return !shapesOnly && !hasFailed(); }

  dlc::runtime::ThreadPool pool;

  const dlc_input *inputs = nullptr;
  dlc_output *outputs = nullptr;
  bool shapesOnly = false;
  bool profiling = false;
  int64_t runs = 0;
  std::atomic<dlc_status> status = DLC_OK;

  dlc::runtime::Array<dlc::runtime::Buffer> arenas;
  dlc::runtime::Array<dlc::runtime::Binding> bindings;
  dlc::runtime::Array<size_t> inputBytes;
  /// For the outputs to which the caller gives no buffer.
  dlc::runtime::Array<dlc::runtime::Buffer> ownedOutputs;
  dlc::runtime::Array<dlc_launch_time> launchTimes;
  char message[1024] = {};
};

/// The application's name for it.
struct dlc_context : DlcCall {
  using DlcCall::DlcCall;
};

#endif // DLC_RUNTIME_CONTEXT_H
