// How much each term counts in a sum, a product or an extreme.

#ifndef DLC_LIB_DIALECT_GRAPH_AUTODIFF_COMBINERS_H
#define DLC_LIB_DIALECT_GRAPH_AUTODIFF_COMBINERS_H

#include "dlc/Dialect/Graph/Builder/Expr.h"

namespace dlc::graph {

/// A product's factor, with 1 in place of 0, and whether it is 0, as 0 or 1.
inline Expr dropZero(const Expr &x) { return x.equals(0).select(x.lift(1), x); }
inline Expr countZero(const Expr &x) {
  return x.equals(0).to(getElementType(x));
}

/// The product of all factors but `x`, from that of all their `dropZero`s and
/// the sum of all their `countZero`s.
inline Expr multiplyOthers(const Expr &x, const Expr &product,
                           const Expr &zeros) {
  return zeros.equals(countZero(x)).select(product / dropZero(x), 0);
}

/// Whether `x` is what made `extreme`, which is NaN if any term is.
inline Expr isExtreme(const Expr &x, const Expr &extreme) {
  return x.equals(extreme) | ~x.equals(x);
}

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_AUTODIFF_COMBINERS_H
