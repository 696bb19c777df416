// The gradient of a 3x3 filter by Winograd's F(3x3, 4x4).
//
// That gradient is itself a correlation: of the input with the result's
// gradient. Each 4x4 tile of that, and the 6x6 inputs under it, are transformed
// and multiplied point by point. The sum over all tiles is then 36 matrix
// products, of a quarter of the plain one's work, and is transformed back once.

#ifndef DLC_LIB_DIALECT_GRAPH_AUTODIFF_WINOGRADGRADIENT_H
#define DLC_LIB_DIALECT_GRAPH_AUTODIFF_WINOGRADGRADIENT_H

#include "dlc/Dialect/Graph/Builder/Idioms.h"

namespace dlc::graph {

/// Null unless the convolution suits it, and is large enough to gain.
Value getWinogradFilterGradient(GraphBuilder &b, ConvOp op, Value gradient);

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_AUTODIFF_WINOGRADGRADIENT_H
