// Unless the application has an allocator, small blocks come from the heap, and
// large ones from huge pages.

#include "Buffer.h"
#include "dlc/Runtime/API.h"
#include "dlc/Runtime/HugePages.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

using namespace dlc::runtime;

using dlc::hugePageBytes;

/// Maps `bytes`, a whole number of huge pages, at a huge page's boundary.
static char *mapHugePages(size_t bytes) {
  void *mapping = mmap(nullptr, bytes + hugePageBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  size_t skipped = -reinterpret_cast<uintptr_t>(mapping) % hugePageBytes;
  char *aligned = static_cast<char *>(mapping) + skipped;
  if (skipped)
    munmap(mapping, skipped);
  munmap(aligned + bytes, hugePageBytes - skipped);
  madvise(aligned, bytes, MADV_HUGEPAGE);
  return aligned;
}

static dlc_allocator allocator;
static std::atomic<int64_t> liveBlocks;

dlc_status dlc_model_set_allocator(const dlc_allocator *given) {
  if (liveBlocks > 0 || (given && !(given->allocate && given->release)))
    return DLC_INVALID_ARGUMENT;
  allocator = given ? *given : dlc_allocator{};
  return DLC_OK;
}

static bool isMapped(size_t bytes) {
  return !allocator.allocate && bytes >= hugePageBytes / 2;
}

void *dlc::runtime::allocateMemory(size_t bytes, size_t alignment) {
  void *memory = allocator.allocate
                     ? allocator.allocate(allocator.user, bytes, alignment)
                 : isMapped(bytes) ? mapHugePages(roundUp(bytes, hugePageBytes))
                                   : aligned_alloc(alignment, bytes);
  liveBlocks += memory != nullptr;
  return memory;
}

void dlc::runtime::releaseMemory(void *memory, size_t bytes) {
  if (!memory)
    return;
  if (allocator.release)
    allocator.release(allocator.user, memory);
  else if (isMapped(bytes))
    munmap(memory, roundUp(bytes, hugePageBytes));
  else
    free(memory);
  --liveBlocks;
}

bool Buffer::grow(size_t bytes, bool keepsContents) {
  // Sizes that creep up, as a sequence's do, must not allocate in every call.
  if (size_t step = capacity + capacity / 4; bytes < step)
    bytes = step;
  bytes = roundUp(bytes, isMapped(bytes) ? hugePageBytes : 64);
  Buffer old;
  swap(old);
  memory = static_cast<char *>(allocateMemory(bytes, 64));
  capacity = memory ? bytes : 0;
  if (keepsContents && memory && old.memory)
    memcpy(memory, old.memory, old.capacity);
  return memory != nullptr;
}
