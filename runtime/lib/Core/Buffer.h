// Memory that a context owns.

#ifndef DLC_RUNTIME_CORE_BUFFER_H
#define DLC_RUNTIME_CORE_BUFFER_H

#include <stddef.h>
#include <stdint.h>

#include <atomic>
#include <new>
#include <utility>

namespace dlc::runtime {

/// From the application's allocator, if it has set one. Null on failure.
void *allocateMemory(size_t bytes, size_t alignment);
/// `memory` may be null.
void releaseMemory(void *memory, size_t bytes);

/// Uninitialised memory, aligned to 64 bytes, that grows on demand.
class Buffer {
public:
  /// Kernels may load a whole vector that starts at the last element.
  static constexpr size_t spareBytes = 64;

  Buffer() = default;
  Buffer(const Buffer &) = delete;
  Buffer &operator=(const Buffer &) = delete;
  ~Buffer() { releaseMemory(memory, capacity); }

  /// Makes room for `bytes`, which is below 2^63.
  [[nodiscard]] bool reserve(uint64_t bytes, bool keepsContents = false) {
    return bytes + spareBytes <= capacity ||
           grow(bytes + spareBytes, keepsContents);
  }

  void swap(Buffer &other) {
    std::swap(memory, other.memory);
    std::swap(capacity, other.capacity);
  }

  char *data() const { return memory; }
  size_t size() const { return capacity; }

private:
  bool grow(uint64_t bytes, bool keepsContents);

  char *memory = nullptr;
  size_t capacity = 0;
};

/// Objects on the heap, without the C++ library's `new`.
template <typename T>
class Array {
public:
  Array() = default;
  Array(const Array &) = delete;
  Array &operator=(const Array &) = delete;
  ~Array() { clear(); }

  /// Replaces the contents by `size` value-initialised objects.
  [[nodiscard]] bool allocate(size_t size) {
    clear();
    if (size == 0)
      return true;
    items = static_cast<T *>(allocateMemory(size * sizeof(T), alignof(T)));
    if (!items)
      return false;
    for (; count < size; ++count)
      new (static_cast<void *>(items + count)) T();
    return true;
  }

  void clear() {
    for (T &item : *this)
      item.~T();
    releaseMemory(static_cast<void *>(items), count * sizeof(T));
    items = nullptr;
    count = 0;
  }

  T &operator[](size_t index) const { return items[index]; }
  T *begin() const { return items; }
  T *end() const { return items + count; }
  size_t size() const { return count; }

private:
  T *items = nullptr;
  size_t count = 0;
};

template <typename T, typename... Arguments>
T *create(Arguments... arguments) {
  void *memory = allocateMemory(sizeof(T), alignof(T));
  return memory ? new (memory) T(arguments...) : nullptr;
}

template <typename T>
void destroy(T *object) {
  object->~T();
  releaseMemory(object, sizeof(T));
}

/// An object that the last of its holders destroys.
template <typename T>
class Shared {
public:
  Shared() = default;
  Shared(const Shared &) = delete;
  ~Shared() {
    if (held && held->holders.fetch_sub(1) == 1)
      destroy(held);
  }

  /// Holds what `other` does, or if that is null, a new object.
  [[nodiscard]] bool hold(const Shared *other) {
    held = other ? other->held : create<Counted>();
    if (held)
      ++held->holders;
    return held != nullptr;
  }

  T *operator->() const { return held; }
  T *get() const { return held; }

private:
  struct Counted : T {
    std::atomic<int64_t> holders = 0;
  };
  Counted *held = nullptr;
};

constexpr size_t roundUp(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

} // namespace dlc::runtime

#endif // DLC_RUNTIME_CORE_BUFFER_H
