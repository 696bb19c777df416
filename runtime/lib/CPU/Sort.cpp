// Finds the positions of the least keys, in order.

#include "dlc/Runtime/ProgramABI.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

/// Keeps a few positions in order. Most keys are turned away by one comparison.
static void insertFew(const int64_t *keys, int64_t *order, int64_t size,
                      int64_t count) {
  auto insert = [&](int64_t position, int64_t place) {
    for (; place > 0 && keys[position] < keys[order[place - 1]]; --place)
      order[place] = order[place - 1];
    order[place] = position;
  };
  for (int64_t i = 0; i < count; ++i)
    insert(i, i);
  for (const int64_t *next = keys + count;; ++next) {
    int64_t worst = keys[order[count - 1]];
    next = std::find_if(next, keys + size,
                        [=](int64_t key) { return key < worst; });
    if (next == keys + size)
      return;
    insert(next - keys, count - 1);
  }
}

/// Moves the least `count` of the entries that `getEntry` makes of the
/// positions to the front. Whenever there are twice as many, the better half
/// stays, and the worst key of those turns away most later ones at one
/// comparison.
template <typename GetEntry, typename GetKey, typename IsLess>
static void select(const int64_t *keys, int64_t *entries, int64_t size,
                   int64_t count, GetEntry getEntry, GetKey getKey,
                   IsLess isLess) {
  int64_t room = std::min(size, 2 * count + 32), next = 0;
  for (; next < room; ++next)
    entries[next] = getEntry(next);
  for (int64_t held = room; held > count;) {
    std::nth_element(entries, entries + count - 1, entries + held, isLess);
    auto isBetter = [worst = getKey(entries[count - 1])](int64_t key) {
      return key < worst;
    };
    for (held = count; held < room; entries[held++] = getEntry(next++))
      if (next = std::find_if(keys + next, keys + size, isBetter) - keys;
          next == size)
        break;
  }
}

/// A radix sort of words that are not negative, by their bits from `first` up.
/// Gives whichever of the two arrays holds the result.
static int64_t *sortWords(int64_t *words, int64_t *spare, int64_t count,
                          int first) {
  if (count < 48) {
    // With the default order, libc++ would call its library.
    std::sort(words, words + count, [](int64_t a, int64_t b) { return a < b; });
    return words;
  }
  int64_t differing = 0;
  for (int64_t i = 0; i < count; ++i)
    differing |= words[i] ^ words[0];
  for (int shift = first; shift < 64; shift += 8) {
    auto getDigit = [=](int64_t word) { return word >> shift & 255; };
    if (getDigit(differing) == 0)
      continue;
    int64_t starts[256] = {};
    for (int64_t i = 0; i < count; ++i)
      ++starts[getDigit(words[i])];
    std::exclusive_scan(starts, starts + 256, starts, int64_t{0});
    for (int64_t i = 0; i < count; ++i)
      spare[starts[getDigit(words[i])]++] = words[i];
    std::swap(words, spare);
  }
  return words;
}

void dlc_rt_sort(int64_t *keys, int64_t *order, int64_t size, int64_t count) {
  if (count == 0)
    return;
  if (count <= 16)
    return insertFew(keys, order, size, count);

  // A key and its position usually fit one word, which compares by itself.
  int positionBits = std::bit_width(static_cast<uint64_t>(size));
  uint64_t bias = uint64_t{1} << (62 - positionBits), highBits = 0;
  for (int64_t i = 0; i < size; ++i)
    highBits |= keys[i] + bias;
  if (highBits >= 2 * bias) {
    auto isLess = [=](int64_t i, int64_t j) {
      return keys[i] < keys[j] || (keys[i] == keys[j] && i < j);
    };
    select(
        keys, order, size, count, std::identity(),
        [=](int64_t i) { return keys[i]; }, isLess);
    return std::sort(order, order + count, isLess);
  }
  int64_t positionMask = (int64_t{1} << positionBits) - 1;
  select(
      keys, order, size, count,
      [=](int64_t i) {
        return static_cast<int64_t>(keys[i] + bias) << positionBits | i;
      },
      [=](int64_t word) { return keys[word & positionMask]; }, std::less());
  // If all are wanted, they are still in the order of their positions.
  const int64_t *sorted =
      sortWords(order, keys, count, count == size ? positionBits : 0);
  for (int64_t i = 0; i < count; ++i)
    order[i] = sorted[i] & positionMask;
}
