// Short ways to build what front ends and gradients often need.

#ifndef DLC_DIALECT_GRAPH_BUILDER_IDIOMS_H
#define DLC_DIALECT_GRAPH_BUILDER_IDIOMS_H

#include "dlc/Dialect/Graph/Builder/Expr.h"

namespace dlc::graph {

inline SmallVector<int64_t> getAxesFrom(int64_t first, Value x) {
  return llvm::to_vector(llvm::seq(first, getRank(x)));
}

/// The shape with another size on one axis.
inline Shape withSize(ArrayRef<Dim> shape, int64_t axis, const Dim &size) {
  Shape changed(shape);
  changed[axis] = size;
  return changed;
}

inline Expr fill(GraphBuilder &b, Type type, double value,
                 ArrayRef<Dim> shape) {
  return {b, b.broadcastTo(b.scalar(type, value), shape)};
}

/// Adds trailing axes of size 1, so that `x` broadcasts from `axis` on against
/// a tensor of rank `rank`.
inline Value alignTo(GraphBuilder &b, Value x, int64_t axis, int64_t rank) {
  Shape shape(getShape(x));
  shape.resize(std::max(std::ssize(shape), rank - axis), 1);
  return b.reshape(x, shape);
}

/// The index along `axis`, to broadcast against a tensor of this shape.
inline Expr iotaAlong(GraphBuilder &b, ArrayRef<Dim> shape, int64_t axis) {
  return {b, alignTo(b, b.iota(shape[axis]), axis, std::ssize(shape))};
}

/// Merges the axes from `axis` on into one.
inline Value mergeFrom(GraphBuilder &b, Value x, int64_t axis) {
  Shape shape(getShape(x).take_front(axis));
  shape.push_back(product(getShape(x).drop_front(axis)));
  return b.reshape(x, shape);
}

inline Expr flatten(GraphBuilder &b, Value x) {
  return {b, mergeFrom(b, x, 0)};
}

inline Expr insertAxis(GraphBuilder &b, Value x, int64_t axis) {
  Shape shape(getShape(x));
  shape.insert(shape.begin() + axis, 1);
  return {b, b.reshape(x, shape)};
}

/// Element `index` along an axis, without that axis.
inline Expr pick(GraphBuilder &b, Value x, int64_t axis, const Dim &index) {
  Shape shape(getShape(x));
  shape.erase(shape.begin() + axis);
  return {b, b.reshape(b.sliceAxis(x, axis, index, 1), shape)};
}

/// Joins tensors along a new last axis.
inline Expr stack(GraphBuilder &b, ArrayRef<Value> parts) {
  int64_t axis = getRank(parts.front());
  return {b, b.concat(llvm::map_to_vector(parts,
                                          [&](Value part) -> Value {
                                            return insertAxis(b, part, axis);
                                          }),
                      axis)};
}

inline Value reverse(GraphBuilder &b, Value x, int64_t axis) {
  const Dim &size = getShape(x)[axis];
  return b.sliceAxis(x, axis, size - 1, size, -1);
}

/// A view with `size` elements along `axis`. `source` says where each is in
/// `x`, as a formula of `Dim::index(axis)`.
inline Value reindexAxis(GraphBuilder &b, Value x, int64_t axis,
                         const Dim &source, const Dim &size) {
  Shape same =
      llvm::map_to_vector<4>(llvm::seq<unsigned>(getRank(x)), Dim::index);
  return b.reindex(x, withSize(same, axis, source),
                   withSize(getShape(x), axis, size));
}

/// Surrounds `x` with zeros. The caller knows that it fits.
inline Value padTo(GraphBuilder &b, Value x, ArrayRef<Dim> low,
                   ArrayRef<Dim> shape) {
  if (getShape(x) == shape)
    return x;
  return PadOp::create(b, getTensorType(x).withShape(shape), x,
                       b.scalar(getElementType(x), 0), low);
}

/// Puts `stride - 1` zeros after each element along `axis`.
inline Value spread(GraphBuilder &b, Value x, int64_t axis, int64_t stride) {
  Value split = insertAxis(b, x, axis + 1);
  return b.reshape(padTo(b, split, Shape(getRank(split), 0),
                         withSize(getShape(split), axis + 1, stride)),
                   withSize(getShape(x), axis, getShape(x)[axis] * stride));
}

/// How many of `start`, `start + step` and so on come before `stop`, for any
/// `i64`s but a step of 0. The distance may need all 64 bits.
inline Expr countSteps(GraphBuilder &b, const Expr &start, const Expr &stop,
                       const Expr &step) {
  Type wide = b.getIntegerType(64, /*isSigned=*/false);
  Expr isUp = step > 0;
  Expr low = isUp.select(start, stop), high = isUp.select(stop, start);
  Expr stride = step.apply(Fn::Abs).to(wide).atLeast(1);
  Expr count = ((high - low).to(wide) - 1) / stride + 1;
  return (low < high).select(count.atMost(maxBoundSize).toIndex(), 0);
}

/// The fields of `bits` bits in each byte, lowest first, as `i32` elements that
/// follow each other along `axis`.
inline Value unpackBits(GraphBuilder &b, Value bytes, int64_t axis,
                        int64_t bits) {
  if (bits == 8)
    return b.convert(bytes, b.getI32Type());
  Shape shape(getShape(bytes));
  Shape spread = shape;
  spread.insert(spread.begin() + axis + 1, 1);
  Shape places(shape.size() - axis, 1);
  places.front() = 8 / bits;
  shape[axis] *= 8 / bits;

  Value shifts = b.reshape(b.convert(b.iota(8 / bits), b.getI32Type()), places);
  Value shifted =
      b.apply(Fn::Shr, {b.convert(b.reshape(bytes, spread), b.getI32Type()),
                        b.apply(Fn::Mul, shifts, static_cast<double>(bits))});
  return b.reshape(b.apply(Fn::And, shifted, (1 << bits) - 1), shape);
}

/// For each axis, the positions of the elements that are not 0, in row-major
/// order. Their number gets a name.
SmallVector<Value> findNonZero(GraphBuilder &b, Value x);

/// The arithmetic shift, which keeps the sign.
inline Expr shiftRight(const Expr &x, Value amount) {
  Expr sign = (x < 0).select(x.lift(-1), 0);
  return (x ^ sign).apply(Fn::Shr, amount) ^ sign;
}

/// `log(1 + exp(x))`, with no overflow, and with the right slope at 0.
inline Expr softplus(const Expr &x) {
  return x.atLeast(0) + (x > 0).select(-x, x).apply(Fn::Exp).apply(Fn::Log1p);
}

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_BUILDER_IDIOMS_H
