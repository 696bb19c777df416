// snprintf, where there is no C library, or several that differ in it.

#include <stdarg.h>
#include <stdio.h>

#define STB_SPRINTF_IMPLEMENTATION
#define STB_SPRINTF_STATIC
#include <stb_sprintf.h>

int vsnprintf(char *text, size_t size, const char *format, va_list arguments) {
  return size ? stbsp_vsnprintf(text, static_cast<int>(size), format, arguments)
              : 0;
}

int snprintf(char *text, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(text, size, format, arguments);
  va_end(arguments);
  return length;
}
