// Launches kernels, as one CUDA graph where it has seen them before.

#include "Launcher.h"

#include <limits.h>
#include <string.h>

using namespace dlc;
using namespace dlc::cuda;
using runtime::getManifest;

static size_t countParameterBytes(const DlcDeviceKernel &kernel) {
  return (kernel.words + 1) * sizeof(uint64_t);
}

bool Launcher::open(const Device &opened, Stream own) {
  device = &opened;
  ownStream = own;
  return functions.allocate(getManifest().launches()->size());
}

void Launcher::close() {
  for (Remembered &list : remembered)
    if (list.graph)
      device->cuGraphExecDestroy(list.graph);
}

Function Launcher::findFunction(int64_t id, const DlcDeviceKernel &kernel) {
  if (functions[id])
    return functions[id];
  const char *name = getManifest().launches()->Get(id)->kernel()->c_str();
  Function function;
  if (!device->check(
          call, device->cuModuleGetFunction(&function, device->module, name),
          "find a kernel") ||
      !device->check(
          call,
          device->cuFuncSetAttribute(function, maxDynamicSharedBytes,
                                     static_cast<int>(kernel.sharedBytes)),
          "give a kernel its shared memory"))
    return nullptr;
  return functions[id] = function;
}

uint64_t *Launcher::add(int64_t id, const DlcDeviceKernel &kernel,
                        int64_t blocks) {
  size_t bytes = pending.bytes + sizeof(Launch) + countParameterBytes(kernel);
  if (blocks > INT_MAX)
    call.fail(DLC_OUT_OF_RESOURCES, "a kernel is too large for a GPU");
  if (!pending.launches.reserve(bytes, /*keepsContents=*/true))
    call.fail(DLC_OUT_OF_RESOURCES, "out of memory for a list of launches");
  Function function = findFunction(id, kernel);
  if (call.hasFailed())
    return nullptr;
  auto *launch = new (pending.launches.data() + pending.bytes)
      Launch{function, &kernel, blocks};
  pending.bytes = bytes;
  ++pending.count;
  return reinterpret_cast<uint64_t *>(launch + 1);
}

bool Launcher::flush(Stream stream) {
  Remembered *known = pending.count > 1 ? recall() : nullptr;
  bool isQueued =
      known
          ? (known->graph || capture(known->graph)) &&
                device->check(call, device->cuGraphLaunch(known->graph, stream),
                              "launch a graph")
          : launchEach(stream);
  discard();
  return isQueued;
}

/// Null for a new list, which then replaces the one that was used longest ago.
Launcher::Remembered *Launcher::recall() {
  Remembered *oldest = remembered;
  for (Remembered &list : remembered) {
    if (list.bytes == pending.bytes &&
        memcmp(list.launches.data(), pending.launches.data(), list.bytes) ==
            0) {
      list.lastUse = ++uses;
      return &list;
    }
    if (list.lastUse < oldest->lastUse)
      oldest = &list;
  }
  if (oldest->graph)
    device->cuGraphExecDestroy(oldest->graph);
  oldest->graph = nullptr;
  oldest->lastUse = ++uses;
  oldest->bytes = oldest->launches.reserve(pending.bytes) ? pending.bytes : 0;
  if (oldest->bytes)
    memcpy(oldest->launches.data(), pending.launches.data(), oldest->bytes);
  return nullptr;
}

bool Launcher::launchEach(Stream stream) {
  for (size_t offset = 0; offset < pending.bytes;) {
    auto *launch = reinterpret_cast<Launch *>(pending.launches.data() + offset);
    const DlcDeviceKernel &kernel = *launch->kernel;
    size_t bytes = countParameterBytes(kernel);
    void *parameters[] = {reinterpret_cast<void *>(argumentBuffer), launch + 1,
                          reinterpret_cast<void *>(argumentBufferSize), &bytes,
                          reinterpret_cast<void *>(argumentsEnd)};
    if (!device->check(call,
                       device->cuLaunchKernel(launch->function, launch->blocks,
                                              1, 1, kernel.threads, 1, 1,
                                              kernel.sharedBytes, stream,
                                              nullptr, parameters),
                       "launch a kernel"))
      return false;
    offset += sizeof(Launch) + bytes;
  }
  return true;
}

bool Launcher::capture(GraphExec &result) {
  const char *action = "record a graph";
  if (!device->check(
          call, device->cuStreamBeginCapture_v2(ownStream, captureThisThread),
          action))
    return false;
  bool isWhole = launchEach(ownStream);
  Graph graph = nullptr;
  isWhole &= device->check(call, device->cuStreamEndCapture(ownStream, &graph),
                           action);
  isWhole =
      isWhole &&
      device->check(
          call, device->cuGraphInstantiateWithFlags(&result, graph, 0), action);
  if (graph)
    device->cuGraphDestroy(graph);
  return isWhole;
}
