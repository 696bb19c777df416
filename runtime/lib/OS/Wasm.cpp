// WebAssembly: one thread, a memory that only grows, and a few imports that
// runtime/wasm/model.mjs provides.

#include "Core/Buffer.h"
#include "System.h"
#include "dlc/Runtime/API.h"

#include <string.h>

using namespace dlc::runtime;

// The JavaScript module knows these layouts.
static_assert(offsetof(dlc_input, shape) == 16 && sizeof(dlc_input) == 144);
static_assert(offsetof(dlc_output, shape) == 24 && sizeof(dlc_output) == 152);
static_assert(offsetof(dlc_tensor_info, dim_names) == 144);
static_assert(offsetof(dlc_options, seed) == 20);

extern "C" {
[[clang::import_module("dlc"), clang::import_name("entropy")]] void
importedEntropy(int64_t *);
[[clang::import_module("dlc"), clang::import_name("print")]] void
importedPrint(const char *);
extern char __heap_base[];
}

/// An engine refuses a module with instructions that it lacks.
bool os::lacksCpuFeature(const char *) { return false; }
int os::countUsableCores() { return 1; }
/// There is no profile, and no thread to wait for.
int64_t os::readNanoseconds() { return 0; }
void os::writeToConsole(const char *text) { importedPrint(text); }

bool os::drawEntropy(int64_t &bits) {
  importedEntropy(&bits);
  return true;
}

bool os::start(Thread &) { return false; }
void os::join(Thread &) {}
void os::sleep(Thread &) {}
void os::wake(Thread &) {}
void os::yieldCpu() {}
int64_t os::getProcessId() { return 1; }

//===----------------------------------------------------------------------===//
// Memory: first fit, since a context has few blocks and keeps them.
//===----------------------------------------------------------------------===//

static constexpr size_t granule = 128, pageBytes = 1 << 16;

namespace {
/// Free memory, in order of address.
struct Gap {
  uintptr_t getEnd() const { return reinterpret_cast<uintptr_t>(this) + bytes; }
  Gap *next;
  size_t bytes;
};
} // namespace

static Gap *gaps;
/// From here on all is free.
static uintptr_t top;

size_t os::getUsableSize(size_t bytes) { return roundUp(bytes, granule); }

void *os::allocate(size_t bytes, size_t) {
  bytes = getUsableSize(bytes);
  for (Gap **link = &gaps; Gap *gap = *link; link = &gap->next) {
    if (gap->bytes < bytes)
      continue;
    if ((gap->bytes -= bytes) == 0)
      *link = gap->next;
    return reinterpret_cast<void *>(gap->getEnd());
  }
  if (top == 0)
    top = roundUp(reinterpret_cast<uintptr_t>(__heap_base), granule);
  uint64_t pages = (uint64_t{top} + bytes) / pageBytes + 1,
           held = __builtin_wasm_memory_size(0);
  if (pages > held && __builtin_wasm_memory_grow(0, pages - held) == SIZE_MAX)
    return nullptr;
  return reinterpret_cast<void *>(std::exchange(top, top + bytes));
}

void os::release(void *memory, size_t bytes) {
  Gap **link = &gaps;
  auto start = reinterpret_cast<uintptr_t>(memory);
  while (*link && (*link)->getEnd() < start)
    link = &(*link)->next;
  Gap *gap = *link;
  if (gap && gap->getEnd() == start)
    gap->bytes += getUsableSize(bytes);
  else
    gap = *link = new (memory) Gap{gap, getUsableSize(bytes)};
  if (gap->getEnd() == reinterpret_cast<uintptr_t>(gap->next))
    *gap = {gap->next->next, gap->bytes + gap->next->bytes};
  if (gap->getEnd() == top) {
    top = reinterpret_cast<uintptr_t>(gap);
    *link = nullptr;
  }
}

void os::adviseWeights(const void *, size_t) {}

extern "C" {
/// For the inputs that JavaScript copies in.
void *dlc_model_allocate(size_t bytes) { return os::allocate(bytes, granule); }
void dlc_model_release(void *memory, size_t bytes) {
  os::release(memory, bytes);
}

// What LLVM's code calls, and what is not an instruction of string.h.

/// A product of 128 bits.
[[gnu::used]] __uint128_t __multi3(__uint128_t lhs, __uint128_t rhs) {
  auto split = [](auto value, int bits) {
    return std::pair<uint64_t, uint64_t>(value >> bits,
                                         value & (~uint64_t{0} >> (64 - bits)));
  };
  auto [lhsHigh, lhsLow] = split(lhs, 64);
  auto [rhsHigh, rhsLow] = split(rhs, 64);
  auto [a, b] = split(lhsLow, 32);
  auto [c, d] = split(rhsLow, 32);
  // Or LLVM would recognise the product, and call this function for it.
  volatile uint64_t middle = a * d + (b * d >> 32);
  uint64_t other = b * c + (middle & UINT32_MAX);
  uint64_t high = a * c + (middle >> 32) + (other >> 32) + lhsHigh * rhsLow +
                  lhsLow * rhsHigh;
  return __uint128_t{high} << 64 | lhsLow * rhsLow;
}

[[gnu::used]] void *memcpy(void *to, const void *from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
[[gnu::used]] void *memmove(void *to, const void *from, size_t bytes) {
  return __builtin_memmove(to, from, bytes);
}
[[gnu::used]] void *memset(void *to, int value, size_t bytes) {
  return __builtin_memset(to, value, bytes);
}

size_t strlen(const char *text) {
  size_t length = 0;
  while (text[length])
    ++length;
  return length;
}

int strncmp(const char *lhs, const char *rhs, size_t count) {
  for (; count && *lhs && *lhs == *rhs; --count)
    ++lhs, ++rhs;
  return count ? static_cast<uint8_t>(*lhs) - static_cast<uint8_t>(*rhs) : 0;
}

int strcmp(const char *lhs, const char *rhs) {
  return strncmp(lhs, rhs, SIZE_MAX);
}
}
