// Launches kernels, as one CUDA graph where it has seen them before.
//
// Launches are noted until someone needs their results. If the very same list,
// arguments and all, has come up before, it is replayed as a graph. Nothing has
// to know why it is the same, so this serves repeated shapes, loops, and each
// segment of a model whose sizes depend on data.

#ifndef DLC_RUNTIME_CUDA_LAUNCHER_H
#define DLC_RUNTIME_CUDA_LAUNCHER_H

#include "Device.h"

namespace dlc::cuda {

class Launcher {
public:
  explicit Launcher(DlcCall &call) : call(call) {}

  /// `own` is a stream that nothing else uses meanwhile.
  [[nodiscard]] bool open(const Device &device, Stream own);
  void close();

  /// `id` is as for `dlc_rt_launch`. The result has room for the parameters.
  uint64_t *add(int64_t id, const DlcDeviceKernel &kernel, int64_t blocks);

  /// Queues what has been added.
  bool flush(Stream stream);
  void discard() { pending.bytes = pending.count = 0; }

  /// Beyond this a longer graph saves nothing, and the GPU should get going.
  bool isFull() const { return pending.count >= 1024; }

private:
  /// A launch's parameters follow it.
  struct Launch {
    Function function;
    const DlcDeviceKernel *kernel;
    int64_t blocks;
  };

  struct List {
    runtime::Buffer launches;
    size_t bytes = 0;
    size_t count = 0;
  };

  struct Remembered : List {
    GraphExec graph = nullptr;
    uint64_t lastUse = 0;
  };

  Function findFunction(int64_t id, const DlcDeviceKernel &kernel);
  Remembered *recall();
  bool launchEach(Stream stream);
  bool capture(GraphExec &result);

  DlcCall &call;
  const Device *device = nullptr;
  Stream ownStream = nullptr;
  runtime::Array<Function> functions;
  List pending;
  Remembered remembered[32];
  uint64_t uses = 0;
};

} // namespace dlc::cuda

#endif // DLC_RUNTIME_CUDA_LAUNCHER_H
