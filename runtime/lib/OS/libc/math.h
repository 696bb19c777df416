// What the runtime and libc++ name of math.h.

#ifndef DLC_LIBC_MATH_H
#define DLC_LIBC_MATH_H

enum { FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL };
#define HUGE_VALF __builtin_inff()
#define INFINITY __builtin_inff()

extern "C" float expf(float);

#endif // DLC_LIBC_MATH_H
