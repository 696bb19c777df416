// A sequence's states in main memory.

#include "Sequences/StateMemory.h"

#include <string.h>

using namespace dlc::runtime;

struct StateMemory::Allocation : Buffer {};

StateMemory::~StateMemory() {
  if (allocation)
    destroy(allocation);
}

bool StateMemory::allocate(DlcCall &call) {
  allocation = create<Allocation>();
  if (!allocation || !allocation->reserve(capacity))
    return failForMemory(call);
  address = allocation->data();
  return true;
}

bool StateMemory::write(DlcCall &, size_t offset, const char *source,
                        Runs runs) {
  for (size_t run = 0; run < runs.count && runs.bytes > 0; ++run) {
    char *target = address + offset + run * runs.targetPitch;
    if (source)
      memcpy(target, source + run * runs.sourcePitch, runs.bytes);
    else
      memset(target, 0, runs.bytes);
  }
  return true;
}

bool StateMemory::checkIsReachable(DlcCall &) const { return true; }
