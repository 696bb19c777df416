// What the runtime uses of string.h.

#ifndef DLC_LIBC_STRING_H
#define DLC_LIBC_STRING_H

#include <stddef.h>

extern "C" {
void *memchr(const void *, int, size_t);
int memcmp(const void *, const void *, size_t);
void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
char *strchr(const char *, int);
int strcmp(const char *, const char *);
size_t strlen(const char *);
int strncmp(const char *, const char *, size_t);
char *strrchr(const char *, int);
size_t strspn(const char *, const char *);
}

#endif // DLC_LIBC_STRING_H
