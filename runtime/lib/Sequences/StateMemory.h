// Memory for a sequence's states, where the target's kernels run.

#ifndef DLC_RUNTIME_SEQUENCES_STATEMEMORY_H
#define DLC_RUNTIME_SEQUENCES_STATEMEMORY_H

#include "Core/Context.h"

namespace dlc::runtime {

/// Equal stretches of memory, a fixed number of bytes apart.
struct Runs {
  size_t bytes;
  size_t count = 1;
  size_t targetPitch = 0, sourcePitch = 0;
};

/// It belongs to no context, and may outlive them all. What gives false has
/// made the call fail.
class StateMemory {
public:
  StateMemory() = default;
  StateMemory(const StateMemory &) = delete;
  ~StateMemory();

  /// The contents are lost if it has to grow.
  [[nodiscard]] bool reserve(DlcCall &call, size_t bytes) {
    if (allocation && bytes <= capacity)
      return true;
    // A state that creeps up must not be allocated in every call.
    StateMemory larger;
    larger.capacity = std::max(bytes, capacity + capacity / 4);
    if (!larger.allocate(call))
      return false;
    swap(larger);
    return true;
  }

  /// Copies from other such memory, or writes zeros if `source` is null. That
  /// is done when this returns.
  [[nodiscard]] bool write(DlcCall &call, size_t offset, const char *source,
                           Runs runs);

  /// Whether the kernels of that context can use it.
  [[nodiscard]] bool checkIsReachable(DlcCall &call) const;

  void swap(StateMemory &other) {
    std::swap(allocation, other.allocation);
    std::swap(address, other.address);
    std::swap(capacity, other.capacity);
  }

  /// Only a kernel may follow it.
  char *data() const { return address; }

private:
  /// Each target defines this, and the functions above that have no body.
  struct Allocation;
  bool allocate(DlcCall &call);

  Allocation *allocation = nullptr;
  char *address = nullptr;
  size_t capacity = 0;
};

inline bool failForMemory(DlcCall &call) {
  return call.fail(DLC_OUT_OF_RESOURCES, "out of memory for a sequence");
}

} // namespace dlc::runtime

#endif // DLC_RUNTIME_SEQUENCES_STATEMEMORY_H
