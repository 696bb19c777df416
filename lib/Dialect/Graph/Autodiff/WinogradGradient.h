// The gradient of a 3x3 filter by Winograd's F(3x3, 4x4).
//
// That gradient is itself a correlation: of the input with the result's
// gradient. Each 4x4 tile of that, and the 6x6 inputs under it, are transformed
// and multiplied point by point. The sum over all tiles is then 36 matrix
// products, of a quarter of the plain one's work, and is transformed back once.
//
// The transforms mix all pixels of a tile, so a NaN or a no-data marker reaches
// sums in which the plain form multiplies it by 0. That shows as a result far
// smaller than the terms that gave it, and the plain form then runs instead.

#ifndef DLC_LIB_DIALECT_GRAPH_AUTODIFF_WINOGRADGRADIENT_H
#define DLC_LIB_DIALECT_GRAPH_AUTODIFF_WINOGRADGRADIENT_H

#include "dlc/Dialect/Graph/Builder/Idioms.h"

namespace dlc::graph {

/// Null unless the convolution suits it, and is large enough to gain.
Value getWinogradFilterGradient(GraphBuilder &b, ConvOp op, Value gradient,
                                function_ref<Value()> buildPlain);

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_AUTODIFF_WINOGRADGRADIENT_H
