// `kernel.sort` on a GPU. All threads of a block call it together.

#include <stdint.h>

namespace {
struct Sorter {
  bool isLess(int64_t i, int64_t j) const {
    return keys[i] < keys[j] || (keys[i] == keys[j] && i < j);
  }

  /// Puts the lesser of two positions first.
  void exchange(int64_t *first, int64_t *second) const {
    if (int64_t i = *first, j = *second; isLess(j, i)) {
      *first = j;
      *second = i;
    }
  }

  void sortAll() const;
  void selectLeast(int64_t count) const;

  const int64_t *keys;
  int64_t *order;
  int64_t size;
  int64_t thread = __nvvm_read_ptx_sreg_tid_x();
  int64_t threads = __nvvm_read_ptx_sreg_ntid_x();
};
} // namespace

/// Batcher's bitonic network, in the form whose exchanges all point one way.
/// Places past the end can then stand for keys that are larger than any.
void Sorter::sortAll() const {
  for (int64_t i = thread; i < size; i += threads)
    order[i] = i;
  for (int64_t sorted = 1; sorted < size; sorted *= 2) {
    for (int64_t gap = sorted; gap > 0; gap /= 2) {
      __syncthreads();
      for (int64_t pair = thread;; pair += threads) {
        int64_t i = 2 * pair - (pair & (gap - 1));
        int64_t j = i ^ (gap == sorted ? 2 * gap - 1 : gap);
        if (i >= size)
          break;
        if (j < size)
          exchange(order + i, order + j);
      }
    }
  }
}

/// A tournament for each place, among the keys above the last winner. The
/// entrants lie in `order`, behind the result.
void Sorter::selectLeast(int64_t count) const {
  int64_t *entrants = order + count;
  for (int64_t place = 0, winner = -1; place < count; ++place) {
    int64_t best = -1;
    for (int64_t i = thread; i < size; i += threads)
      if ((winner < 0 || isLess(winner, i)) && (best < 0 || isLess(i, best)))
        best = i;
    entrants[thread] = best;
    for (int64_t half = threads / 2; half > 0; half /= 2) {
      __syncthreads();
      if (thread < half && entrants[thread] < 0)
        entrants[thread] = entrants[thread + half];
      else if (thread < half && entrants[thread + half] >= 0)
        exchange(entrants + thread, entrants + thread + half);
    }
    __syncthreads();
    winner = entrants[0];
    if (thread == 0)
      order[place] = winner;
    __syncthreads();
  }
}

/// The block's threads are a power of two.
extern "C" void dlc_sort(const int64_t *keys, int64_t *order, int64_t size,
                         int64_t count) {
  Sorter sorter{keys, order, size};
  __syncthreads();
  if (count <= 64 && size >= count + 2 * sorter.threads)
    sorter.selectLeast(count);
  else
    sorter.sortAll();
  __syncthreads();
}
