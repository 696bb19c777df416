// What the runtime uses of inttypes.h.

#ifndef DLC_LIBC_INTTYPES_H
#define DLC_LIBC_INTTYPES_H

#include <stdint.h>

#define PRId64 __INT64_FMTd__
#define PRIu64 __UINT64_FMTu__

#endif // DLC_LIBC_INTTYPES_H
