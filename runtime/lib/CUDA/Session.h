// A context on a GPU: its memory, its streams, and the course of one call.

#ifndef DLC_RUNTIME_CUDA_SESSION_H
#define DLC_RUNTIME_CUDA_SESSION_H

#include "Launcher.h"

namespace dlc::cuda {

/// Memory on the GPU that grows on demand, and that a `Session` manages.
struct Memory {
  Address address = 0;
  size_t capacity = 0;
};

/// Where kernels find an input or an output during a call.
struct Port {
  /// 0 for an output that is empty or a sequence's state.
  Address address = 0;
  /// Unless the caller's own memory will do.
  Memory staging;
};

class Session : public dlc_context {
public:
  Session() : launcher(*this) {}
  Session(const Session &) = delete;

  void open(int ordinal, const Session *original);
  void close();

  void run(void (*program)(DlcCall *));
  void placeOutput(size_t index);
  void launch(int64_t id, const DlcDeviceKernel &kernel, const uint64_t *words,
              int64_t blocks);
  /// The same, alone. Gives its time in nanoseconds.
  int64_t time(int64_t id, const DlcDeviceKernel &kernel, const uint64_t *words,
               int64_t blocks);
  /// Waits for all that has been launched.
  int64_t read(Address element);
  /// Between calls: to `target`, or else from `source`, or else from zeros.
  bool copyState(size_t offset, void *target, const void *source, size_t bytes);
  bool reserve(Memory &memory, int64_t bytes, const char *purpose,
               bool keepsContents = false);
  Stream getOwnStream() const { return ownStream; }

  runtime::Shared<Device> device;
  runtime::Array<Memory> arenas;
  runtime::Array<Port> inputPorts, outputPorts;
  Memory scratch;

private:
  bool check(int result, const char *action) {
    return device->check(*this, result, action);
  }
  void placeInput(size_t index);
  void placeRowTable();
  bool checkIsOnDevice(const void *data, const char *kind,
                       const manifest::Tensor &tensor);
  void deliverOutputs();
  bool wait();
  /// Also reports any check that has failed by then.
  bool waitFor(Stream queue);

  Launcher launcher;
  Stream ownStream = nullptr;
  /// The own stream, or the caller's.
  Stream current = nullptr;
  /// The end of the last call, if that was not waited for.
  Event finished = nullptr;
  bool isUnfinished = false;
  /// The end of a call's last kernel with checks.
  Event checked = nullptr;
  Event timers[2] = {};
  Memory fault;
  bool mayHaveFault = true;
  /// The GPU's copy of `layout.rows`, and what that holds.
  Memory rowTable;
  runtime::RowTable rows = {-1};
};

inline Session &getSession(DlcCall *call) {
  return *static_cast<Session *>(call);
}

} // namespace dlc::cuda

#endif // DLC_RUNTIME_CUDA_SESSION_H
