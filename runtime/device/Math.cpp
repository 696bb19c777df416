// The scalar functions of kernels on a GPU, which has no C library. Each is
// good to a few units in the last place, with NaN, infinities and denormals
// right. What is seldom hot is computed in double precision for both types.

#include <stdint.h>

static constexpr double infinity = __builtin_inf();
static constexpr double notANumber = __builtin_nan("");
static constexpr double log2e = 1.4426950408889634;

// Constants as sums of doubles, each the rounding error of those before it.
static constexpr double ln2[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
static constexpr double halfPi[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                    -0x1.f1976b7ed8fbcp-110};

static float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
static double fma(double a, double b, double c) {
  return __builtin_fma(a, b, c);
}

template <typename T>
static T abs(T x) {
  return __builtin_elementwise_abs(x);
}

template <typename T>
static T withSignOf(T sign, T magnitude) {
  return __builtin_elementwise_copysign(magnitude, sign);
}

/// NaN stays NaN.
template <typename T>
static T clamp(T x, T low, T high) {
  return __builtin_elementwise_minimum(__builtin_elementwise_maximum(x, low),
                                       high);
}

/// The sum of `coefficient(i) * x^i` for i below `Count`.
template <int Count, typename T, typename Coefficient>
static T sumPowers(T x, Coefficient coefficient) {
  T sum = coefficient(Count - 1);
#pragma unroll
  for (int i = Count - 2; i >= 0; --i)
    sum = fma(sum, x, static_cast<T>(coefficient(i)));
  return sum;
}

static constexpr double invertFactorial(int n) {
  double product = 1;
#pragma unroll
  for (int i = 2; i < 24; ++i)
    product *= i <= n ? i : 1;
  return 1 / product;
}

//===----------------------------------------------------------------------===//
// Powers and logarithms
//===----------------------------------------------------------------------===//

/// The hardware's power of 2, corrected for the rounding of its exponent.
static float exp(float x) {
  constexpr auto high = static_cast<float>(log2e);
  constexpr auto low = static_cast<float>(log2e - high);
  x = clamp(x, -110.F, 89.F);
  float exponent = x * high;
  float error = fma(x, low, fma(x, high, -exponent));
  return __nvvm_ex2_approx_f(exponent) *
         fma(error, static_cast<float>(ln2[0]), 1.F);
}

/// e^(x + tail), as 2^n * e^r with r within ln(2) / 2 of 0.
static double exp(double x, double tail = 0) {
  tail = abs(x) < 750 ? tail : 0;
  x = clamp(x, -750., 750.);
  double n = __builtin_rint(x * log2e);
  double r = fma(n, -ln2[1], fma(n, -ln2[0], x)) + tail;
  // Two factors reach the denormals and infinity, which one cannot.
  int whole = n == n ? static_cast<int>(n) : 0;
  auto power = [](int64_t k) {
    return __builtin_bit_cast(double, (k + 1023) << 52);
  };
  return sumPowers<14>(r, invertFactorial) * power(whole / 2) *
         power(whole - whole / 2);
}

template <typename T>
static T expm1(T x) {
  constexpr int terms = sizeof(T) == 4 ? 9 : 17;
  T series =
      fma(x * x,
          sumPowers<terms>(x, [](int i) { return invertFactorial(i + 2); }), x);
  return x == 0 ? x : abs(x) < T(0.7) ? series : exp(x) - 1;
}

template <typename T>
static T tanh(T x) {
  T power = expm1(2 * clamp(abs(x), T(0), T(20)));
  return withSignOf(x, power / (power + 2));
}

/// Splits a positive x into 2^n * m, with m within a factor of sqrt(2) of 1.
template <typename T, typename Bits>
static T splitExponent(T x, T &n) {
  constexpr int fraction = sizeof(T) == 4 ? 23 : 52;
  constexpr T rootHalf = 0.7071067811865476;
  bool isSmall = x < 1;
  auto bits = __builtin_bit_cast(Bits, isSmall ? x * T(0x1p60) : x);
  Bits exponent = (bits - __builtin_bit_cast(Bits, rootHalf)) >> fraction;
  n = static_cast<T>(static_cast<int>(exponent) - (isSmall ? 60 : 0));
  return __builtin_bit_cast(T, bits - (exponent << fraction));
}

template <typename T>
static T finishLog(T x, T result) {
  return x == 0            ? -T(infinity)
         : x < 0           ? T(notANumber)
         : x < T(infinity) ? result
                           : x;
}

/// n * ln(2) + 2 * atanh(s), where s = (m - 1) / (m + 1).
static float log(float x) {
  float n, m = splitExponent<float, int32_t>(x, n);
  float s = (m - 1) / (m + 1);
  float series = sumPowers<5>(s * s, [](int i) { return 2. / (2 * i + 1); });
  return finishLog(x, fma(n, static_cast<float>(ln2[0]), s * series));
}

/// The same, and in `tail` what the result has rounded off.
static double log(double x, double &tail) {
  double n, m = splitExponent<double, int64_t>(x, n);
  double sum = m + 1, s = (m - 1) / sum;
  double sTail = (fma(-s, sum, m - 1) - s * (m - (sum - 1))) / sum;
  double rest =
      s * s * s * sumPowers<12>(s * s, [](int i) { return 2. / (2 * i + 3); });
  double whole = n * ln2[0], head = whole + 2 * s;
  tail = (whole - head + 2 * s) + fma(n, ln2[0], -whole) + n * ln2[1] +
         2 * sTail * (1 + s * s) + rest;
  double result = head + tail;
  tail -= result - head;
  return finishLog(x, result);
}

static double log(double x) {
  double tail;
  return log(x, tail);
}

template <typename T>
static T log1p(T x) {
  T sum = 1 + x;
  if (sum == 1 || sum == T(infinity))
    return x;
  return sum == 0 ? -T(infinity) : log(sum) + (x - (sum - 1)) / sum;
}

static double pow(double x, double y) {
  if (y == 0 || x == 1 || (x == -1 && abs(y) == infinity))
    return 1;
  bool isWhole = __builtin_rint(y) == y;
  if (x < 0 && x > -infinity && !isWhole)
    return notANumber;
  double tail, logarithm = log(abs(x), tail), exponent = y * logarithm;
  double magnitude = exp(exponent, fma(y, logarithm, -exponent) + y * tail);
  bool isOdd = isWhole && __builtin_rint(y / 2) != y / 2;
  return isOdd ? withSignOf(x, magnitude) : magnitude;
}

//===----------------------------------------------------------------------===//
// The error function
//===----------------------------------------------------------------------===//

/// x * P(x^2) / Q(x^2), a minimax fit up to where erf rounds to 1.
static float erf(float x) {
  constexpr float p[] = {1.1283791F,    0.19040534F,    0.05274856F,
                         0.0037655663F, 0.00028488124F, 2.0500909e-6F};
  constexpr float q[] = {
      1, 0.5020751F, 0.11410864F, 0.014969114F, 0.0011625227F, 3.809168e-5F};
  x = clamp(x, -4.25F, 4.25F);
  float inverse =
      __nvvm_rcp_approx_ftz_f(sumPowers<6>(x * x, [&](int i) { return q[i]; }));
  return clamp(x * (sumPowers<6>(x * x, [&](int i) { return p[i]; }) * inverse),
               -1.F, 1.F);
}

/// Near 0 a series with no negative terms, and beyond that the continued
/// fraction for 1 - erf.
static double erf(double x) {
  constexpr double inverseRootPi = 0.5641895835477563;
  double size = clamp(abs(x), 0., 7.), square = size * size;
  double bell = exp(-square, fma(-size, size, square)) * inverseRootPi;
  bool isNear = size < 1.5;
  double value = isNear ? 1 : size;
#pragma nounroll
  for (int i = isNear ? 30 : 100; i > 0; --i)
    value =
        isNear ? fma(value, square / (i + 0.5), 1.) : size + 0.5 * i / value;
  return withSignOf(x, isNear ? size * (2 * value * bell) : 1 - bell / value);
}

//===----------------------------------------------------------------------===//
// Angles and remainders
//===----------------------------------------------------------------------===//

/// The bits of 2 / pi, from 64 places before its point.
static constexpr uint64_t twoOverPi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0,
    0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

/// Payne and Hanek's reduction: x * 2 / pi, modulo 4, depends on only a window
/// of those bits.
static double reduceLargeAngle(double x, int &quadrant) {
  auto bits = __builtin_bit_cast(uint64_t, x);
  uint64_t significand = (bits & (~uint64_t{0} >> 12)) | uint64_t{1} << 52;
  int start = static_cast<int>(bits >> 52) - 1075 - 2 + 64;
  auto window = [&](int word) {
    const uint64_t *words = twoOverPi + start / 64 + word;
    return words[0] << start % 64 | words[1] >> 1 >> (63 - start % 64);
  };
  uint64_t carried = __nvvm_mulhi_ull(significand, window(2));
  uint64_t low = significand * window(1) + carried;
  uint64_t high = significand * window(0) +
                  __nvvm_mulhi_ull(significand, window(1)) + (low < carried);
  quadrant = static_cast<int>((high + (uint64_t{1} << 61)) >> 62);
  auto fraction = static_cast<int64_t>(high << 2 | low >> 62);
  return fma(static_cast<double>(low << 2), 0x1p-64,
             static_cast<double>(fraction)) *
         (halfPi[0] * 0x1p-64);
}

/// sin(|x| + turns * pi / 2)
static double turnedSine(double x, int turns) {
  x = abs(x);
  if (!(x < infinity))
    return notANumber;
  int quadrant;
  if (x < 0x1p30) {
    double n = __builtin_rint(x * (1 / halfPi[0]));
    quadrant = static_cast<int>(n);
    x = fma(-n, halfPi[2], fma(-n, halfPi[1], fma(-n, halfPi[0], x)));
  } else {
    x = reduceLargeAngle(x, quadrant);
  }
  quadrant += turns;
  double value =
      quadrant & 1
          ? sumPowers<10>(-x * x, [](int i) { return invertFactorial(2 * i); })
          : x * sumPowers<9>(-x * x,
                             [](int i) { return invertFactorial(2 * i + 1); });
  return quadrant & 2 ? -value : value;
}

static double sin(double x) { return withSignOf(x, 1.) * turnedSine(x, 0); }
static double cos(double x) { return turnedSine(x, 1); }

/// Halves the angle once, after which its series is short.
static double atan(double x) {
  double t = abs(x) > 1 ? 1 / abs(x) : abs(x);
  double twice = 2 * t / (1 + __builtin_sqrt(fma(t, t, 1.)));
  double angle = twice * sumPowers<21>(-twice * twice / 4,
                                       [](int i) { return 1. / (2 * i + 1); });
  return withSignOf(x, abs(x) > 1 ? halfPi[0] - angle + halfPi[1] : angle);
}

static double asin(double x) {
  return atan(x / __builtin_sqrt(fma(-x, x, 1.)));
}
static double acos(double x) {
  return 2 * atan(__builtin_sqrt((1 - x) / (1 + x)));
}

/// Exact: each step takes up to 50 bits off the quotient.
static double fmod(double x, double y) {
  double rest = abs(x), divisor = abs(y);
  if (!(rest < infinity && divisor > 0))
    return notANumber;
  while (rest >= divisor) {
    double step = divisor;
    while (step * 0x1p50 < rest)
      step *= 0x1p50;
    rest = fma(-__builtin_trunc(rest / step), step, rest);
    rest += rest < 0 ? step : 0;
  }
  return withSignOf(x, rest);
}

#define DLC_EXPORT(name)                                                       \
  float dlc_##name##_f32(float x) { return static_cast<float>(name(x)); }      \
  double dlc_##name##_f64(double x) { return name(x); }

#define DLC_EXPORT_BINARY(exported, name)                                      \
  float dlc_##exported##_f32(float x, float y) {                               \
    return static_cast<float>(name(x, y));                                     \
  }                                                                            \
  double dlc_##exported##_f64(double x, double y) { return name(x, y); }

// Named after MLIR's operations.
extern "C" {
DLC_EXPORT(acos)
DLC_EXPORT(asin)
DLC_EXPORT(atan)
DLC_EXPORT(cos)
DLC_EXPORT(erf)
DLC_EXPORT(exp)
DLC_EXPORT(expm1)
DLC_EXPORT(log)
DLC_EXPORT(log1p)
DLC_EXPORT(sin)
DLC_EXPORT(tanh)
DLC_EXPORT_BINARY(powf, pow)
DLC_EXPORT_BINARY(remf, fmod)

float dlc_exp2_f32(float x) { return __nvvm_ex2_approx_ftz_f(x); }
}
