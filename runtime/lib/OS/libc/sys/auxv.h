// What the runtime uses of Android's sys/auxv.h.

#ifndef DLC_LIBC_SYS_AUXV_H
#define DLC_LIBC_SYS_AUXV_H

enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };

extern "C" unsigned long getauxval(unsigned long);

#endif // DLC_LIBC_SYS_AUXV_H
