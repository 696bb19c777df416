// The memory of a simulated GPU, which knows who touched each word.
//
// Threads run in one fixed order, so a race could go unseen if only values were
// compared. Instead each word remembers its last writer and readers. Two
// accesses are ordered only if one thread makes both, or a barrier of their
// block lies between them; any other pair with a write in it is a race,
// whichever came first.

#ifndef DLC_TEST_LIBCUDA_MEMORY_H
#define DLC_TEST_LIBCUDA_MEMORY_H

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <vector>

namespace standin {

/// Something that PTX or the driver API forbids, or that is not implemented.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Who made an access, and when.
struct Stamp {
  /// For a read that serves a whole warp.
  static constexpr unsigned noThread = 2047;

  /// Counted from 1; 0 for no access.
  uint64_t block : 32;
  /// How many barriers the block has passed.
  uint64_t epoch : 16;
  uint64_t thread : 11;
  /// Which of the word's.
  uint64_t bytes : 4;
  /// No barrier orders it: a copy that is still under way, or a read through
  /// the non-coherent cache.
  uint64_t isOpen : 1;
};

/// One allocation, or the shared memory of one block. It starts out as NaN.
class Region {
public:
  Region(size_t size, int device) : device(device), bytes(size, '\xff') {}

  /// Checks only the bounds.
  char *get(uint64_t offset, size_t count);
  const char *read(uint64_t offset, size_t count, Stamp stamp);
  char *write(uint64_t offset, size_t count, Stamp stamp);
  /// Ends an open write.
  char *land(uint64_t offset, size_t count, Stamp stamp);

  void forgetAccesses() { pages.clear(); }
  size_t size() const { return bytes.size(); }

  const int device;
  /// It is one of a module's, such as a table.
  bool isVariable = false;

private:
  struct Word {
    Stamp writer, readers[2];
  };
  static constexpr size_t pageWords = 1024;

  template <typename Visit>
  char *forEachWord(uint64_t offset, size_t count, Stamp stamp, Visit visit);

  std::vector<char> bytes;
  std::vector<std::unique_ptr<Word[]>> pages;
};

/// Allocations lie far apart, at addresses that are never used again and that
/// the host cannot follow.
class GlobalMemory {
public:
  uint64_t allocate(size_t size, int device);
  void release(uint64_t address);

  /// Null if no allocation is near.
  Region *find(uint64_t address) const;
  Region &get(uint64_t address) const;
  static uint64_t getOffset(uint64_t address) {
    return address & ((uint64_t{1} << offsetBits) - 1);
  }

  /// All that one kernel does comes before all that the next does.
  void endKernel();

  size_t bytesInUse = 0;

private:
  static constexpr int offsetBits = 38;
  static constexpr uint64_t firstNumber = uint64_t{1} << (62 - offsetBits);
  std::vector<std::unique_ptr<Region>> regions;
  std::vector<Region *> live;
};

} // namespace standin

#endif // DLC_TEST_LIBCUDA_MEMORY_H
