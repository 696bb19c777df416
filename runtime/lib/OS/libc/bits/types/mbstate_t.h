// What libc++ names of wchar.h.

#ifndef DLC_LIBC_BITS_TYPES_MBSTATE_T_H
#define DLC_LIBC_BITS_TYPES_MBSTATE_T_H

struct mbstate_t {};

#endif // DLC_LIBC_BITS_TYPES_MBSTATE_T_H
