// The fast Fourier transform, in Stockham's form, which needs no reordering.
//
// The data is `[parts, length, columns]`. A stage takes a factor of the length,
// its radix, as a matmul with a small DFT matrix. It then multiplies by the
// twiddle factors, and moves that factor to the columns. A dynamic length is
// factorised as it runs. What remains, a product of large primes, becomes a
// convolution by Bluestein's algorithm.

#include "dlc/Dialect/Graph/Builder/Fourier.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"

#include <numbers>

using namespace dlc;
using namespace dlc::graph;
using Values = GraphBuilder::Values;

static constexpr int64_t maxRadix = 16;
/// A length up to this is one stage.
static constexpr int64_t maxLastRadix = 32;
/// Up to this many products for a row, one matmul beats stages and transposes.
static constexpr int64_t maxDirectProducts = 1 << 16;

namespace {
class Transform {
public:
  Transform(GraphBuilder &b, Type type, int sign)
      : b(b), type(type), sign(sign) {}

  /// `[2, count, parts, length]`: what multiplies each part of each element,
  /// for each part of each term.
  Expr getMatrix(const Dim &count, const Dim &parts, const Dim &length);
  /// Gives `[2, length * columns]`.
  Expr apply(Value x);

private:
  Expr getRoots(const Expr &steps, const Dim &period);
  Expr multiply(const Expr &x, const Expr &y);
  Expr applyStage(Value x, const Dim &radix, const Dim &rest);
  Expr applyStages(Value x);
  Expr applyBluestein(Value x);

  GraphBuilder &b;
  Type type;
  int sign;
};
} // namespace

/// `exp(sign * 2 pi i * steps / period)`, with the parts as a new first axis.
/// Each is a sine of at most a quarter turn, so that zeros come out exact.
Expr Transform::getRoots(const Expr &steps, const Dim &period) {
  Expr turns = insertAxis(b, steps, 0).to(b.getF64Type()) / period;
  Expr part = iotaAlong(b, withSize(getShape(turns), 0, 2), 0);
  turns = turns - part.to(b.getF64Type()) * (0.25 * sign);
  Expr distance = (turns - turns.apply(Fn::Round)).apply(Fn::Abs);
  return ((0.25 - distance) * (2 * std::numbers::pi)).to(type).apply(Fn::Sin);
}

/// Of complex numbers, whose parts are the first axis.
Expr Transform::multiply(const Expr &x, const Expr &y) {
  Expr real = x.slice(0, 0, 1), imaginary = x.slice(0, 1, 1);
  Expr flip = iotaAlong(b, getShape(x), 0).to(type) * 2 - 1;
  return real * y + imaginary * flip * reverse(b, y, 0);
}

Expr Transform::getMatrix(const Dim &count, const Dim &parts,
                          const Dim &length) {
  // The imaginary part is a quarter turn ahead.
  Shape shape = {count, parts, length};
  Expr steps = iotaAlong(b, shape, 0) * iotaAlong(b, shape, 2) % length;
  return getRoots(steps * 4 + iotaAlong(b, shape, 1) * (length * sign),
                  length * 4);
}

/// Takes a length of `radix * rest`, and gives `[2, rest, radix * columns]`.
Expr Transform::applyStage(Value x, const Dim &radix, const Dim &rest) {
  Dim parts = getShape(x).front(), columns = getShape(x).back();
  Expr y(b,
         b.matmul(
             getMatrix(radix, parts, radix).reshape({radix * 2, radix * parts}),
             b.reshape(x, {radix * parts, rest * columns})));
  y = y.lift(b.moveAxis(y.reshape({2, radix, rest, columns}), 1, 2));
  if (rest != 1) {
    Shape shape = {rest, radix, 1};
    y = multiply(y, getRoots(iotaAlong(b, shape, 0) * iotaAlong(b, shape, 1),
                             radix * rest));
  }
  return y.reshape({2, rest, radix * columns});
}

/// 1 if there is no small factor.
static Dim chooseRadix(const Dim &length) {
  auto isZero = [](const Dim &size) { return 1 - min(size, 1); };
  Dim radix = max(length * isZero(max(length - maxLastRadix, 0)), 1);
  for (int64_t factor = 2; factor <= maxRadix; ++factor)
    radix = max(radix, isZero(max(mod(length, factor), 0)) * factor);
  return radix;
}

/// All that there are, and at least one, which makes the data complex.
Expr Transform::applyStages(Value x) {
  Dim length = getShape(x)[1], total = length * getShape(x)[2];
  if (length.isConstant()) {
    Dim radix = chooseRadix(length), rest = floorDiv(length, radix);
    Expr y = applyStage(x, radix, rest);
    return chooseRadix(rest) == 1 ? y : applyStages(y);
  }
  // The loop carries the data flat, with its length and its columns.
  auto unflatten = [&](ValueRange carried) {
    Shape sizes = b.bind(carried[1]);
    return Expr(b, carried[0]).reshape({2, sizes[0], sizes[1]});
  };
  auto step = [&](const Dim &, ValueRange carried) {
    Expr data = unflatten(carried);
    Dim radix = b.bind(b.sizes(chooseRadix(getShape(data)[1]), {})).front();
    Dim rest = b.bind(b.sizes(floorDiv(getShape(data)[1], radix), {})).front();
    Expr y = applyStage(data, radix, rest);
    b.continueIf(min(radix, rest) - 1);
    return Values{y.reshape({2, total}),
                  b.sizes(getShape(y).drop_front(), Dim(2))};
  };
  Value complex = padTo(b, x, {0, 0, 0}, withSize(getShape(x), 0, 2));
  return unflatten(b.loop(64,
                          {b.reshape(complex, {2, total}),
                           b.sizes(getShape(x).drop_front(), Dim(2))},
                          step));
}

/// The least length from `least` on that is a power of 2 times at most 16.
static Dim findSmoothLength(GraphBuilder &b, const Dim &least) {
  if (std::optional<int64_t> known = least.asConstant())
    return static_cast<int64_t>(llvm::alignTo(
        *known, llvm::PowerOf2Ceil(llvm::divideCeil(*known, 16))));
  Expr shift(b, b.iota(40));
  Expr factor = shift.lift(least - 1).apply(Fn::Shr, shift) + 1;
  return b
      .bind((factor <= 16)
                .select(factor.apply(Fn::Shl, shift), maxBoundSize)
                .reduce(Combiner::Min, 0))
      .front();
}

/// Since `2jk = j^2 + k^2 - (k - j)^2`, the transform is a convolution with a
/// chirp, which transforms of any greater length can do.
Expr Transform::applyBluestein(Value x) {
  Dim length = getShape(x)[1], columns = getShape(x)[2];
  Dim padded = findSmoothLength(b, length * 2 - 1);
  auto getChirp = [&](const Expr &j, int direction) {
    return getRoots(insertAxis(b, j * j % (length * 2) * direction, 1),
                    length * 2);
  };
  auto transform = [&](Value y, int direction) {
    return Transform(b, type, direction).applyStages(y).reshape(getShape(y));
  };
  Expr chirp = getChirp({b, b.iota(length)}, 1), position(b, b.iota(padded));
  Expr filter = transform(getChirp(position.atMost(padded - position), -1), -1);
  Expr signal = multiply({b, x}, chirp);
  signal = transform(
      b.pad(signal, signal.lift(0), {0, 0, 0}, {0, padded - length, 0}), -1);
  signal = transform(multiply(signal, filter) / padded, 1);
  return multiply(signal.slice(1, 0, length), chirp);
}

Expr Transform::apply(Value x) {
  Expr y = applyStages(x);
  Shape shape = {2, getShape(x)[1] * getShape(x)[2]};
  return {b, b.branch(
                  min(max(getShape(y)[1] - 1, 0), 1),
                  [&] { return Values{applyBluestein(y).reshape(shape)}; },
                  [&] { return Values{y.reshape(shape)}; })
                 .front()};
}

Expr graph::transformRows(GraphBuilder &b, Value x, const Dim &count,
                          int sign) {
  Transform transform(b, getElementType(x), sign);
  Dim rows = getShape(x)[0], length = getShape(x)[1], parts = getShape(x)[2];
  if (provablyLessEqual(length * parts * count, maxDirectProducts)) {
    Value matrix =
        b.transpose(transform.getMatrix(count, parts, length), {3, 2, 1, 0});
    return Expr(b, b.matmul(mergeFrom(b, x, 1),
                            b.reshape(matrix, {length * parts, count * 2})))
        .reshape({rows, count, 2});
  }
  Expr y = transform.apply(b.transpose(x, {2, 1, 0}));
  return {b, b.transpose(y.reshape({2, length, rows}).slice(1, 0, count),
                         {2, 1, 0})};
}

Expr graph::invertHalfSpectrum(GraphBuilder &b, Value x, const Dim &length) {
  Dim used = min(getShape(x)[1], floorDiv(length, 2) + 1);
  Expr terms = Expr(b, x).slice(1, 0, used);
  // A term counts for its mirror image too.
  Expr position = iotaAlong(b, getShape(terms), 1);
  terms = (position.equals(0) | (position * 2).equals(length))
              .select(terms, terms * 2);
  Value whole = b.pad(terms, terms.lift(0), {0, 0, 0}, {0, length - used, 0});
  return pick(b, transformRows(b, whole, length, 1), 2, 0) / length;
}
