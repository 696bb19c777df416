// The geometry that convolutions and pools share. ONNX puts channels second,
// and the primitives put them last.

#ifndef DLC_LIB_FRONTEND_ONNX_RULES_WINDOWS_H
#define DLC_LIB_FRONTEND_ONNX_RULES_WINDOWS_H

#include "Rules.h"

namespace dlc::onnx_import {

/// Each member has an element for each spatial axis.
struct Windows {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Shape low;
  Shape high;
  StringRef autoPad;

  int64_t getExtent(size_t i) const {
    return (kernel[i] - 1) * dilations[i] + 1;
  }
  bool hasPadding() const {
    return low != high || high != Shape(high.size(), 0);
  }
  /// For `count` windows along axis `i`, where each tap falls in the input, as
  /// [taps, count].
  Expr getPositions(graph::GraphBuilder &b, size_t i, const Dim &count) const {
    Shape shape = {kernel[i], count};
    return iotaAlong(b, shape, 0) * dilations[i] +
           iotaAlong(b, shape, 1) * strides[i] - low[i];
  }
  bool padsToSame() const { return autoPad.starts_with("SAME"); }

  /// Shares out an axis' padding as `auto_pad` says.
  void setPadding(size_t i, const Dim &total) {
    Dim half = floorDiv(total, 2);
    low[i] = autoPad == "SAME_UPPER" ? half : total - half;
    high[i] = total - low[i];
  }
  /// So that there is a window for each stride of the input.
  void padToSame(size_t i, const Dim &size, const Dim &extent) {
    setPadding(
        i,
        max((ceilDiv(size, strides[i]) - 1) * strides[i] + extent - size, 0));
  }
};

/// An attribute with `count` elements, each `least` if it is absent.
Ints getAtLeast(int64_t least, Node &node, StringRef name, size_t count);

/// The filter with the window that `kernel_shape` states, if it does.
Value fixWindow(graph::GraphBuilder &b, Node &node, Value filter);

/// The windows over the node's first input, without any padding that
/// `auto_pad` asks for. A pool has no filter.
Windows readWindows(Node &node, Value filter = {});
/// The same with that padding, for `input` if that is given.
Windows getWindows(Node &node, Value filter = {}, Value input = {});

inline ArrayRef<Dim> getSpatialSizes(Node &node) {
  return graph::getShape(node.getInput()).drop_front(2);
}

inline Value toChannelsLast(graph::GraphBuilder &b, Value x) {
  return b.moveAxis(x, 1, graph::getRank(x) - 1);
}

inline Value toChannelsFirst(graph::GraphBuilder &b, Value x) {
  return b.moveAxis(x, graph::getRank(x) - 1, 1);
}

/// Pads the spatial axes of a tensor whose channels are last.
Value padSpatial(graph::GraphBuilder &b, Value x, graph::Combiner combiner,
                 Windows w);

/// What Conv and AveragePool give for these operands and the node's attributes.
Value convolve(graph::GraphBuilder &b, Node &node, Value x, Value filter,
               Value bias);
Value average(graph::GraphBuilder &b, Node &node, Value x);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RULES_WINDOWS_H
