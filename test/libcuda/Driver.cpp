// A stand-in for NVIDIA's driver, which interprets the PTX that it is given.
//
// It is as strict as the documentation allows. Work on a stream is done only
// when someone waits for it, and a call that a real driver might let pass, such
// as freeing memory that is still in use, is an error here.
//
//   DLC_STANDIN_GPUS     the cards' compute capabilities; "90" by default
//   DLC_STANDIN_MEMORY   the bytes that all of them have together

#include "Machine.h"
#include "dlc/Runtime/CudaDriver.h"

#include <cstring>
#include <mutex>
#include <set>
#include <sstream>

using namespace standin;
namespace cuda = dlc::cuda;
using cuda::Address;
using Work = std::function<void()>;

struct CUctx_st {
  int device = 0;
  int holders = 0;
  /// Once a kernel has faulted, so does every later call.
  std::string fault;
};

struct CUgraphNode_st {
  Launch launch;
  const CUgraphNode_st *last = nullptr;
};
struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  void runUntil(uint64_t end) {
    while (done < end) {
      Work next = std::move(queue.front());
      queue.pop_front();
      ++done;
      next();
    }
  }
  uint64_t getEnd() const { return done + queue.size(); }

  std::deque<Work> queue;
  uint64_t done = 0;
};

struct CUevent_st {
  CUstream_st *stream = nullptr;
  uint64_t position = 0;
};

struct CUmod_st : Program {
  using Program::Program;
};

namespace {
enum Code : int {
  invalidValue = 1,
  invalidContext = 201,
  invalidPtx = 218,
  notFound = 500,
  notReady = 600,
  launchFailed = 719,
};

struct Refusal {
  int code;
  std::string cause;
};

struct State {
  std::mutex mutex;
  GlobalMemory memory;
  std::set<Address> pinned;
  std::map<int, CUctx_st> contexts;
  /// Never freed, since events may outlive them. The first is the default one.
  std::deque<CUstream_st> streams{1};
  std::map<std::string, long, std::less<>> calls;
  bool (*refuses)() = nullptr;
};
} // namespace

static State &state = *new State;
static thread_local std::vector<CUctx_st *> currentContexts;
static thread_local std::string lastCause;

static void require(bool holds, const char *cause, int code = invalidValue) {
  if (!holds)
    throw Refusal{code, cause};
}

static std::vector<int> getCapabilities() {
  const char *given = std::getenv("DLC_STANDIN_GPUS");
  std::istringstream list(given ? given : "90");
  std::vector<int> capabilities;
  for (int capability; list >> capability;)
    capabilities.push_back(capability);
  return capabilities;
}

/// Runs one call of the API.
static int serve(const char *name, const Work &call) {
  std::lock_guard lock(state.mutex);
  ++state.calls[name];
  try {
    call();
    return cuda::success;
  } catch (const Refusal &refusal) {
    lastCause = refusal.cause;
    return refusal.code;
  } catch (const Fault &fault) {
    lastCause = fault.what();
    if (!currentContexts.empty())
      currentContexts.back()->fault = lastCause;
    return launchFailed;
  }
}

/// The same for a call that needs a current context.
static int serveInContext(const char *name, const Work &call) {
  return serve(name, [&] {
    require(!currentContexts.empty() && currentContexts.back()->holders > 0,
            "there is no current context", invalidContext);
    if (const std::string &fault = currentContexts.back()->fault;
        !fault.empty())
      throw Fault(fault);
    call();
  });
}

/// The same for a call that takes memory, which a test may refuse.
static int serveWithMemory(const char *name, const Work &call) {
  return serveInContext(name, [&] {
    require(!state.refuses || !state.refuses(), "out of memory",
            cuda::outOfMemory);
    call();
  });
}

static CUstream_st &getStream(cuda::Stream stream) {
  // 1 and 2 are the default streams.
  return reinterpret_cast<uintptr_t>(stream) > 2 ? *stream
                                                 : state.streams.front();
}

static int enqueue(const char *name, cuda::Stream handle, const Work &work) {
  return serveInContext(name, [&] { getStream(handle).queue.push_back(work); });
}

static char *reach(Address address, size_t size) {
  return state.memory.get(address).get(GlobalMemory::getOffset(address), size);
}

static std::vector<char> readParameters(const Kernel &kernel, void **each,
                                        void **packed) {
  std::vector<char> bytes(kernel.parameterBytes);
  for (size_t i = 0; each && i < kernel.parameters.size(); ++i) {
    size_t end = i + 1 < kernel.parameters.size() ? kernel.parameters[i + 1]
                                                  : bytes.size();
    std::memcpy(&bytes[kernel.parameters[i]], each[i],
                end - kernel.parameters[i]);
  }
  if (each)
    return bytes;
  auto is = [&](int i, int key) {
    return packed[i] == reinterpret_cast<void *>(key);
  };
  require(packed && is(0, cuda::argumentBuffer) &&
              is(2, cuda::argumentBufferSize) && is(4, cuda::argumentsEnd) &&
              *static_cast<size_t *>(packed[3]) == bytes.size(),
          "the arguments are not those that the kernel takes");
  std::memcpy(bytes.data(), packed[1], bytes.size());
  return bytes;
}

static void checkLimits(const Launch &launch) {
  auto [x, y, z] = launch.grid;
  uint64_t threads =
      uint64_t{launch.block[0]} * launch.block[1] * launch.block[2];
  const Kernel &kernel = *launch.kernel;
  require(x > 0 && y > 0 && z > 0 && x < 1U << 31 && y < 1 << 16 && z < 1 << 16,
          "the grid is empty or too large");
  require(threads > 0 && threads <= kernel.maxThreads &&
              (!kernel.requiredThreads || threads == kernel.requiredThreads),
          "the kernel cannot have a block of this size");
  require(launch.dynamicSharedBytes <= kernel.maxDynamicSharedBytes,
          "the kernel may not have so much shared memory");
  require(kernel.parameterBytes <= 4096, "the kernel has too many parameters");
}

static Launch makeLaunch(const cuda::KernelNode &node) {
  Launch launch{reinterpret_cast<Kernel *>(node.function),
                std::to_array(node.grid), std::to_array(node.block),
                node.sharedBytes};
  checkLimits(launch);
  launch.parameters =
      readParameters(*launch.kernel, node.parameters, node.extra);
  return launch;
}

extern "C" {
#define DLC_DECLARE(name, ...) int name(__VA_ARGS__);
using namespace cuda;
DLC_CUDA_FUNCTIONS(DLC_DECLARE)
DLC_CUDA_OPTIONAL_FUNCTIONS(DLC_DECLARE)
#undef DLC_DECLARE

/// For tests: how often a function has been called, and what is allocated.
long dlc_standin_count_calls(const char *name) { return state.calls[name]; }
size_t dlc_standin_count_bytes() { return state.memory.bytesInUse; }
/// `refuses` is asked before each call that takes memory.
void dlc_standin_ration(bool (*refuses)()) { state.refuses = refuses; }

int cuGetErrorString(int, const char **cause) {
  *cause = lastCause.c_str();
  return success;
}

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

int cuInit(unsigned) {
  return serve(__func__,
               [] { require(!getCapabilities().empty(), "no GPU", noDevice); });
}

int cuDeviceGetCount(int *count) {
  return serve(__func__,
               [&] { *count = static_cast<int>(getCapabilities().size()); });
}

int cuDeviceGet(int *device, int number) {
  return serve(__func__, [&] {
    require(number >= 0 && number < std::ssize(getCapabilities()),
            "no such GPU");
    *device = number;
  });
}

int cuDeviceGetName(char *name, int size, int) {
  return serve(__func__, [&] { std::snprintf(name, size, "PTX interpreter"); });
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  return serve(__func__, [&] {
    require(attribute == capabilityMajor || attribute == capabilityMinor,
            "unknown attribute");
    int capability = getCapabilities().at(device);
    *value = attribute == capabilityMajor ? capability / 10 : capability % 10;
  });
}

int cuDevicePrimaryCtxRetain(Context *context, int device) {
  return serve(__func__, [&] {
    *context = &state.contexts[device];
    (*context)->device = device;
    ++(*context)->holders;
  });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return serve(__func__, [&] {
    CUctx_st &context = state.contexts[device];
    require(context.holders > 0, "the context is not held", invalidContext);
    if (--context.holders == 0)
      context.fault.clear();
  });
}

int cuCtxPushCurrent_v2(Context context) {
  return serve(__func__, [&] { currentContexts.push_back(context); });
}

int cuCtxPopCurrent_v2(Context *context) {
  return serve(__func__, [&] {
    require(!currentContexts.empty(), "there is no current context",
            invalidContext);
    *context = currentContexts.back();
    currentContexts.pop_back();
  });
}

//===----------------------------------------------------------------------===//
// Code
//===----------------------------------------------------------------------===//

int cuModuleLoadDataEx(Module *module, const void *ptx, unsigned count,
                       int *options, void **values) {
  return serveWithMemory(__func__, [&] {
    int device = currentContexts.back()->device;
    try {
      auto loaded = std::make_unique<CUmod_st>(static_cast<const char *>(ptx),
                                               state.memory, device);
      if (loaded->capability > getCapabilities().at(device))
        throw Fault("the PTX is for a later GPU");
      *module = loaded.release();
    } catch (const Fault &fault) {
      std::map<int, void *> given;
      for (unsigned i = 0; i < count; ++i)
        given[options[i]] = values[i];
      std::snprintf(static_cast<char *>(given[jitErrorLog]),
                    reinterpret_cast<size_t>(given[jitErrorLogBytes]), "%s",
                    fault.what());
      throw Refusal{invalidPtx, "the PTX was refused"};
    }
  });
}

int cuModuleUnload(Module module) {
  return serveInContext(__func__, [&] {
    for (Address variable : module->variables)
      state.memory.release(variable);
    delete module;
  });
}

int cuModuleGetFunction(Function *function, Module module, const char *name) {
  return serveInContext(__func__, [&] {
    require(module->kernels.contains(name), "no such kernel", notFound);
    *function = reinterpret_cast<Function>(&module->kernels[name]);
  });
}

int cuFuncSetAttribute(Function function, int attribute, int value) {
  return serveInContext(__func__, [&] {
    auto *kernel = reinterpret_cast<Kernel *>(function);
    require(attribute == maxDynamicSharedBytes &&
                value <= (kernel->isForHopper ? 227 : 99) << 10,
            "some cards have less shared memory");
    kernel->maxDynamicSharedBytes = value;
  });
}

int cuLaunchKernel(Function function, unsigned gridX, unsigned gridY,
                   unsigned gridZ, unsigned blockX, unsigned blockY,
                   unsigned blockZ, unsigned sharedBytes, Stream stream,
                   void **each, void **packed) {
  Launch launch;
  int result = serveInContext("", [&] {
    launch = makeLaunch({function,
                         {gridX, gridY, gridZ},
                         {blockX, blockY, blockZ},
                         sharedBytes,
                         each,
                         packed});
  });
  return result ? result : enqueue(__func__, stream, [launch] {
    launch.run(state.memory);
  });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

int cuMemAlloc_v2(Address *address, size_t size) {
  return serveWithMemory(__func__, [&] {
    const char *given = std::getenv("DLC_STANDIN_MEMORY");
    size_t limit = given ? std::strtoull(given, nullptr, 10) : size_t{8} << 30;
    require(size > 0, "an allocation cannot be empty");
    require(size <= limit && state.memory.bytesInUse <= limit - size,
            "out of memory", outOfMemory);
    *address = state.memory.allocate(size, currentContexts.back()->device);
  });
}

int cuMemFree_v2(Address address) {
  return serveInContext(__func__, [&] { state.memory.release(address); });
}

/// Only tests call it.
int cuMemHostRegister_v2(Address address, size_t, unsigned) {
  return serveInContext(__func__, [&] { state.pinned.insert(address); });
}

int cuPointerGetAttribute(void *value, int attribute, Address address) {
  return serve(__func__, [&] {
    Region *region = state.memory.find(address);
    require(attribute == pointerDevice || attribute == pointerMemoryType,
            "unknown attribute");
    require(region || state.pinned.contains(address),
            "the address is not a GPU's");
    constexpr int hostMemory = 1;
    *static_cast<int *>(value) = attribute == pointerDevice
                                     ? (region ? region->device : 0)
                                 : region ? deviceMemory
                                          : hostMemory;
  });
}

int cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t size,
                         Stream stream) {
  return enqueue(__func__, stream,
                 [=] { std::memcpy(reach(to, size), from, size); });
}

int cuMemcpyDtoHAsync_v2(void *to, Address from, size_t size, Stream stream) {
  return enqueue(__func__, stream,
                 [=] { std::memcpy(to, reach(from, size), size); });
}

int cuMemcpyDtoDAsync_v2(Address to, Address from, size_t size, Stream stream) {
  return enqueue(__func__, stream, [=] {
    std::memcpy(reach(to, size), reach(from, size), size);
  });
}

int cuMemsetD8Async(Address to, unsigned char value, size_t size,
                    Stream stream) {
  return enqueue(__func__, stream,
                 [=] { std::memset(reach(to, size), value, size); });
}

//===----------------------------------------------------------------------===//
// Streams, events and graphs
//===----------------------------------------------------------------------===//

int cuStreamCreate(Stream *stream, unsigned) {
  return serveWithMemory(__func__,
                         [&] { *stream = &state.streams.emplace_back(); });
}

int cuStreamDestroy_v2(Stream stream) { return cuStreamSynchronize(stream); }

int cuStreamSynchronize(Stream handle) {
  return serveInContext(__func__, [&] {
    CUstream_st &stream = getStream(handle);
    stream.runUntil(stream.getEnd());
  });
}

/// Only tests call it.
int cuStreamQuery(Stream stream) {
  return serveInContext(__func__, [&] {
    require(getStream(stream).queue.empty(), "work is queued", notReady);
  });
}

int cuCtxSynchronize() {
  return serveInContext(__func__, [] {
    for (CUstream_st &stream : state.streams)
      stream.runUntil(stream.getEnd());
  });
}

int cuStreamWaitEvent(Stream stream, Event event, unsigned) {
  return enqueue(__func__, stream, [mark = *event] {
    if (mark.stream)
      mark.stream->runUntil(mark.position);
  });
}

int cuEventCreate(Event *event, unsigned) {
  return serveWithMemory(__func__, [&] { *event = new CUevent_st; });
}

int cuEventDestroy_v2(Event event) {
  return serveInContext(__func__, [&] { delete event; });
}

int cuEventRecord(Event event, Stream stream) {
  return serveInContext(__func__, [&] {
    *event = {&getStream(stream), getStream(stream).getEnd()};
  });
}

/// Only the Python package calls it. Queued work waits until it is needed.
int cuEventQuery(Event event) {
  return serveInContext(__func__, [&] {
    require(!event->stream || event->position <= event->stream->done,
            "the event has not happened yet", notReady);
  });
}

int cuEventSynchronize(Event event) {
  return serveInContext(__func__, [&] {
    if (event->stream)
      event->stream->runUntil(event->position);
  });
}

/// An interpreter knows nothing of time, so each piece of work takes 1 ms.
int cuEventElapsedTime(float *milliseconds, Event start, Event end) {
  return serveInContext(__func__, [&] {
    require(start->stream && start->stream == end->stream &&
                end->position <= end->stream->done,
            "the events have not both happened");
    *milliseconds = static_cast<float>(end->position - start->position);
  });
}

int cuGraphCreate(Graph *graph, unsigned) {
  return serveWithMemory(__func__, [&] { *graph = new CUgraph_st; });
}

int cuGraphAddKernelNode(Node *node, Graph graph, const Node *earlier,
                         size_t count, const KernelNode *kernel) {
  return serveInContext(__func__, [&] {
    require(count <= 1, "only chains of nodes are known");
    *node = &graph->nodes.emplace_back(makeLaunch(*kernel),
                                       count ? *earlier : nullptr);
  });
}

int cuGraphAddDependencies_v2(Graph, const Node *from, const Node *to,
                              const Edge *edge, size_t count) {
  return serveInContext(__func__, [&] {
    require(count == 1 && !(*to)->last && edge->type == programmaticEdge &&
                edge->fromPort == programmaticPort,
            "only chains of programmatic edges are known");
    require((*to)->launch.kernel->awaitsLastKernel,
            "the kernel would race with the one before");
    (*to)->last = *from;
  });
}

int cuGraphInstantiateWithFlags(GraphExec *result, Graph graph,
                                unsigned long long) {
  return serveWithMemory(__func__, [&] {
    for (size_t i = 1; i < graph->nodes.size(); ++i)
      require(graph->nodes[i].last == &graph->nodes[i - 1],
              "only chains of nodes are known");
    *result = new CUgraphExec_st{*graph};
  });
}

int cuGraphLaunch(GraphExec graph, Stream stream) {
  return enqueue(__func__, stream, [nodes = graph->nodes] {
    for (const CUgraphNode_st &node : nodes)
      node.launch.run(state.memory);
  });
}

int cuGraphDestroy(Graph graph) {
  return serveInContext(__func__, [&] { delete graph; });
}

int cuGraphExecDestroy(GraphExec graph) {
  return serveInContext(__func__, [&] { delete graph; });
}
}
