// Axes that may arrive at run time.

#include "Axes.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

int64_t onnx_import::countAxes(Node &node, StringRef name) {
  if (node.isStatic(name))
    return std::ssize(node.getInts(name));
  Dim count = product(getShape(node.getValue(name)));
  if (!count.isConstant())
    refuse("the number of '" + name + "' must be static, but is " +
           count.str());
  return count.getConstantTerm();
}

Shape onnx_import::spreadOverAxes(GraphBuilder &b, Node &node,
                                  ArrayRef<Dim> values,
                                  ArrayRef<Dim> fallbacks) {
  size_t count = node.has("axes") ? countAxes(node, "axes")
                                  : std::min(values.size(), fallbacks.size());
  if (values.size() != count)
    refuse(llvm::formatv("{0} values are given for {1} axes", values.size(),
                         count));
  if (!node.isStatic("axes"))
    return b.bindClamped(b.scatter(listSizes(b, fallbacks),
                                   listSizes(b, values),
                                   flatten(b, node.getValue("axes")), 0),
                         /*isSigned=*/true);

  Ints axes = node.has("axes") ? node.getAxes("axes", std::ssize(fallbacks))
                               : llvm::to_vector(llvm::seq<int64_t>(count));
  Shape spread(fallbacks);
  for (auto [axis, value] : llvm::zip(axes, values))
    spread[axis] = value;
  return spread;
}

Expr onnx_import::getAxisMask(GraphBuilder &b, Node &node, StringRef name,
                              int64_t rank) {
  Type boolean = b.getI1Type();
  return {b, b.scatter(fill(b, boolean, 0, Dim(rank)), b.scalar(boolean, 1),
                       flatten(b, node.getValue(name)), 0)};
}

Shape onnx_import::dropAxes(GraphBuilder &b, Node &node, ArrayRef<Dim> shape) {
  int64_t rank = std::ssize(shape);
  if (!node.isStatic("axes")) {
    int64_t kept = rank - countAxes(node, "axes");
    if (kept < 0)
      refuse("'axes' lists more axes than there are");
    Value positions = b.sort(getAxisMask(b, node, "axes", rank), kept);
    return b.bind(b.gather(listSizes(b, shape), positions, 0));
  }
  Ints axes = node.getAxes("axes", rank);
  Shape kept;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (!llvm::is_contained(axes, axis))
      kept.push_back(size);
  return kept;
}

AroundAxis::AroundAxis(GraphBuilder &b, Node &node, ArrayRef<Dim> shape,
                       int64_t fallback)
    : b(b), original(shape) {
  int64_t rank = std::ssize(shape);
  if (node.isStatic("axis")) {
    axis = normalizeAxis(
        node.has("axis") ? node.getDim("axis").getConstantTerm() : fallback,
        rank);
    merged = {product(shape.take_front(axis)), shape[axis],
              product(shape.drop_front(axis + 1))};
    return;
  }
  checkLength("axis", countAxes(node, "axis"), 1);
  Expr isAxis = getAxisMask(b, node, "axis", rank);
  Expr isReached(b, b.scan(Combiner::Max, isAxis, 0));
  auto multiply = [&](const Expr &counts) -> Value {
    return counts.select(listSizes(b, shape), 1).reduce(Combiner::Prod, 0);
  };
  mask = isAxis;
  merged = b.bind(b.concat(
      {multiply(~isReached), multiply(isAxis), multiply(isReached ^ isAxis)},
      0));
}

Shape AroundAxis::resize(const Dim &size) const {
  if (size == merged[1])
    return original;
  if (!mask)
    return withSize(original, axis, size);
  return b.bind(
      Expr(b, mask).select(b.sizes(size, {}), listSizes(b, original)));
}
