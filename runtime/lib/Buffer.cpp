// Small buffers come from the heap, and large ones from huge pages.

#include "Buffer.h"
#include "dlc/Runtime/HugePages.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include <utility>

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

bool Buffer::grow(size_t bytes, bool keepsContents) {
  // Sizes that creep up, as a sequence's do, must not allocate in every call.
  if (size_t step = capacity + capacity / 4; bytes < step)
    bytes = step;
  Buffer old;
  std::swap(memory, old.memory);
  std::swap(capacity, old.capacity);
  if (bytes < hugePageBytes / 2) {
    bytes = roundUp(bytes, 64);
    memory = static_cast<char *>(aligned_alloc(64, bytes));
  } else {
    bytes = roundUp(bytes, hugePageBytes);
    memory = mapHugePages(bytes);
  }
  capacity = memory ? bytes : 0;
  if (keepsContents && memory && old.memory)
    memcpy(memory, old.memory, old.capacity);
  return memory != nullptr;
}

void Buffer::release() {
  if (capacity < hugePageBytes)
    free(memory);
  else
    munmap(memory, capacity);
}
