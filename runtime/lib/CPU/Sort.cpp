// Finds the positions of the least keys, in order.

#include "dlc/Runtime/ProgramABI.h"

#include <algorithm>
#include <functional>

/// Selects from the entries that `getEntry` makes of the positions. Whenever
/// there are twice as many as wanted, the better half stays, and the worst of
/// those turns away most later ones at one comparison.
template <typename GetEntry, typename IsLess>
static void select(int64_t *entries, int64_t size, int64_t count,
                   GetEntry getEntry, IsLess isLess) {
  int64_t room = std::min(size, 2 * count + 32), next = 0;
  for (; next < room; ++next)
    entries[next] = getEntry(next);
  for (int64_t held = room; held > count;) {
    std::nth_element(entries, entries + count - 1, entries + held, isLess);
    int64_t worst = entries[count - 1];
    for (held = count; next < size && held < room; ++next) {
      entries[held] = getEntry(next);
      held += isLess(entries[held], worst);
    }
  }
  std::sort(entries, entries + count, isLess);
}

void dlc_rt_sort(const int64_t *keys, int64_t *order, int64_t size,
                 int64_t count) {
  if (count == 0)
    return;
  // A key of 32 bits and its position make one word, which compares by itself.
  uint64_t highBits = static_cast<uint64_t>(size) >> 32;
  for (int64_t i = 0; i < size; ++i)
    highBits |= (static_cast<uint64_t>(keys[i]) + 0x80000000) >> 32;
  if (highBits != 0)
    return select(order, size, count, std::identity(),
                  [=](int64_t i, int64_t j) {
                    return keys[i] < keys[j] || (keys[i] == keys[j] && i < j);
                  });
  select(
      order, size, count, [=](int64_t i) { return keys[i] << 32 | i; },
      std::less());
  for (int64_t i = 0; i < count; ++i)
    order[i] &= 0xffffffff;
}
