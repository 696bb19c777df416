// What reshapes, transposes, slices and broadcasts do to an index.

#ifndef DLC_LIB_CONVERSION_GRAPHTOKERNEL_VIEWS_H
#define DLC_LIB_CONVERSION_GRAPHTOKERNEL_VIEWS_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Support/Dim.h"

namespace dlc {

/// Where in its operand a view finds the element at `index`.
Shape getSourceIndex(Operation *view, ArrayRef<Dim> index,
                     const IndexRanges &ranges);

/// Where in its result a reshape or transpose puts the element at `index`.
Shape getResultIndex(Operation *view, ArrayRef<Dim> index,
                     const IndexRanges &ranges);

} // namespace dlc

#endif // DLC_LIB_CONVERSION_GRAPHTOKERNEL_VIEWS_H
