// When the compiler and the runtime ask the system for huge pages.

#ifndef DLC_RUNTIME_HUGEPAGES_H
#define DLC_RUNTIME_HUGEPAGES_H

#include <stddef.h>

namespace dlc {

inline constexpr size_t hugePageBytes = size_t{2} << 20;

/// Aligning weights can add a huge page to a library, which is then a tenth.
inline constexpr size_t leastWeightsForHugePages = 10 * hugePageBytes;

} // namespace dlc

#endif // DLC_RUNTIME_HUGEPAGES_H
