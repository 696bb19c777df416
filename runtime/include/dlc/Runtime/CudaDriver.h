// The part of NVIDIA's driver API that dlc uses, declared here so that nothing
// needs the toolkit. A test compares it with the toolkit's cuda.h.

#ifndef DLC_RUNTIME_CUDADRIVER_H
#define DLC_RUNTIME_CUDADRIVER_H

#include <cstddef>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUgraph_st;
struct CUmod_st;
struct CUstream_st;

namespace dlc::cuda {

using Address = unsigned long long;
using Context = CUctx_st *;
using Event = CUevent_st *;
using Function = CUfunc_st *;
using Graph = CUgraph_st *;
using GraphExec = CUgraphExec_st *;
using Module = CUmod_st *;
using Node = CUgraphNode_st *;
using Stream = CUstream_st *;

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
struct KernelNode {
  Function function;
  unsigned grid[3], block[3], sharedBytes;
  void **parameters, **extra;
};

/// `CUgraphEdgeData`.
struct Edge {
  unsigned char fromPort, toPort, type, reserved[5];
};

// clang-format off
#define DLC_CUDA_CONSTANTS(X)                                                  \
  X(success, CUDA_SUCCESS, 0)                                                  \
  X(outOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                  \
  X(noDevice, CUDA_ERROR_NO_DEVICE, 100)                                       \
  X(capabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)         \
  X(capabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)         \
  X(jitErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                                   \
  X(jitErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                   \
  X(maxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(pointerDevice, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                     \
  X(pointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                    \
  X(deviceMemory, CU_MEMORYTYPE_DEVICE, 2)                                     \
  X(nonBlockingStream, CU_STREAM_NON_BLOCKING, 1)                              \
  X(untimedEvent, CU_EVENT_DISABLE_TIMING, 2)                                  \
  X(programmaticPort, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 1)               \
  X(programmaticEdge, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1)                \
  X(argumentsEnd, CU_LAUNCH_PARAM_END_AS_INT, 0)                               \
  X(argumentBuffer, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                  \
  X(argumentBufferSize, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

/// Each returns `success` or an error. An `int` may be an enumeration.
#define DLC_CUDA_FUNCTIONS(X)                                                  \
  X(cuInit, unsigned)                                                          \
  X(cuGetErrorString, int, const char **)                                      \
  X(cuDeviceGetCount, int *)                                                   \
  X(cuDeviceGet, int *, int)                                                   \
  X(cuDeviceGetName, char *, int, int)                                         \
  X(cuDeviceGetAttribute, int *, int, int)                                     \
  X(cuDevicePrimaryCtxRetain, Context *, int)                                  \
  X(cuDevicePrimaryCtxRelease_v2, int)                                         \
  X(cuCtxPushCurrent_v2, Context)                                              \
  X(cuCtxPopCurrent_v2, Context *)                                             \
  X(cuCtxSynchronize, void)                                                    \
  X(cuModuleLoadDataEx, Module *, const void *, unsigned, int *, void **)      \
  X(cuModuleUnload, Module)                                                    \
  X(cuModuleGetFunction, Function *, Module, const char *)                     \
  X(cuFuncSetAttribute, Function, int, int)                                    \
  X(cuMemAlloc_v2, Address *, size_t)                                          \
  X(cuMemFree_v2, Address)                                                     \
  X(cuPointerGetAttribute, void *, int, Address)                               \
  X(cuMemcpyHtoDAsync_v2, Address, const void *, size_t, Stream)               \
  X(cuMemcpyDtoHAsync_v2, void *, Address, size_t, Stream)                     \
  X(cuMemcpyDtoDAsync_v2, Address, Address, size_t, Stream)                    \
  X(cuMemsetD8Async, Address, unsigned char, size_t, Stream)                   \
  X(cuStreamCreate, Stream *, unsigned)                                        \
  X(cuStreamDestroy_v2, Stream)                                                \
  X(cuStreamSynchronize, Stream)                                               \
  X(cuStreamWaitEvent, Stream, Event, unsigned)                                \
  X(cuEventCreate, Event *, unsigned)                                          \
  X(cuEventDestroy_v2, Event)                                                  \
  X(cuEventRecord, Event, Stream)                                              \
  X(cuEventSynchronize, Event)                                                 \
  X(cuEventElapsedTime, float *, Event, Event)                                 \
  X(cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned,          \
    unsigned, unsigned, unsigned, Stream, void **, void **)                    \
  X(cuGraphCreate, Graph *, unsigned)                                          \
  X(cuGraphAddKernelNode, Node *, Graph, const Node *, size_t,                 \
    const KernelNode *)                                                        \
  X(cuGraphInstantiateWithFlags, GraphExec *, Graph, unsigned long long)       \
  X(cuGraphDestroy, Graph)                                                     \
  X(cuGraphLaunch, GraphExec, Stream)                                          \
  X(cuGraphExecDestroy, GraphExec)

/// A driver from before CUDA 12.3 lacks these.
#define DLC_CUDA_OPTIONAL_FUNCTIONS(X)                                         \
  X(cuGraphAddDependencies_v2, Graph, const Node *, const Node *,              \
    const Edge *, size_t)
// clang-format on

#define DLC_DEFINE(name, original, value) inline constexpr int name = value;
DLC_CUDA_CONSTANTS(DLC_DEFINE)
#undef DLC_DEFINE

struct Driver {
#define DLC_DECLARE(name, ...) int (*name)(__VA_ARGS__);
  DLC_CUDA_FUNCTIONS(DLC_DECLARE)
  DLC_CUDA_OPTIONAL_FUNCTIONS(DLC_DECLARE)
#undef DLC_DECLARE
};

} // namespace dlc::cuda

#endif // DLC_RUNTIME_CUDADRIVER_H
