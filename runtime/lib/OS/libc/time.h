// What libc++ names of time.h.

#ifndef DLC_LIBC_TIME_H
#define DLC_LIBC_TIME_H

using time_t = long long;

#endif // DLC_LIBC_TIME_H
