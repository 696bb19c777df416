// The three transforms of Winograd's minimal filtering F(m, r).

#include "Transforms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace dlc;
using namespace dlc::cpu;
using mlir::ImplicitLocOpBuilder;
using winograd::Transform;
using Line = SmallVector<Value>;

/// The positive point of each pair: the multiples of 1/8 with the least error.
/// For F(4, 3) that is half the error of the usual 1 and 2.
static SmallVector<double, 4> getPairs(Transform transform) {
  const SmallVector<double, 4> pairs[] = {
      {}, {1}, {0.625, 1.5}, {0.5, 1, 2}, {0.375, 0.875, 1.25, 2.375}};
  return pairs[(transform.points - 1) / 2];
}

double Transform::getErrorGrowth() const {
  constexpr double growth[] = {1, 1.3, 2.2, 4.5, 10.4};
  return growth[(points - 1) / 2];
}

/// The coefficients, in powers of x^2, of the product of (x^2 - p^2) over all
/// pairs but one.
static SmallVector<double> getVanishingPolynomial(Transform transform,
                                                  double except) {
  SmallVector<double> coefficients = {1};
  for (double point : getPairs(transform)) {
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

/// Transforms each line along each axis in turn. Before that, an axis has the
/// given `length`.
static Line
transformTile(ArrayRef<Transform> axes, int64_t Transform::*length, Line tile,
              function_ref<Line(Transform, ArrayRef<Value>)> transformLine) {
  // Each turn moves the first axis to the end.
  for (Transform axis : axes) {
    int64_t lines = std::ssize(tile) / (axis.*length);
    Line before = std::exchange(tile, {});
    for (int64_t start : llvm::seq(lines)) {
      Line line = llvm::map_to_vector(llvm::seq(axis.*length), [&](int64_t i) {
        return before[i * lines + start];
      });
      tile.append(axis.points == 1 ? line : transformLine(axis, line));
    }
  }
  return tile;
}

/// Each point takes the inputs times the coefficients of the polynomial that
/// vanishes at all other points. Those of a pair share an even and an odd half.
Line winograd::transformInput(ImplicitLocOpBuilder &builder,
                              ArrayRef<Transform> axes, ArrayRef<Value> tile) {
  auto transformLine = [&](Transform axis, ArrayRef<Value> inputs) {
    auto apply = [&](double except, int64_t lowestPower) {
      SmallVector<double> coefficients = getVanishingPolynomial(axis, except);
      Value sum;
      for (size_t i : llvm::reverse(llvm::seq(coefficients.size())))
        sum = addScaled(builder, sum, coefficients[i],
                        inputs[2 * i + lowestPower]);
      return sum;
    };
    Line line = {apply(0, 0)};
    for (double point : getPairs(axis)) {
      Value even = apply(point, 2);
      Value odd = apply(point, 1);
      line.push_back(addScaled(builder, even, point, odd));
      line.push_back(addScaled(builder, even, -point, odd));
    }
    line.push_back(apply(0, 1));
    return line;
  };
  return transformTile(axes, &Transform::points, Line(tile), transformLine);
}

/// Output i sums the products times their points to the power i.
Line winograd::transformOutput(ImplicitLocOpBuilder &builder,
                               ArrayRef<Transform> axes, ArrayRef<Value> tile) {
  auto transformLine = [&](Transform axis, ArrayRef<Value> products) {
    Line line(axis.getOutputs());
    line.front() = products.front();
    line.back() = products.back();
    for (auto [i, point] : llvm::enumerate(getPairs(axis))) {
      std::array<Value, 2> halves = {
          addScaled(builder, products[2 * i + 1], 1, products[2 * i + 2]),
          addScaled(builder, products[2 * i + 1], -1, products[2 * i + 2])};
      for (auto [power, sum] : llvm::enumerate(line))
        sum =
            addScaled(builder, sum, std::pow(point, power), halves[power % 2]);
    }
    return line;
  };
  return transformTile(axes, &Transform::points, Line(tile), transformLine);
}

/// A filter's value at each point, over that of the point's own polynomial.
Line winograd::transformFilter(ImplicitLocOpBuilder &builder,
                               ArrayRef<Transform> axes, ArrayRef<Value> tile) {
  auto transformLine = [&](Transform axis, ArrayRef<Value> taps) {
    Line line = {addScaled(builder, nullptr,
                           1 / getVanishingPolynomial(axis, 0).front(),
                           taps.front())};
    for (double point : getPairs(axis)) {
      double norm = 2 * point * point;
      for (double other : getPairs(axis))
        norm *= other == point ? 1 : point * point - other * other;
      std::array<Value, 2> halves;
      for (auto [power, tap] : llvm::enumerate(taps))
        halves[power % 2] = addScaled(builder, halves[power % 2],
                                      std::pow(point, power) / norm, tap);
      for (double sign : {1, -1})
        line.push_back(addScaled(builder, halves[0], sign, halves[1]));
    }
    line.push_back(taps.back());
    return line;
  };
  Line wide = llvm::map_to_vector(tile, [&](Value tap) -> Value {
    return mlir::arith::ExtFOp::create(builder, builder.getF64Type(), tap);
  });
  Line points = transformTile(axes, &Transform::taps, wide, transformLine);
  for (Value &point : points)
    point = mlir::arith::TruncFOp::create(builder, builder.getF32Type(), point);
  return points;
}
