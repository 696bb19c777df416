// The geometry that convolutions and pools share.

#include "Windows.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

Ints onnx_import::getAtLeast(int64_t least, Node &node, StringRef name,
                             size_t count) {
  Ints values = node.getInts(name, count, least);
  for (int64_t value : values)
    if (value < least || !llvm::isInt<32>(value))
      refuse(llvm::formatv("'{0}' cannot hold {1}", name, value));
  return values;
}

Value onnx_import::fixWindow(GraphBuilder &b, Node &node, Value filter) {
  if (!node.has("kernel_shape") || getRank(filter) < 3)
    return filter;
  Shape shape(getShape(filter).take_front(2));
  llvm::append_range(shape,
                     getAtLeast(1, node, "kernel_shape", getRank(filter) - 2));
  return b.conform(filter, shape, "the filter's window is not 'kernel_shape'");
}

Windows onnx_import::readWindows(Node &node, Value filter) {
  Value x = node.getInputOfRank(3);
  size_t rank = getRank(x) - 2;
  Ints kernel = getAtLeast(1, node, "kernel_shape", rank);
  if (filter) {
    std::optional<Ints> actual =
        getRank(filter) == getRank(x)
            ? asConstants(getShape(filter).drop_front(2))
            : std::nullopt;
    if (!actual)
      refuse("a filter of shape " + toString(getShape(filter)) +
             " must have a static window that suits the input " +
             toString(getShape(x)));
    kernel = *actual;
  }
  StringRef autoPad = node.getChoice(
      "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  Ints pads = autoPad == "NOTSET" ? getAtLeast(0, node, "pads", 2 * rank)
                                  : Ints(2 * rank, 0);
  return {kernel,
          getAtLeast(1, node, "strides", rank),
          getAtLeast(1, node, "dilations", rank),
          Shape(ArrayRef(pads).take_front(rank)),
          Shape(ArrayRef(pads).take_back(rank)),
          autoPad};
}

Windows onnx_import::getWindows(Node &node, Value filter, Value input) {
  Windows w = readWindows(node, filter);
  if (w.padsToSame())
    for (auto [i, size] : llvm::enumerate(input ? getShape(input).drop_front(2)
                                                : getSpatialSizes(node)))
      w.padToSame(i, size, w.getExtent(i));
  return w;
}

Value onnx_import::padSpatial(GraphBuilder &b, Value x, Combiner combiner,
                              Windows w) {
  if (!w.hasPadding())
    return x;
  for (Shape *amounts : {&w.low, &w.high}) {
    amounts->insert(amounts->begin(), 0);
    amounts->push_back(0);
  }
  return b.pad(x, b.identity(combiner, getElementType(x)), w.low, w.high);
}
