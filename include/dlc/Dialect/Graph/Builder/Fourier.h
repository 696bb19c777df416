// The fast Fourier transform, out of matmuls, for any length.

#ifndef DLC_DIALECT_GRAPH_BUILDER_FOURIER_H
#define DLC_DIALECT_GRAPH_BUILDER_FOURIER_H

#include "dlc/Dialect/Graph/Builder/Expr.h"

namespace dlc::graph {

/// Takes `[rows, length, parts]`, where the parts are a real one and perhaps an
/// imaginary one. Gives the first `count` terms of each row's transform, as
/// `[rows, count, 2]`. `sign` is that of the exponent, and nothing is scaled.
Expr transformRows(GraphBuilder &b, Value x, const Dim &count, int sign);

/// The real `[rows, length]` whose transform starts with the terms of `x`,
/// which is `[rows, terms, 2]`. The other terms mirror those, or are 0.
Expr invertHalfSpectrum(GraphBuilder &b, Value x, const Dim &length);

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_BUILDER_FOURIER_H
