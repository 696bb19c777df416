// Rounds constant weights to codes. Each function gives what those stand for.

#ifndef DLC_LIB_DIALECT_GRAPH_QUANTIZATION_WEIGHTS_H
#define DLC_LIB_DIALECT_GRAPH_QUANTIZATION_WEIGHTS_H

#include "dlc/Dialect/Graph/Builder/Idioms.h"

namespace dlc::graph {

struct Bytes {
  Value dequantize(GraphBuilder &b) const;

  /// Unsigned ones have the zero point 128.
  Value codes;
  Value scales;
};

/// Symmetric, with a scale for each index of the last axis, or else of the
/// first.
Bytes quantizeToBytes(GraphBuilder &b, ConstantOp weights, bool isByRow,
                      bool isUnsigned);

/// For a matrix [K, N], with a scale for each block along K.
Value quantizeToInt4(GraphBuilder &b, ConstantOp weights);

inline ArrayRef<float> getFloats(ConstantOp constant) {
  return {reinterpret_cast<const float *>(constant.getBytes().data()),
          constant.getBytes().size() / sizeof(float)};
}

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_QUANTIZATION_WEIGHTS_H
