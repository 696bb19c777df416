// What the runtime and libc++ name of stdio.h.

#ifndef DLC_LIBC_STDIO_H
#define DLC_LIBC_STDIO_H

#include <stdarg.h>
#include <stddef.h>

#define EOF (-1)

extern "C" {
int remove(const char *);
[[gnu::format(printf, 3, 4)]] int snprintf(char *, size_t, const char *, ...);
int vsnprintf(char *, size_t, const char *, va_list);
}

#endif // DLC_LIBC_STDIO_H
