// What libc++ and FlatBuffers name of stdlib.h.

#ifndef DLC_LIBC_STDLIB_H
#define DLC_LIBC_STDLIB_H

#include <stddef.h>

struct ldiv_t {};
struct lldiv_t {};

extern "C" {
void free(void *);
ldiv_t ldiv(long, long);
lldiv_t lldiv(long long, long long);
}

inline void *bsearch(const void *key, const void *items, size_t count,
                     size_t size, int (*compare)(const void *, const void *)) {
  for (size_t first = 0; first < count;) {
    size_t middle = first + (count - first) / 2;
    const char *item = static_cast<const char *>(items) + middle * size;
    int order = compare(key, item);
    if (order == 0)
      return const_cast<char *>(item);
    (order < 0 ? count : first) = middle + (order > 0);
  }
  return nullptr;
}

#endif // DLC_LIBC_STDLIB_H
