// FlatBuffers' assertions are off.

#ifndef DLC_LIBC_ASSERT_H
#define DLC_LIBC_ASSERT_H

#define assert(condition) ((void)0)

#endif // DLC_LIBC_ASSERT_H
