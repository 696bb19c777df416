// Finds the matrix product in a sum over indices.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_CONTRACTION_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_CONTRACTION_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"

namespace dlc::lang {

/// The sum over the first `depth` axes, which it drops. Null unless `terms` is
/// a product whose factors fall in two groups that each repeat along some other
/// axis, since only then does a tile reuse what it loads.
Value contract(graph::GraphBuilder &b, Value terms, int64_t depth);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_CONTRACTION_H
