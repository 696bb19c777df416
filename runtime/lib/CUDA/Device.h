// A GPU with the model's code and weights on it, which contexts share.

#ifndef DLC_RUNTIME_CUDA_DEVICE_H
#define DLC_RUNTIME_CUDA_DEVICE_H

#include "Core/Context.h"
#include "dlc/Runtime/CudaDriver.h"

namespace dlc::cuda {

class Device : public Driver {
public:
  Device() : Driver() {}
  Device(const Device &) = delete;
  ~Device();

  /// Loads the driver, and checks the card.
  bool open(DlcCall &call, int ordinal);
  /// Compiles the code, and uploads the weights.
  bool load(DlcCall &call, Stream stream);

  /// Makes the call fail unless `result` is a success. `action` is as in
  /// "launch a kernel".
  bool check(DlcCall &call, int result, const char *action) const {
    return result == success || fail(call, result, action);
  }
  bool allocate(DlcCall &call, Address &address, size_t bytes,
                const char *purpose) const;

  /// Makes the device this thread's, and afterwards restores the caller's own.
  class Scope {
  public:
    explicit Scope(const Device &device)
        : device(device), result(device.cuCtxPushCurrent_v2(device.context)) {}
    Scope(const Scope &) = delete;
    ~Scope() {
      if (Context ours; result == success)
        device.cuCtxPopCurrent_v2(&ours);
    }

    const Device &device;
    const int result;
  };

  int number = 0;
  /// Null until the device is open.
  Context context = nullptr;
  Module module = nullptr;
  Address weights = 0;
  Address state = 0;

private:
  bool fail(DlcCall &call, int result, const char *action,
            const char *log = "") const;
  bool loadDriver(DlcCall &call);
  bool checkCapability(DlcCall &call) const;

  int handle = 0;
};

} // namespace dlc::cuda

#endif // DLC_RUNTIME_CUDA_DEVICE_H
