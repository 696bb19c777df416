// Memory comes from the application's allocator, or else from the system.

#include "Buffer.h"
#include "OS/System.h"
#include "dlc/Runtime/API.h"

#include <string.h>

#include <algorithm>

using namespace dlc::runtime;

static dlc_allocator allocator;
static std::atomic<int64_t> liveBlocks;

dlc_status dlc_model_set_allocator(const dlc_allocator *given) {
  if (liveBlocks > 0 || (given && !(given->allocate && given->release)))
    return DLC_INVALID_ARGUMENT;
  allocator = given ? *given : dlc_allocator{};
  return DLC_OK;
}

void *dlc::runtime::allocateMemory(size_t bytes, size_t alignment) {
  void *memory = allocator.allocate
                     ? allocator.allocate(allocator.user, bytes, alignment)
                     : os::allocate(bytes, alignment);
  liveBlocks += memory != nullptr;
  return memory;
}

void dlc::runtime::releaseMemory(void *memory, size_t bytes) {
  if (!memory)
    return;
  if (allocator.release)
    allocator.release(allocator.user, memory);
  else
    os::release(memory, bytes);
  --liveBlocks;
}

bool Buffer::grow(uint64_t wanted, bool keepsContents) {
  // Sizes that creep up, as a sequence's do, must not allocate in every call.
  wanted = std::max<uint64_t>(wanted, capacity + capacity / 4);
  if (wanted > PTRDIFF_MAX)
    return false;
  size_t bytes = roundUp(wanted, 64);
  if (!allocator.allocate)
    bytes = os::getUsableSize(bytes);
  Buffer old;
  swap(old);
  memory = static_cast<char *>(allocateMemory(bytes, 64));
  capacity = memory ? bytes : 0;
  if (keepsContents && memory && old.memory)
    memcpy(memory, old.memory, old.capacity);
  return memory != nullptr;
}
