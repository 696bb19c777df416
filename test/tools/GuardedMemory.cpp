// Memory beside a page that may not be touched, so that an overrun crashes.

#include "GuardedMemory.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

using dlc::test::GuardedMemory;
using llvm::sys::Memory;

llvm::MutableArrayRef<char> GuardedMemory::allocate(size_t bytes, size_t gap) {
  size_t page = llvm::sys::Process::getPageSizeEstimate();
  size_t usable = llvm::alignTo(bytes + gap, page);
  std::error_code error;
  llvm::sys::OwningMemoryBlock block(Memory::allocateMappedMemory(
      usable + 2 * page, nullptr, Memory::MF_READ, error));
  char *start = static_cast<char *>(block.base()) + page;
  mprotect(block.base(), block.allocatedSize(), PROT_NONE);
  mprotect(start, usable, PROT_READ | PROT_WRITE);
  std::fill_n(start, usable, '\xff');

  char *data = start + (side == Start ? gap : usable - gap - bytes);
  blocks[data] = std::move(block);
  return {data, bytes};
}

dlc_allocator GuardedMemory::getAllocator() {
  return {[](void *self, size_t bytes, size_t alignment) -> void * {
            return static_cast<GuardedMemory *>(self)
                ->allocate(llvm::alignTo(bytes, alignment))
                .data();
          },
          [](void *self, void *memory) {
            static_cast<GuardedMemory *>(self)->blocks.erase(memory);
          },
          this};
}
