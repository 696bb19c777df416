// A context: what one call of the program needs, kept for the next. Each target
// adds its own memory and means of running kernels.

#ifndef DLC_RUNTIME_CORE_CONTEXT_H
#define DLC_RUNTIME_CORE_CONTEXT_H

#include "Buffer.h"
#include "dlc/Runtime/API.h"
#include "dlc/Runtime/Manifest.h"
#include "dlc/Runtime/ProgramABI.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace dlc::runtime {

inline const manifest::Manifest &getManifest() {
  return *manifest::GetManifest(dlc_manifest);
}

/// The most inputs and outputs that a call can have.
struct PortCounts {
  PortCounts() {
    for (const manifest::Function *function : *getManifest().functions()) {
      inputs = std::max<size_t>(inputs, function->inputs()->size());
      outputs = std::max<size_t>(outputs, function->outputs()->size());
    }
  }
  size_t inputs = getManifest().parameters()->size();
  size_t outputs = 0;
};

/// The size that a call gives a named dimension, and the input that gave it.
struct Binding {
  int64_t size;
  const manifest::Tensor *input;
};

/// The random numbers of a context that has a seed. Its clones draw from the
/// same series, so that no two of them repeat each other.
struct RandomSeries {
  std::atomic<uint64_t> nextKey = 0;
};

/// The most sequences of one call.
inline constexpr size_t maxBatch = 64;
/// What `DlcStateLayout::rows` points to in a call on sequences.
using RowTable = std::array<int64_t, 2 * maxBatch>;

inline constexpr int64_t noRowOffset = 0;
inline constexpr DlcStateLayout plainLayout = {0, &noRowOffset, 0};

} // namespace dlc::runtime

struct DlcCall {
  /// Makes the call fail, unless it already has, and returns false. Any thread
  /// may call this.
  [[gnu::cold, gnu::format(printf, 3, 4)]] bool fail(dlc_status cause,
                                                     const char *format, ...);
  /// Forgets any earlier failure.
  void restart() {
    status.store(DLC_OK, std::memory_order_relaxed);
    message[0] = 0;
  }
  bool hasFailed() const {
    return status.load(std::memory_order_relaxed) != DLC_OK;
  }
  bool proceeds() const { return !shapesOnly && !hasFailed(); }

  /// Counts work, and now and then lets the application stop the call.
  void noteWork(int64_t cycles) {
    constexpr int64_t overhead = 256, interval = 1 << 24;
    if (hooks.should_stop &&
        (cyclesSinceAsked += std::min(cycles, interval) + overhead) > interval)
      askToStop();
  }

  /// Leaves `outputs[index].data` at the caller's buffer, or else at `owned`.
  template <typename Memory>
  bool reserveOutput(size_t index, Memory &owned) {
    void *&data = outputs[index].data;
    // The caller may pass back the struct as the last run left it.
    if (data && data != owned.data())
      return checkCapacity(index);
    if (askForOutput(index))
      return checkCapacity(index);
    if (!checkNoOverlap(index, owned.data(), owned.size()))
      return false;
    bool reserved = owned.reserve(outputs[index].bytes);
    data = owned.data();
    return reserved || failToReserveOutput(index);
  }

  void addToProfile(int64_t id, int64_t nanoseconds, int64_t flops,
                    int64_t bytes);

  /// The function that runs, and the one that `run` would call.
  int function = 0;
  int selected = 0;
  /// That function's, or while the model is being prepared, its parameters.
  const dlc::manifest::Tensors *inputTensors = nullptr;
  const dlc::manifest::Tensors *outputTensors = nullptr;
  const dlc_input *inputs = nullptr;
  dlc_output *outputs = nullptr;
  bool shapesOnly = false;
  /// Whether the caller's data is on the GPU, and if so, the caller's stream.
  bool isOnDevice = false;
  void *stream = nullptr;
  bool profiling = false;
  int64_t runs = 0;
  dlc_hooks hooks = {};
  /// In a call on sequences, the first of them.
  dlc_sequence *sequence = nullptr;
  DlcStateLayout layout = dlc::runtime::plainLayout;
  /// Null without a seed.
  dlc::runtime::Shared<dlc::runtime::RandomSeries> random;
  /// As `dlc_rt_variant`.
  int variant = 0;
  std::atomic<dlc_status> status = DLC_OK;

  dlc::runtime::Array<dlc::runtime::Binding> bindings;
  dlc::runtime::Array<int64_t> frame;
  dlc::runtime::Array<size_t> inputBytes;
  /// For the outputs to which the caller gives no buffer.
  dlc::runtime::Array<dlc::runtime::Buffer> ownedOutputs;
  dlc::runtime::Array<dlc_launch_time> launchTimes;
  /// For the calls that add arguments of their own to the caller's.
  dlc::runtime::Array<dlc_input> spareInputs;
  dlc::runtime::Array<dlc_output> spareOutputs;
  /// For the inputs that a decoder makes up, and for sampling.
  dlc::runtime::Buffer spareBytes;
  char message[1024] = {};

private:
  int64_t cyclesSinceAsked = 0;

  void askToStop();
  bool askForOutput(size_t output);
  bool checkCapacity(size_t output);
  bool checkNoOverlap(size_t output, const void *data, size_t bytes);
  bool failToReserveOutput(size_t output);
};

/// The application's name for it.
struct dlc_context : DlcCall {};

namespace dlc::runtime {

enum class Mode : uint8_t { Shapes, Host, Device };

dlc_status callFunction(DlcCall &call, int function, const dlc_input *inputs,
                        dlc_output *outputs, Mode mode = Mode::Host,
                        void *stream = nullptr);

/// If an output whose shape has just been set is a state of the call's
/// sequence, gives it its memory and returns true.
bool placeState(DlcCall &call, size_t output);

inline bool failForNoState(DlcCall &call) {
  return call.fail(DLC_INVALID_ARGUMENT,
                   "the model has no state: no output extends an input, as a "
                   "KV cache does, and --state named none");
}

/// Fills the state from a safetensors file, or the default one if null.
bool loadParameters(DlcCall &call, const char *path);

/// Gives each variable its first value.
bool initializeVariables(DlcCall &call);
/// These take a variable in the order of its own axes.
bool readVariable(DlcCall &call, size_t index, void *data);
bool writeVariable(DlcCall &call, size_t index, const void *data);

/// The type and shape of a tensor whose sizes are fixed, and its bytes.
dlc_input describeFixed(const manifest::Tensor &tensor);
size_t countBytes(const manifest::Tensor &tensor);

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

/// These wait for earlier calls. Null `data` writes zeros.
bool readState(DlcCall &call, size_t offset, void *data, size_t bytes);
bool writeState(DlcCall &call, size_t offset, const void *data, size_t bytes);

} // namespace target
} // namespace dlc::runtime

#endif // DLC_RUNTIME_CORE_CONTEXT_H
