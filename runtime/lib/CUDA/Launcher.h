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

  [[nodiscard]] bool open(const Device &device);
  void close();

  /// `id` is as for `dlc_rt_launch`. The result has room for the parameters.
  uint64_t *add(int64_t id, const DlcDeviceKernel &kernel, int64_t blocks);

  /// Queues what has been added.
  bool flush(Stream stream) { return flush(stream, pending); }
  /// The same, up to the last kernel that checks anything.
  bool flushChecks(Stream stream) { return flush(stream, checking); }
  bool hasChecks() const { return checking.count > 0; }
  void discard() { pending = checking = {}; }

  /// Beyond this a longer graph saves nothing, and the GPU should get going.
  bool isFull() const { return pending.count >= 1024; }

private:
  struct Launch;

  /// The first launches of a list.
  struct Prefix {
    size_t bytes = 0;
    size_t count = 0;
  };

  struct Remembered {
    runtime::Buffer launches;
    size_t bytes = 0;
    GraphExec graph = nullptr;
    uint64_t lastUse = 0;
  };

  bool flush(Stream stream, Prefix part);
  Function findFunction(int64_t id, const DlcDeviceKernel &kernel);
  Remembered *recall(size_t bytes);
  template <typename Visit>
  bool forEachLaunch(size_t bytes, Visit visit);
  bool launchEach(size_t bytes, Stream stream);
  bool buildGraph(size_t bytes, GraphExec &result);

  DlcCall &call;
  const Device *device = nullptr;
  runtime::Array<Function> functions;
  runtime::Buffer launches;
  Prefix pending, checking;
  Remembered remembered[32];
  uint64_t uses = 0;
};

} // namespace dlc::cuda

#endif // DLC_RUNTIME_CUDA_LAUNCHER_H
