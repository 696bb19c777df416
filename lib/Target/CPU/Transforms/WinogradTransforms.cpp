// The three transforms of Winograd's minimal filtering F(m, 3).

#include "WinogradTransforms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace dlc;
using namespace dlc::cpu;
using mlir::ImplicitLocOpBuilder;
using Line = SmallVector<Value>;

/// For F(4, 3), these points have half the error of the usual 1 and 2.
WinogradTransforms::WinogradTransforms(int64_t outputs)
    : pairs(outputs == 2 ? SmallVector<double, 2>{1}
                         : SmallVector<double, 2>{0.625, 1.5}) {}

/// The coefficients, in powers of x^2, of the product of (x^2 - p^2) over all
/// pairs but one.
SmallVector<double>
WinogradTransforms::getVanishingPolynomial(double except) const {
  SmallVector<double> coefficients = {1};
  for (double point : pairs) {
    if (point == except)
      continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t i = 0; i + 1 < coefficients.size(); ++i)
      coefficients[i] -= point * point * coefficients[i + 1];
  }
  return coefficients;
}

/// sum + factor * x, where a null sum is zero.
static Value addScaled(ImplicitLocOpBuilder &builder, Value sum, double factor,
                       Value x) {
  namespace arith = mlir::arith;
  if (sum && factor == -1)
    return arith::SubFOp::create(builder, sum, x);
  if (factor == 1)
    return sum ? arith::AddFOp::create(builder, sum, x) : x;
  Value scale = arith::ConstantOp::create(
      builder, builder.getFloatAttr(x.getType(), factor));
  if (!sum)
    return arith::MulFOp::create(builder, scale, x);
  return mlir::math::FmaOp::create(builder, scale, x, sum);
}

/// Transforms each column of a square, and then each row.
static Line transformSquare(ArrayRef<Value> square, int64_t side,
                            function_ref<Line(ArrayRef<Value>)> transform) {
  SmallVector<Line> columns;
  for (int64_t x : llvm::seq(side))
    columns.push_back(transform(llvm::map_to_vector(
        llvm::seq(side), [&](int64_t y) { return square[y * side + x]; })));
  Line result;
  for (size_t y : llvm::seq(columns.front().size()))
    result.append(transform(llvm::map_to_vector(
        columns, [&](const Line &column) { return column[y]; })));
  return result;
}

/// Each point takes the inputs times the coefficients of the polynomial that
/// vanishes at all other points. Those of a pair share an even and an odd half.
Line WinogradTransforms::transformInput(ImplicitLocOpBuilder &builder,
                                        ArrayRef<Value> tile) const {
  return transformSquare(tile, getPoints(), [&](ArrayRef<Value> inputs) {
    auto apply = [&](double except, int64_t lowestPower) {
      SmallVector<double> coefficients = getVanishingPolynomial(except);
      Value sum;
      for (size_t i : llvm::reverse(llvm::seq(coefficients.size())))
        sum = addScaled(builder, sum, coefficients[i],
                        inputs[2 * i + lowestPower]);
      return sum;
    };
    Line line = {apply(0, 0)};
    for (double point : pairs) {
      Value even = apply(point, 2);
      Value odd = apply(point, 1);
      line.push_back(addScaled(builder, even, point, odd));
      line.push_back(addScaled(builder, even, -point, odd));
    }
    line.push_back(apply(0, 1));
    return line;
  });
}

/// Output i sums the products times their points to the power i.
Line WinogradTransforms::transformOutput(ImplicitLocOpBuilder &builder,
                                         ArrayRef<Value> tile) const {
  return transformSquare(tile, getPoints(), [&](ArrayRef<Value> products) {
    Line line(getOutputs());
    line.front() = products.front();
    line.back() = products.back();
    for (auto [i, point] : llvm::enumerate(pairs)) {
      std::array<Value, 2> halves = {
          addScaled(builder, products[2 * i + 1], 1, products[2 * i + 2]),
          addScaled(builder, products[2 * i + 1], -1, products[2 * i + 2])};
      for (auto [power, sum] : llvm::enumerate(line))
        sum =
            addScaled(builder, sum, std::pow(point, power), halves[power % 2]);
    }
    return line;
  });
}

/// A filter's value at each point, over that of the point's own polynomial.
SmallVector<std::array<double, 3>> WinogradTransforms::getFilterMatrix() const {
  SmallVector<std::array<double, 3>> matrix = {
      {1 / getVanishingPolynomial(0).front(), 0, 0}};
  for (double point : pairs) {
    double norm = 2 * point * point;
    for (double other : pairs)
      norm *= other == point ? 1 : point * point - other * other;
    for (double x : {point, -point})
      matrix.push_back({1 / norm, x / norm, x * x / norm});
  }
  matrix.push_back({0, 0, 1});
  return matrix;
}

Line WinogradTransforms::transformFilter(ImplicitLocOpBuilder &builder,
                                         ArrayRef<Value> taps) const {
  Line wide = llvm::map_to_vector(taps, [&](Value tap) -> Value {
    return mlir::arith::ExtFOp::create(builder, builder.getF64Type(), tap);
  });
  Line points = transformSquare(wide, 3, [&](ArrayRef<Value> three) {
    Line line;
    for (const auto &factors : getFilterMatrix()) {
      Value &sum = line.emplace_back();
      for (auto [factor, tap] : llvm::zip(factors, three))
        sum = addScaled(builder, sum, factor, tap);
    }
    return line;
  });
  for (Value &point : points)
    point = mlir::arith::TruncFOp::create(builder, builder.getF32Type(), point);
  return points;
}
