// What the models of the `ai.onnx.ml` domain share.

#ifndef DLC_LIB_FRONTEND_ONNX_RULES_CLASSIFIERS_H
#define DLC_LIB_FRONTEND_ONNX_RULES_CLASSIFIERS_H

#include "Rules.h"

namespace dlc::onnx_import {

/// The first input as a matrix of floats, with a row for each sample.
Expr getSamples(graph::GraphBuilder &b, Node &node);

/// The node's classes as text, whether they are strings or integers.
mlir::ArrayAttr getLabels(graph::GraphBuilder &b, Node &node);

/// Applies `post_transform` to each row.
Expr transformScores(graph::GraphBuilder &b, Node &node, Expr scores);

/// Sets the first output to the class with the most `votes` in each row, and
/// the second to `scores`.
Value classify(graph::GraphBuilder &b, Node &node, Value votes, Value scores);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_CLASSIFIERS_H
