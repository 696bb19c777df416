// The steps of a random graph that move elements.

#include "Generator.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"

using namespace dlc;
using namespace dlc::graph;
using test::Generator;

Value Generator::transpose(Value x) {
  int64_t from = pickAxis(x);
  return builder.moveAxis(x, from, pickAxis(x));
}

Value Generator::reshape(Value x) {
  Shape shape(getShape(x));
  auto *axis = shape.begin() + pickAxis(x);
  if (axis != shape.begin() && random.oneIn(2)) {
    axis[-1] *= *axis;
    shape.erase(axis);
  } else if (int64_t factor = random.between(1, 4);
             shape.size() < 5 && mod(*axis, factor) == 0) {
    *axis = floorDiv(*axis, factor);
    shape.insert(axis + random.between(0, 1), factor);
  }
  return builder.reshape(x, shape);
}

Value Generator::broadcast(Value x) {
  if (getRank(x) > 3)
    return nullptr;
  Shape shape(getShape(x));
  auto *axis = shape.insert(shape.begin() + random.between(0, getRank(x)), 1);
  x = builder.reshape(x, shape);
  *axis = pickSize();
  return builder.broadcastTo(x, shape);
}

Value Generator::slice(Value x) {
  int64_t axis = pickAxis(x);
  Dim size = getShape(x)[axis];
  if (random.oneIn(3))
    return builder.sliceAxis(x, axis, size - 1, size, -1);
  Dim start = min(size, random.between(0, 2));
  int64_t step = random.between(1, 3);
  if (provablyLessEqual(size, start))
    return nullptr;
  return builder.sliceAxis(x, axis, start, ceilDiv(size - start, step), step);
}

/// Sliding windows, or a rotation.
Value Generator::reindex(Value x) {
  int64_t axis = pickAxis(x);
  Shape shape(getShape(x));
  Shape formulas;
  for (int64_t i : llvm::seq(getRank(x)))
    formulas.push_back(Dim::index(i));
  if (shape.size() < 4 && random.oneIn(2)) {
    int64_t window = random.between(1, 4);
    formulas[axis] += Dim::index(shape.size());
    shape[axis] = max(shape[axis] - window + 1, 0);
    shape.push_back(window);
  } else if (provablyLessEqual(1, shape[axis])) {
    formulas[axis] =
        mod(formulas[axis] * random.between(1, 3) + 2, shape[axis]);
  }
  return builder.reindex(x, formulas, shape);
}

Value Generator::pad(Value x) {
  std::array<Shape, 2> amounts;
  for (Shape &side : amounts)
    for ([[maybe_unused]] const Dim &size : getShape(x))
      side.push_back(random.oneIn(3) ? random.between(1, 2) : 0);
  return builder.pad(x,
                     builder.scalar(getElementType(x), random.pick({0.0, 1.0})),
                     amounts[0], amounts[1]);
}

Value Generator::concat(Value x) {
  int64_t axis = pickAxis(x);
  Shape shape(getShape(x));
  if (random.oneIn(2))
    shape[axis] = pickSize();
  SmallVector<Value> parts = {findOrAdd(shape, x)};
  parts.insert(parts.begin() + random.between(0, 1), x);
  return builder.concat(parts, axis);
}

Value Generator::gather(Value x) {
  int64_t axis = pickAxis(x);
  Dim count = random.oneIn(4) ? 1 : pickSize();
  SmallVector<Value> indices;
  for (const Dim &size : getShape(x).drop_front(axis))
    if (indices.empty() || (indices.back() && random.oneIn(3)))
      indices.push_back(addIndices(count, size));
    else
      break;
  return indices.back() ? builder.gather(x, indices, axis) : nullptr;
}

Value Generator::scatter(Value x) {
  int64_t axis = pickAxis(x);
  Shape shape(getShape(x));
  Dim size = std::exchange(shape[axis], pickSize());
  Value indices = addIndices(shape[axis], size);
  if (!indices)
    return nullptr;
  Value updates = findOrAdd(shape, x);
  if (random.oneIn(2))
    return builder.scatter(x, updates, indices, axis);
  return squash(builder.scatter(x, updates, indices, axis, pickCombiner(x)),
                0.25);
}

Value Generator::sort(Value x) {
  if (!isExact(x))
    return nullptr;
  Dim count = getShape(x).back();
  if (random.oneIn(2))
    count = min(count, random.between(1, 5));
  return builder.sort(x, count, random.oneIn(2));
}

/// Each node leads only to later ones, or is a leaf.
Value Generator::trees(Value x) {
  if (!isExact(x))
    return nullptr;
  constexpr int64_t columnBits = 2, count = 24, firstLeaf = 16;
  Type word = builder.getIntegerType(random.pick({32, 64}));
  Expr keys = flatten(builder, builder.getSortKeys(x));
  keys = stack(builder, {keys * 0, keys, keys & 15, keys % 7}).to(word);
  Shape nodes;
  for (int64_t node : llvm::seq(count)) {
    bool isLeaf = node >= firstLeaf;
    int64_t child = isLeaf ? node : random.between(node + 1, count - 2);
    int64_t column = isLeaf ? 0 : random.between(1, 3);
    nodes.append({(child << columnBits | column) << 1 | (child < firstLeaf),
                  random.between(0, 9)});
  }
  Shape roots(random.between(1, 19));
  std::ranges::generate(roots, [&] { return random.between(0, count - 1); });
  return DescendOp::create(
      builder, keys, builder.convert(builder.sizes(nodes, {count, 2}), word),
      builder.convert(builder.sizes(roots, Dim(std::ssize(roots))), word),
      columnBits, random.oneIn(2) ? builder.getI64IntegerAttr(2) : nullptr);
}
