// A sequence's states on a GPU.
//
// Every call on a sequence waits for its kernels. So none is using this memory
// between calls, whichever context comes next.

#include "Sequences/StateMemory.h"
#include "Session.h"

using namespace dlc::cuda;
using namespace dlc::runtime;

struct StateMemory::Allocation {
  Shared<Device> device;
};

StateMemory::~StateMemory() {
  if (address) {
    Device::Scope scope(*allocation->device.get());
    allocation->device->cuMemFree_v2(reinterpret_cast<Address>(address));
  }
  if (allocation)
    destroy(allocation);
}

bool StateMemory::allocate(DlcCall &call) {
  allocation = create<Allocation>();
  if (!allocation || !allocation->device.hold(&getSession(&call).device))
    return failForMemory(call);
  const Device &device = *allocation->device.get();
  Device::Scope scope(device);
  Address start = 0;
  if (!device.check(call, scope.result, "use the GPU") ||
      !device.allocate(call, start, std::max<size_t>(capacity, 1),
                       "a sequence"))
    return false;
  address = reinterpret_cast<char *>(start);
  return true;
}

bool StateMemory::write(DlcCall &call, size_t offset, const char *source,
                        Runs runs) {
  if (runs.bytes == 0)
    return true;
  const Device &device = *getSession(&call).device.get();
  Stream stream = getSession(&call).getOwnStream();
  Device::Scope scope(device);
  int result = scope.result;
  for (size_t run = 0; run < runs.count && result == success; ++run) {
    Address to =
        reinterpret_cast<Address>(address) + offset + run * runs.targetPitch;
    Address from = reinterpret_cast<Address>(source) + run * runs.sourcePitch;
    result = source ? device.cuMemcpyDtoDAsync_v2(to, from, runs.bytes, stream)
                    : device.cuMemsetD8Async(to, 0, runs.bytes, stream);
  }
  const char *action = "copy a sequence's state";
  return device.check(call, result, action) &&
         device.check(call, device.cuStreamSynchronize(stream), action);
}

bool StateMemory::checkIsReachable(DlcCall &call) const {
  int own = getSession(&call).device->number;
  return !allocation || allocation->device->number == own ||
         call.fail(DLC_INVALID_ARGUMENT,
                   "the sequence is on GPU %d, and the context on GPU %d",
                   allocation->device->number, own);
}
