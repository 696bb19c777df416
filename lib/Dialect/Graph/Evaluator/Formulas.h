// The arithmetic of single elements that depend on sizes.

#ifndef DLC_LIB_DIALECT_GRAPH_EVALUATOR_FORMULAS_H
#define DLC_LIB_DIALECT_GRAPH_EVALUATOR_FORMULAS_H

#include "dlc/Dialect/Graph/Evaluator/SizeEvaluator.h"

namespace dlc::graph {

/// The result of `fn`, which has the type `type`, if a formula can say it.
std::optional<Formula> applyFormula(Fn fn, ArrayRef<Formula> operands,
                                    Type type);

/// A float as a formula, if arithmetic with it is exact.
std::optional<Formula> toFormula(double value);

} // namespace dlc::graph

#endif // DLC_LIB_DIALECT_GRAPH_EVALUATOR_FORMULAS_H
