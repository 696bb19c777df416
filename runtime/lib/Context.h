// A context: what one call of the program needs, kept for the next. Each target
// adds its own memory and means of running kernels.

#ifndef DLC_RUNTIME_CONTEXT_H
#define DLC_RUNTIME_CONTEXT_H

#include "Buffer.h"
#include "dlc/Runtime/API.h"
#include "dlc/Runtime/Manifest.h"
#include "dlc/Runtime/ProgramABI.h"

#include <atomic>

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
  /// Makes the call fail, unless it already has, and returns false. Any thread
  /// may call this.
  [[gnu::cold, gnu::format(printf, 3, 4)]] bool fail(dlc_status cause,
                                                     const char *format, ...);
  bool hasFailed() const {
    return status.load(std::memory_order_relaxed) != DLC_OK;
  }
  bool proceeds() const { return !shapesOnly && !hasFailed(); }

  /// Leaves `outputs[index].data` at the caller's buffer, or else at `owned`.
  template <typename Memory>
  bool reserveOutput(size_t index, Memory &owned) {
    void *&data = outputs[index].data;
    // The caller may pass back the struct as the last run left it.
    if (data && data != owned.data())
      return checkCapacity(index);
    if (!checkNoOverlap(index, owned.data(), owned.size()))
      return false;
    bool reserved = owned.reserve(outputs[index].bytes);
    data = owned.data();
    return reserved || failToReserveOutput(index);
  }

  void addToProfile(int64_t id, int64_t nanoseconds, int64_t flops,
                    int64_t bytes);

  /// The model's inputs, or while it is being prepared, its parameters.
  const dlc::manifest::Tensors *inputTensors =
      dlc::runtime::getManifest().inputs();
  const dlc_input *inputs = nullptr;
  dlc_output *outputs = nullptr;
  bool shapesOnly = false;
  /// Whether the caller's data is on the GPU, and if so, the caller's stream.
  bool isOnDevice = false;
  void *stream = nullptr;
  bool profiling = false;
  int64_t runs = 0;
  std::atomic<dlc_status> status = DLC_OK;

  dlc::runtime::Array<dlc::runtime::Binding> bindings;
  dlc::runtime::Array<size_t> inputBytes;
  /// For the outputs to which the caller gives no buffer.
  dlc::runtime::Array<dlc::runtime::Buffer> ownedOutputs;
  dlc::runtime::Array<dlc_launch_time> launchTimes;
  char message[1024] = {};

private:
  bool checkCapacity(size_t output);
  bool checkNoOverlap(size_t output, const void *data, size_t bytes);
  bool failToReserveOutput(size_t output);
};

/// The application's name for it.
struct dlc_context : DlcCall {};

namespace dlc::runtime {

/// Fills the state from a safetensors file, or the default one if null.
bool loadParameters(DlcCall &call, const char *path);

/// Each target defines these, and those functions of ProgramABI.h that touch
/// data or kernels. A library has one target.
namespace target {

/// A context that shares the weights and options of `original`, if there is
/// one. Null for want of memory; any other fault makes the context fail.
dlc_context *createContext(const dlc_options &options,
                           const dlc_context *original);
void destroyContext(dlc_context *context);

void run(DlcCall &call, void (*program)(DlcCall *));

/// Finds memory for an output whose size has just been set.
void reserveOutput(DlcCall &call, size_t index);

} // namespace target
} // namespace dlc::runtime

#endif // DLC_RUNTIME_CONTEXT_H
