// Compiles only if dlc's declarations of the driver agree with the toolkit's.

#include "dlc/Runtime/CudaDriver.h"

#include <type_traits>

// Declares the older versions of functions too.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

template <typename T>
struct Plain {
  using Type =
      std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;
};
template <typename T>
struct Plain<T *> {
  using Type = typename Plain<T>::Type *;
};
template <typename T>
  requires std::is_class_v<T> || std::is_void_v<T>
struct Plain<T> {
  using Type = T;
};
template <>
struct Plain<const CUDA_KERNEL_NODE_PARAMS_v1> {
  using Type = const dlc::cuda::KernelNode;
  static_assert(sizeof(Type) == sizeof(CUDA_KERNEL_NODE_PARAMS_v1) &&
                offsetof(Type, sharedBytes) ==
                    offsetof(CUDA_KERNEL_NODE_PARAMS_v1, sharedMemBytes) &&
                offsetof(Type, extra) ==
                    offsetof(CUDA_KERNEL_NODE_PARAMS_v1, extra));
};
template <>
struct Plain<const CUgraphEdgeData> {
  using Type = const dlc::cuda::Edge;
  static_assert(sizeof(Type) == sizeof(CUgraphEdgeData) &&
                offsetof(Type, type) == offsetof(CUgraphEdgeData, type));
};
template <typename Result, typename... Arguments>
struct Plain<Result(Arguments...)> {
  using Type = typename Plain<Result>::Type(typename Plain<Arguments>::Type...);
};

namespace dlc::cuda {
#define CHECK_FUNCTION(name, ...)                                              \
  static_assert(                                                               \
      std::is_same_v<Plain<decltype(::name)>::Type, int(__VA_ARGS__)>, #name);
DLC_CUDA_FUNCTIONS(CHECK_FUNCTION)
DLC_CUDA_OPTIONAL_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, original, value)                                  \
  static_assert(name == original, #name);
DLC_CUDA_CONSTANTS(CHECK_CONSTANT)
} // namespace dlc::cuda
