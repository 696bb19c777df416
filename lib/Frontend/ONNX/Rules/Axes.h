// Axes that may arrive at run time. The rank is always static, so such an axis
// decides only sizes, which are computed as tensors and then bound to names.

#ifndef DLC_LIB_FRONTEND_ONNX_RULES_AXES_H
#define DLC_LIB_FRONTEND_ONNX_RULES_AXES_H

#include "Rules.h"

namespace dlc::onnx_import {

/// For each axis, one of `values` if the parameter "axes" lists it, and else
/// its fallback. Without the parameter, the values are for the first axes.
Shape spreadOverAxes(graph::GraphBuilder &b, Node &node, ArrayRef<Dim> values,
                     ArrayRef<Dim> fallbacks);

/// A boolean vector that says which of `rank` axes the parameter lists.
Expr getAxisMask(graph::GraphBuilder &b, Node &node, StringRef name,
                 int64_t rank);

/// How many axes the parameter lists.
int64_t countAxes(Node &node, StringRef name);

/// The shape without the axes that the parameter "axes" lists.
Shape dropAxes(graph::GraphBuilder &b, Node &node, ArrayRef<Dim> shape);

/// A tensor as [before, axis, after], for the parameter "axis".
struct AroundAxis {
  AroundAxis(graph::GraphBuilder &b, Node &node, ArrayRef<Dim> shape,
             int64_t fallback = 0);
  /// The original shape with another size on the axis.
  Shape resize(const Dim &size) const;

  graph::GraphBuilder &b;
  Shape original;
  Shape merged;
  int64_t axis = 0;
  /// In its place, if the axis arrives at run time.
  Value mask;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_AXES_H
