// Finds the driver and the GPU, and puts the model's code and weights there.

#include "Device.h"

#include <dlfcn.h>

using namespace dlc;
using namespace dlc::cuda;
using runtime::getManifest;

/// The driver has threads of its own, and so is never unloaded.
bool Device::loadDriver(DlcCall &call) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return call.fail(DLC_DEVICE_FAILED,
                     "the model was compiled for a GPU, and needs NVIDIA's "
                     "driver: %s",
                     dlerror());
#define DLC_FIND(name, ...)                                                    \
  name = reinterpret_cast<decltype(name)>(dlsym(library, #name));
  DLC_CUDA_OPTIONAL_FUNCTIONS(DLC_FIND)
#undef DLC_FIND
  auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function ||
           call.fail(DLC_DEVICE_FAILED,
                     "NVIDIA's driver is too old: it lacks %s, which came with "
                     "CUDA 11.4 or earlier",
                     name);
  };
#define DLC_FIND(name, ...) find(name, #name) &&
  return DLC_CUDA_FUNCTIONS(DLC_FIND) true;
#undef DLC_FIND
}

bool Device::checkCapability(DlcCall &call) const {
  int major = 0, minor = 0;
  char name[256] = "";
  cuDeviceGetName(name, sizeof(name), handle);
  cuDeviceGetAttribute(&major, capabilityMajor, handle);
  cuDeviceGetAttribute(&minor, capabilityMinor, handle);
  int needed = static_cast<int>(getManifest().gpu());
  int found = 10 * major + minor;
  bool isOnly = getManifest().gpu_only();
  return (isOnly ? found == needed : found >= needed) ||
         call.fail(
             DLC_DEVICE_FAILED,
             "the model was compiled for sm_%d %s, and GPU %d (%s) is sm_%d",
             needed, isOnly ? "only" : "or later", number, name, found);
}

bool Device::open(DlcCall &call, int ordinal) {
  number = ordinal;
  if (!loadDriver(call))
    return false;
  int count = 0;
  if (int result = cuInit(0);
      result != noDevice &&
      !(check(call, result, "start NVIDIA's driver") &&
        check(call, cuDeviceGetCount(&count), "count the GPUs")))
    return false;
  if (number < 0 || number >= count)
    return call.fail(DLC_DEVICE_FAILED,
                     "there is no GPU %d: NVIDIA's driver has found %d", number,
                     count);
  return check(call, cuDeviceGet(&handle, number), "open the GPU") &&
         checkCapability(call) &&
         check(call, cuDevicePrimaryCtxRetain(&context, handle),
               "open the GPU");
}

bool Device::load(DlcCall &call, Stream stream) {
  char log[512] = "";
  int options[] = {jitErrorLog, jitErrorLogBytes};
  void *values[] = {log, reinterpret_cast<void *>(sizeof(log) - 1)};
  if (int result = cuModuleLoadDataEx(&module, dlc_ptx, 2, options, values);
      result != success)
    return fail(call, result, "compile the model's kernels", log);

  const manifest::Manifest &manifest = getManifest();
  return allocate(call, weights, manifest.weight_bytes(), "weights") &&
         allocate(call, state, manifest.state_bytes(), "weights") &&
         check(call,
               cuMemcpyHtoDAsync_v2(weights, dlc_weights,
                                    manifest.weight_bytes(), stream),
               "upload the weights") &&
         check(call, cuStreamSynchronize(stream), "upload the weights");
}

Device::~Device() {
  if (!context)
    return;
  {
    Scope scope(*this);
    for (Address memory : {weights, state})
      if (memory)
        cuMemFree_v2(memory);
    if (module)
      cuModuleUnload(module);
  }
  cuDevicePrimaryCtxRelease_v2(handle);
}

bool Device::allocate(DlcCall &call, Address &address, size_t bytes,
                      const char *purpose) const {
  int result = bytes ? cuMemAlloc_v2(&address, bytes) : success;
  if (result == outOfMemory)
    return call.fail(DLC_OUT_OF_RESOURCES,
                     "out of memory on GPU %d for %zu bytes of %s", number,
                     bytes, purpose);
  return check(call, result, "allocate memory on the GPU");
}

bool Device::fail(DlcCall &call, int result, const char *action,
                  const char *log) const {
  const char *cause = nullptr;
  cuGetErrorString(result, &cause);
  return call.fail(
      result == outOfMemory ? DLC_OUT_OF_RESOURCES : DLC_DEVICE_FAILED,
      "cannot %s: %s (CUDA error %d)%s%s", action,
      cause ? cause : "unknown error", result, *log ? "\n" : "", log);
}
