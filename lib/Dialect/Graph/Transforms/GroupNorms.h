// Repeats a group or instance norm with its channels last.

#ifndef DLC_LIB_DIALECT_GRAPH_TRANSFORMS_GROUPNORMS_H
#define DLC_LIB_DIALECT_GRAPH_TRANSFORMS_GROUPNORMS_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"

namespace dlc::graph {

/// The transpose to channels-first, if `end` closes this chain: that transpose,
/// a reshape to `[batch, groups, rest]`, a norm of the rest, any arithmetic
/// with numbers for each group, and a reshape back.
TransposeOp matchGroupNorm(ReshapeOp end);

/// The value of such a chain, in the layout from before the transpose.
Value normalizeChannelsLast(ReshapeOp end, GraphBuilder &builder);

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_TRANSFORMS_GROUPNORMS_H
