// Launches kernels, as one CUDA graph where it has seen them before.

#include "Launcher.h"

#include <limits.h>
#include <string.h>

using namespace dlc;
using namespace dlc::cuda;
using runtime::getManifest;

/// Its parameters follow it.
struct Launcher::Launch {
  Function function;
  const DlcDeviceKernel *kernel;
  int64_t blocks;
};

static size_t countParameterBytes(const DlcDeviceKernel &kernel) {
  return (kernel.words + 1) * sizeof(uint64_t);
}

bool Launcher::open(const Device &opened) {
  device = &opened;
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
  if (!launches.reserve(bytes, /*keepsContents=*/true))
    call.fail(DLC_OUT_OF_RESOURCES, "out of memory for a list of launches");
  Function function = findFunction(id, kernel);
  if (call.hasFailed())
    return nullptr;
  auto *launch =
      new (launches.data() + pending.bytes) Launch{function, &kernel, blocks};
  pending.bytes = bytes;
  ++pending.count;
  if (kernel.hasChecks)
    checking = pending;
  return reinterpret_cast<uint64_t *>(launch + 1);
}

bool Launcher::flush(Stream stream, Prefix part) {
  Remembered *known = part.count > 1 ? recall(part.bytes) : nullptr;
  bool isQueued =
      known
          ? (known->graph || buildGraph(part.bytes, known->graph)) &&
                device->check(call, device->cuGraphLaunch(known->graph, stream),
                              "launch a graph")
          : launchEach(part.bytes, stream);
  pending = {pending.bytes - part.bytes, pending.count - part.count};
  checking = {};
  if (pending.bytes)
    memmove(launches.data(), launches.data() + part.bytes, pending.bytes);
  return isQueued;
}

/// Null for a new list, which then replaces the one that was used longest ago.
Launcher::Remembered *Launcher::recall(size_t bytes) {
  Remembered *oldest = remembered;
  for (Remembered &list : remembered) {
    if (list.bytes == bytes &&
        memcmp(list.launches.data(), launches.data(), list.bytes) == 0) {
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
  oldest->bytes = oldest->launches.reserve(bytes) ? bytes : 0;
  if (oldest->bytes)
    memcpy(oldest->launches.data(), launches.data(), oldest->bytes);
  return nullptr;
}

template <typename Visit>
bool Launcher::forEachLaunch(size_t end, Visit visit) {
  for (size_t offset = 0; offset < end;) {
    auto *launch = reinterpret_cast<Launch *>(launches.data() + offset);
    const DlcDeviceKernel &kernel = *launch->kernel;
    size_t bytes = countParameterBytes(kernel);
    void *extra[] = {reinterpret_cast<void *>(argumentBuffer), launch + 1,
                     reinterpret_cast<void *>(argumentBufferSize), &bytes,
                     reinterpret_cast<void *>(argumentsEnd)};
    if (!visit(KernelNode{launch->function,
                          {static_cast<unsigned>(launch->blocks), 1, 1},
                          {static_cast<unsigned>(kernel.threads), 1, 1},
                          static_cast<unsigned>(kernel.sharedBytes),
                          nullptr,
                          extra}))
      return false;
    offset += sizeof(Launch) + bytes;
  }
  return true;
}

bool Launcher::launchEach(size_t bytes, Stream stream) {
  return forEachLaunch(bytes, [&](const KernelNode &each) {
    return device->check(call,
                         device->cuLaunchKernel(each.function, each.grid[0], 1,
                                                1, each.block[0], 1, 1,
                                                each.sharedBytes, stream,
                                                nullptr, each.extra),
                         "launch a kernel");
  });
}

/// Node by node, since a wait for the whole GPU in any other thread would break
/// the capture of a stream.
bool Launcher::buildGraph(size_t bytes, GraphExec &result) {
  auto check = [&](int status) {
    return device->check(call, status, "build a graph");
  };
  Graph graph = nullptr;
  if (!check(device->cuGraphCreate(&graph, 0)))
    return false;
  // From sm_90 on, each kernel waits for the last by itself, and may start
  // early.
  bool overlaps =
      getManifest().gpu() >= 90 && device->cuGraphAddDependencies_v2;
  Edge early = {programmaticPort, 0, programmaticEdge, {}};
  Node node = nullptr;
  auto add = [&](const KernelNode &kernel) {
    Node last = node;
    return check(device->cuGraphAddKernelNode(&node, graph, &last,
                                              last && !overlaps, &kernel)) &&
           (!last || !overlaps ||
            check(device->cuGraphAddDependencies_v2(graph, &last, &node, &early,
                                                    1)));
  };
  bool isWhole = forEachLaunch(bytes, add) &&
                 check(device->cuGraphInstantiateWithFlags(&result, graph, 0));
  device->cuGraphDestroy(graph);
  return isWhole;
}
