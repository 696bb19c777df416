/* Keeps one core's multiply-add units full, to measure its peak. */

#include <immintrin.h>

#ifdef __AVX512F__
typedef __m512 vector;
#define FMA _mm512_fmadd_ps
#else
typedef __m256 vector;
#define FMA _mm256_fmadd_ps
#endif

/* Enough independent sums to hide the latency, and few enough for registers. */
enum { SUMS = 12, LANES = sizeof(vector) / sizeof(float) };

/* Returns how many floating-point operations it did. */
double multiply_add(long steps) {
  vector sums[SUMS], a, b;
  for (int lane = 0; lane < LANES; ++lane) {
    a[lane] = 0.731F + 0.01F * (float)lane;
    b[lane] = 1.377F - a[lane];
  }
  for (int i = 0; i < SUMS; ++i)
    sums[i] = b * (float)i;
  for (long step = 0; step < steps; ++step) {
#pragma unroll
    for (int i = 0; i < SUMS; ++i) {
      vector sum = FMA(a, b, sums[i]);
      __asm__ volatile("" : "+v"(sum));
      sums[i] = sum;
    }
  }
  return 2.0 * LANES * SUMS * (double)steps;
}
