// Memory beside a page that may not be touched, so that an overrun crashes.

#ifndef DLC_TEST_TOOLS_GUARDEDMEMORY_H
#define DLC_TEST_TOOLS_GUARDEDMEMORY_H

#include "dlc/Runtime/API.h"
#include "dlc/Support/LLVM.h"
#include "llvm/Support/Memory.h"

namespace dlc::test {

/// What it has given out lasts no longer than it does.
class GuardedMemory {
public:
  enum Side : uint8_t { Start, End };

  /// Sizes are seldom whole pages, so only one side can touch the guard.
  explicit GuardedMemory(Side side) : side(side) {}

  /// Leaves `gap` bytes to the guard. As floats the contents are NaN, so an
  /// element that is never written shows.
  llvm::MutableArrayRef<char> allocate(size_t bytes, size_t gap = 0);
  dlc_allocator getAllocator();

private:
  Side side;
  DenseMap<void *, llvm::sys::OwningMemoryBlock> blocks;
};

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_GUARDEDMEMORY_H
