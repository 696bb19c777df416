// Sees a tensor as the 8-bit codes that it was dequantised from.

#ifndef DLC_LIB_DIALECT_GRAPH_TRANSFORMS_QUANTIZED_H
#define DLC_LIB_DIALECT_GRAPH_TRANSFORMS_QUANTIZED_H

#include "dlc/Dialect/Graph/Builder/Idioms.h"

namespace dlc::graph {

inline bool isByte(Type type) { return type.isInteger(8); }

inline Type getOtherSign(Type byte) {
  return mlir::IntegerType::get(byte.getContext(), 8,
                                byte.isUnsignedInteger()
                                    ? mlir::IntegerType::Signless
                                    : mlir::IntegerType::Unsigned);
}

/// The least and greatest element that an integer tensor can have.
std::pair<double, double> getRange(Value tensor);

/// Between signed and unsigned codes: adds or subtracts 128.
Value flipSign(GraphBuilder &b, Value codes);

/// `(codes - zero) * scale`. The parameters have the rank of the codes, with
/// size 1 along each axis that they do not vary along.
struct Quantized {
  /// As a tensor of `type`, which is `i32` or `f32`.
  Value dequantize(GraphBuilder &b, Type type) const;
  /// The same numbers, in codes of the other signedness.
  Quantized flip(GraphBuilder &b) const;
  bool variesAlong(int64_t axis) const {
    return getShape(zero)[axis] != 1 || getShape(scale)[axis] != 1;
  }
  bool isPerTensor() const {
    return product(getShape(zero)) == 1 && product(getShape(scale)) == 1;
  }
  /// Whether a code could stand for 0.
  bool hasCodeForZero() const;

  Value codes;
  /// Of `i32` and `f32`.
  Value zero, scale;
  bool isScaled = false;
};

/// Follows a value back to its codes, through data movement and max pooling.
/// It repeats those operations on the codes, and leaves the originals alone.
class CodeTracer {
public:
  std::optional<Quantized> trace(Value value, int depth = 0);

private:
  std::optional<Quantized> traceArithmetic(GraphBuilder &b, ElementwiseOp op,
                                           int depth);
  std::optional<Quantized> traceConcat(GraphBuilder &b, ConcatOp op, int depth);
  std::optional<Quantized> tracePool(GraphBuilder &b, PoolOp op, int depth);

  DenseMap<Value, std::optional<Quantized>> known;
};

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_TRANSFORMS_QUANTIZED_H
