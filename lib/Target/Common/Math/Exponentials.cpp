// Powers, logarithms and the error function.

#include "Floats.h"
#include "dlc/Target/Common/MathLibrary.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace dlc;

/// ln(2) in two parts, the first short enough that its products with exponents
/// are exact.
static std::pair<double, double> splitLn2(const Number &like) {
  constexpr double roundingError = 0x1.abc9e3b39803fp-56;
  double coarse = like.isSingle() ? 0x1.62ep-1 : 0x1.62e42feep-1;
  return {coarse, std::numbers::ln2 - coarse + roundingError};
}

/// `n` and `r` such that `x = n * ln(2) + r`, with `|r| <= ln(2) / 2`.
static std::pair<Number, Number> reduceByLn2(const Number &x) {
  auto [coarse, fine] = splitLn2(x);
  Number n = x.fma(std::numbers::log2e, getRounder(x)) - getRounder(x);
  return {n, n.fma(-fine, n.fma(-coarse, x))};
}

/// Two factors reach the denormals and infinity, which one cannot.
Number MathLibrary::scale(Number x, const Number &exponent) const {
  double biased = getRounder(x) + (x.isSingle() ? 127 : 1023);
  Number half = exponent.fma(0.5, biased);
  for (const Number &part : {half, exponent - (half - 2 * biased)})
    x = x * (part.bitcast() << getFractionBits(x)).bitcast();
  return x;
}

Number MathLibrary::exp(const Number &x) const {
  auto [n, r] =
      reduceByLn2(x.isSingle() ? x.clamp(-110, 89) : x.clamp(-750, 750));
  return scale(x.isSingle() ? evaluatePolynomial(r, {1, 1, 0.49999994,
                                                     0.16666521, 0.04166839,
                                                     0.008368736, 0.001381456})
                            : sumTaylorSeries(r, 0, 1, 14),
               n);
}

/// `2^n * expm1(r) + 2^n - 1`, from halves, since `2^n` may overflow alone.
Number MathLibrary::expm1(const Number &x) const {
  auto [n, r] = reduceByLn2(x.clamp(-40, x.isSingle() ? 89 : 710));
  Number near = (r * r).fma(sumTaylorSeries(r, 2, 1, x.isSingle() ? 6 : 12), r);
  Number half = scale(x.lift(0.5), n);
  return (x.abs() < 0x1p-54).select(x, half.fma(near, half - 0.5) * 2);
}

Number MathLibrary::tanh(const Number &x) const {
  Number power = expm1((x.abs() * 2).clamp(0, 40));
  return (power / (power + 2)).withSignOf(x);
}

/// `n` and `m` such that a positive `x` is `2^n * m`, with `m` within a factor
/// of sqrt(2) of 1.
static std::pair<Number, Number> splitExponent(const Number &x) {
  int fraction = getFractionBits(x);
  Number isDenormal = x < (x.isSingle() ? 0x1p-126 : 0x1p-1022);
  Number bits = isDenormal.select(x * 0x1p54, x).bitcast();
  Number exponent =
      (bits - x.lift(std::numbers::sqrt2 / 2).bitcast()) >> fraction;
  Number n = exponent.to(x.getBuilder().getI32Type()).to(x.getElementType());
  return {isDenormal.select(n - 54, n),
          (bits - (exponent << fraction)).bitcast()};
}

/// The terms of `2 * atanh(s) / s` from the `first` on, over that one's power.
static Number sumAtanhSeries(const Number &square, int first, int count) {
  return evaluatePolynomial(
      square, llvm::map_to_vector(llvm::seq(first, first + count),
                                  [](int i) { return 2. / (2 * i + 1); }));
}

/// The logarithm, given `result` for an `x` that is positive and finite.
static Number finishLog(const Number &x, const Number &result) {
  return (x < 0).select(
      NAN, x.equals(0).select(-HUGE_VAL, (x < HUGE_VAL).select(result, x)));
}

/// `n * ln(2) + 2 * atanh(s)`, where `s = (m - 1) / (m + 1)`.
static Number sumLog(const Number &n, const Number &m, int terms) {
  Number s = (m - 1) / (m + 1);
  return n.fma(std::numbers::ln2, s * sumAtanhSeries(s * s, 0, terms));
}

Number MathLibrary::log(const Number &x) const {
  auto [n, m] = splitExponent(x);
  return finishLog(x, sumLog(n, m, x.isSingle() ? 5 : 11));
}

/// Corrects for what adding 1 rounds off.
Number MathLibrary::log1p(const Number &x) const {
  Number sum = x + 1;
  auto [n, m] = splitExponent(sum);
  Number result = sumLog(n, m, x.isSingle() ? 5 : 11) + (x - (sum - 1)) / sum;
  return x.equals(0).select(x, finishLog(sum, result));
}

// A power's exponent multiplies the error of its logarithm, so these two take
// that in twice the precision. `x` is not negative.

Number MathLibrary::raiseSingle(const Number &x, const Number &y) const {
  Type single = x.getElementType(), wide = x.getBuilder().getF64Type();
  auto [exponent, m] = splitExponent(x);
  Number logarithm =
      sumLog(finishLog(x, exponent).to(wide), m.to(wide), /*terms=*/6);
  auto [n, r] = reduceByLn2((logarithm * y.to(wide)).clamp(-110, 89));
  return scale(sumTaylorSeries(r, 0, 1, 9), n).to(single);
}

Number MathLibrary::raiseDouble(const Number &x, const Number &y) const {
  auto [exponent, m] = splitExponent(x);
  Number zero = x.lift(0), above = m - 1, sum = m + 1;
  Number ratio = above / sum, product = ratio * sum;
  Pair s{ratio, (above - product - getProductError(ratio, sum, product) -
                 ratio * (m - (sum - 1))) /
                    sum};
  Pair square = multiply(s, s);
  Pair series = add({x.lift(2. / 3), x.lift(0x1.5555555555555p-55)},
                    {square.head * sumAtanhSeries(square.head, 2, 11), zero});
  auto [coarse, fine] = splitLn2(x);
  Pair logarithm =
      add({exponent * coarse, exponent * fine},
          add({s.head * 2, s.tail * 2}, multiply(multiply(square, s), series)));
  logarithm = add({logarithm.head, zero}, {logarithm.tail, zero});
  Pair power =
      multiply({finishLog(x, logarithm.head), logarithm.tail}, {y, zero});
  auto [n, r] = reduceByLn2(power.head.clamp(-750, 750));
  r = (power.head.abs() < 750).select(r + power.tail, r);
  return scale(sumTaylorSeries(r, 0, 1, 14), n);
}

Number MathLibrary::pow(const Number &x, const Number &y) const {
  auto isWhole = [](const Number &number) {
    return number.apply<mlir::math::FloorOp>().equals(number);
  };
  Number size = x.abs();
  Number result = x.isSingle() ? raiseSingle(size, y) : raiseDouble(size, y);
  result =
      isWhole(y).select(isWhole(y * 0.5).select(result, result.withSignOf(x)),
                        ((x < 0) & (size < HUGE_VAL)).select(NAN, result));
  Number isOne =
      y.equals(0) | x.equals(1) | (size.equals(1) & y.abs().equals(HUGE_VAL));
  return isOne.select(1, result);
}

Number MathLibrary::erf(const Number &x) const {
  if (x.isSingle()) {
    // The fit goes on to pass 1, so that clamping makes the limit exact.
    Number z = x.clamp(-4.25, 4.25), square = z * z;
    Number p =
        evaluatePolynomial(square, {1.1283791, 0.19040534, 0.05274856,
                                    0.0037655663, 0.00028488124, 2.0500909e-6});
    Number q =
        evaluatePolynomial(square, {1, 0.5020751, 0.11410864, 0.014969114,
                                    0.0011625227, 3.809168e-5});
    return divideRoughly(z * p, q).clamp(-1, 1);
  }
  Number z = x.abs().clamp(0, 6), square = z * z;
  Number near =
      z * evaluatePolynomial(square,
                             {1.1283791670955126, -0.37612638903183543,
                              0.11283791670945006, -0.02686617064323777,
                              0.0052239776071164225, -0.0008548325975389692,
                              0.00012055294904839707, -1.492473690741966e-05,
                              1.6447424703317362e-06, -1.6208483801871705e-07,
                              1.3720064546777686e-08, -7.795898827002142e-10});
  // erfc(z) * exp(z^2), which changes slowly.
  Number scaled = evaluatePolynomial(
      (z - 2.5) / (z + 2.5),
      {0.2108063640611436, -0.37173673394897294, 0.2517131932174488,
       -0.12503305237891782, 0.03992253907546523, -0.003993701160123029,
       -0.0026423659518134547, 0.0008759152875774328, 0.0002283799633257643,
       -0.00012887483134837842, -3.4175718896856294e-05, 1.8596747731144528e-05,
       7.499735050763299e-06, -2.2328516517555215e-06, -1.587633893127344e-06});
  return (z < 1).select(near, 1 - scaled * exp(-square)).withSignOf(x);
}
