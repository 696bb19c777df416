// How a library recognises a weight that it has built in.

#ifndef DLC_RUNTIME_FINGERPRINT_H
#define DLC_RUNTIME_FINGERPRINT_H

#include <cstddef>
#include <cstdint>

namespace dlc {

/// The 64-bit FNV-1a hash.
constexpr uint64_t takeFingerprint(const char *bytes, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < size; ++i)
    hash = (hash ^ static_cast<uint8_t>(bytes[i])) * 0x100000001b3;
  return hash;
}

} // namespace dlc

#endif // DLC_RUNTIME_FINGERPRINT_H
