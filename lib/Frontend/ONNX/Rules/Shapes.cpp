// Import rules that make tensors, measure them or change their shapes.

#include "Axes.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

Expr onnx_import::makeConstant(GraphBuilder &b, Type type,
                               ArrayRef<double> numbers, ArrayRef<Dim> shape,
                               StringRef name) {
  checkLength(name, numbers.size(), product(shape).getConstantTerm());
  Tensor tensor(type, std::ssize(numbers));
  for (auto [position, number] : llvm::enumerate(numbers))
    tensor.setFromDouble(static_cast<int64_t>(position), number);
  return {b, b.constant(TensorType::get(shape, type),
                        std::move(tensor).takeBlob())};
}

static Value importIdentity(GraphBuilder &, Node &node) {
  node.setOutput(0, node.getData().front());
  return {};
}

static Value importDetach(GraphBuilder &b, Node &node) {
  return b.detach(node.getInput());
}

static Value importConstant(GraphBuilder &, Node &node) {
  for (StringRef name :
       {"value", "value_int", "value_ints", "value_float", "value_floats",
        "value_string", "value_strings", "sparse_value"})
    if (node.has(name)) {
      bool isText = node.isText(name);
      Datum value = node.getValue(name);
      value.isText = isText;
      node.setOutput(0, value);
      return {};
    }
  refuse("the constant has no value");
}

static Value importConstantOfShape(GraphBuilder &b, Node &node) {
  Value value = node.getScalar("value");
  if (!value)
    value = b.scalar(b.getF32Type(), 0);
  return b.broadcastTo(value, node.getSizes("input"));
}

static Dim countRange(GraphBuilder &b, Node &node) {
  Expr start(b, node.getScalar("start"));
  Expr limit(b, node.getScalar("limit"));
  Expr delta(b, node.getScalar("delta"));
  if (matchSplat(delta) == 0)
    refuse("'delta' is zero");
  if (!matchSplat(delta))
    b.require(Relation::Eq, node.evaluate(delta.equals(0), "'delta'").front(),
              0, "'delta' is zero.");
  auto evaluate = [&](Value count) {
    return node.evaluate(count, "the length").front();
  };
  if (getElementType(start).isFloat())
    return evaluate(((limit - start) / delta).apply(Fn::Ceil).atLeast(0));

  // A formula lets the length equal other sizes. But a bound that is data, such
  // as a Unix time, may be too large for one.
  auto matchFormula = [&](Value scalar) -> std::optional<Dim> {
    std::optional<Shape> dims = node.matchDims(scalar);
    if (!dims || hasSignedName(dims->front()) ||
        !llvm::isInt<48>(dims->front().getConstantTerm()))
      return std::nullopt;
    return b.simplify(dims->front());
  };
  std::optional<Dim> first = matchFormula(start), last = matchFormula(limit),
                     step = matchFormula(delta);
  if (first && last && step) {
    Dim span = *last - *first, isBackwards = min(max(-*step, 0), 1);
    return ceilDiv(span - span * isBackwards * 2, max(*step, -*step));
  }
  if (first != 0 || step != 1)
    return evaluate(
        countSteps(b, start.toIndex(), limit.toIndex(), delta.toIndex()));
  Dim count = node.getBound("limit");
  b.requireUnclamped(max(count, 0));
  return count;
}

static Value importRange(GraphBuilder &b, Node &node) {
  Value start = node.getScalar("start");
  Value delta = node.getScalar("delta");
  Value x =
      b.convert(b.iota(max(countRange(b, node), 0)), getElementType(start));
  if (matchSplat(delta) != 1)
    x = b.apply(Fn::Mul, {x, delta});
  return matchSplat(start) == 0 ? x : b.apply(Fn::Add, {x, start});
}

static Value importShape(GraphBuilder &b, Node &node) {
  ArrayRef<Dim> shape = getShape(node.getInput());
  int64_t rank = std::ssize(shape);
  auto getBound = [&](StringRef name, int64_t fallback) {
    int64_t bound = node.has(name) ? node.getInt(name) : fallback;
    return std::clamp<int64_t>(bound < 0 ? bound + rank : bound, 0, rank);
  };
  int64_t end = getBound("end", rank);
  shape = shape.take_front(end).drop_front(std::min(getBound("start", 0), end));
  return b.sizes(shape, Dim(std::ssize(shape)));
}

static Value importSize(GraphBuilder &b, Node &node) {
  return b.sizes(getTensorType(node.getInput()).getNumElements(), {});
}

/// Where data decides the sizes, it also decides which are 0 and -1.
static Shape resolveReshape(GraphBuilder &b, Node &node, Shape given) {
  ArrayRef<Dim> from = getShape(node.getInput());
  SmallVector<size_t> open;
  for (auto [axis, size] : llvm::enumerate(given))
    if (hasSignedName(size) && !provablyLessEqual(0, size))
      open.push_back(axis);
  if (open.empty())
    return given;

  Expr sizes = listSizes(b, given);
  if (!node.getFlag("allowzero")) {
    Shape copied(from.take_front(given.size()));
    copied.resize(given.size(), 0);
    sizes = sizes.equals(0).select(listSizes(b, copied), sizes);
  }
  Expr known = sizes.apply(Fn::Abs).reduce(Combiner::Prod, 0).atLeast(1);
  sizes = sizes.equals(-1).select(product(from) / known, sizes);
  for (size_t axis : open) {
    b.require(Relation::Le, -1, given[axis], "'shape' has a negative size");
    given[axis] = b.bind(sizes.slice(0, static_cast<int64_t>(axis), 1)).front();
  }
  return given;
}

/// Whether `size` is dynamic, and shares no name with `shape`.
static bool isUnrelated(const Dim &size, ArrayRef<Dim> shape) {
  llvm::StringSet<> names;
  for (const Dim &other : shape)
    other.forEachVariable([&](const Atom &atom) { names.insert(atom.name); });
  bool isShared = false;
  size.forEachVariable(
      [&](const Atom &atom) { isShared |= names.contains(atom.name); });
  return !size.isConstant() && !isShared;
}

static Value importReshape(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Shape given = node.getDims("shape");
  Shape shape = resolveReshape(b, node, given);
  bool bindsSizes = shape != given;
  std::string message =
      "cannot reshape " + toString(getShape(x)) + " to " + toString(shape);
  // Minding a 0 in every dynamic size would hide which sizes are equal, so that
  // is kept for shapes that cannot mean an empty tensor by it.
  bool mayCopy = !node.getFlag("allowzero") && !bindsSizes &&
                 (llvm::is_contained(shape, -1) || asConstants(getShape(x)));
  Dim *inferred = nullptr;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (size == -1 && !inferred) {
      inferred = &size;
      size = 1;
    } else if (size == 0 && !node.getFlag("allowzero")) {
      if (axis >= getShape(x).size())
        refuse(message);
      size = getShape(x)[axis];
    } else {
      b.require(Relation::Le, 0, size, message);
      if (mayCopy && axis < getShape(x).size() &&
          isUnrelated(size, getShape(x)))
        size += (1 - min(b.simplify(size), 1)) * getShape(x)[axis];
    }
  }
  // A product that wraps could pass for the right one.
  if (bindsSizes)
    forEachOverflowGuard(product(shape), [&](const Dim &lhs, const Dim &rhs) {
      b.require(Relation::Le, lhs, rhs, "'shape' is too large");
    });
  if (inferred) {
    if (product(shape) == 0)
      refuse(message + ": any size would do for -1");
    *inferred = floorDiv(product(getShape(x)), product(shape));
  }
  return b.reshape(x, shape);
}

static Value importFlatten(GraphBuilder &b, Node &node) {
  ArrayRef<Dim> shape = getShape(node.getInput());
  int64_t rank = std::ssize(shape);
  int64_t axis = node.getInt("axis") == rank ? rank : node.getAxis();
  return b.reshape(node.getInput(), {product(shape.take_front(axis)),
                                     product(shape.drop_front(axis))});
}

static Value importSqueeze(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  if (!node.isStatic("axes"))
    return b.reshape(x, dropAxes(b, node, getShape(x)));
  Ints axes = node.getAxes("axes", getRank(x));
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(getShape(x))) {
    bool drops =
        node.has("axes")
            ? llvm::is_contained(axes, axis)
            : !node.decide(min(b.simplify(max(size - 1, 1 - size)), 1));
    if (drops)
      b.require(Relation::Eq, size, 1, "a squeezed axis must have size 1");
    else
      shape.push_back(size);
  }
  return b.reshape(x, shape);
}

static Value importUnsqueeze(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  int64_t rank = getRank(x) + countAxes(node, "axes");
  if (!node.isStatic("axes")) {
    Value positions = b.sort(getAxisMask(b, node, "axes", rank), getRank(x));
    return b.reshape(
        x, b.bind(b.scatter(listSizes(b, Shape(rank, 1)),
                            listSizes(b, getShape(x)), positions, 0)));
  }
  Ints axes = node.getAxes("axes", rank);
  llvm::sort(axes);
  for (int64_t axis : axes)
    x = insertAxis(b, x, axis);
  return x;
}

static Value importTranspose(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  if (node.has("perm"))
    return b.transpose(x, node.getAxes("perm", getRank(x)));
  return b.transpose(x, Ints(llvm::reverse(getAxesFrom(0, x))));
}

static Value importExpand(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Shape wanted = node.getSizes("shape");
  Shape shape = b.broadcastShapes(getShape(x), wanted);
  for (auto [from, to] : llvm::zip(llvm::reverse(wanted), llvm::reverse(shape)))
    b.require(Relation::Broadcasts, from, to,
              "cannot expand " + toString(getShape(x)) + " to " +
                  toString(wanted));
  return b.broadcastTo(x, shape);
}

static Value importTile(GraphBuilder &b, Node &node) {
  Value x = node.getInput();
  Shape repeats = node.getSizes("repeats");
  checkLength("repeats", repeats.size(), getRank(x));
  Shape once;
  Shape repeated;
  Shape merged;
  for (auto [count, size] : llvm::zip(repeats, getShape(x))) {
    once.append({1, size});
    repeated.append({count, size});
    merged.push_back(count * size);
  }
  return b.reshape(b.broadcastTo(b.reshape(x, once), repeated), merged);
}

static int64_t getBlockSize(Node &node) {
  int64_t block = node.getInt("blocksize");
  if (getRank(node.getInput()) != 4 || block < 1 || !llvm::isInt<24>(block))
    refuse("the input must have 4 axes, and 'blocksize' be positive");
  return block;
}

static Value importDepthToSpace(GraphBuilder &b, Node &node) {
  int64_t block = getBlockSize(node);
  Value x = node.getInput();
  ArrayRef<Dim> s = getShape(x);
  Dim depth = floorDiv(s[1], block * block);
  if (node.getChoice("mode", {"DCR", "CRD"}) == "DCR")
    x = b.transpose(b.reshape(x, {s[0], block, block, depth, s[2], s[3]}),
                    {0, 3, 4, 1, 5, 2});
  else
    x = b.transpose(b.reshape(x, {s[0], depth, block, block, s[2], s[3]}),
                    {0, 1, 4, 2, 5, 3});
  return b.reshape(x, {s[0], depth, s[2] * block, s[3] * block});
}

static Value importSpaceToDepth(GraphBuilder &b, Node &node) {
  int64_t block = getBlockSize(node);
  ArrayRef<Dim> s = getShape(node.getInput());
  Dim height = floorDiv(s[2], block);
  Dim width = floorDiv(s[3], block);
  Value x =
      b.reshape(node.getInput(), {s[0], s[1], height, block, width, block});
  bool isDepthFirst = node.getChoice("mode", {"DCR", "CRD"}) == "CRD";
  return b.reshape(b.transpose(x, isDepthFirst ? Ints{0, 1, 3, 5, 2, 4}
                                               : Ints{0, 3, 5, 1, 2, 4}),
                   {s[0], s[1] * block * block, height, width});
}

ArrayRef<Rule> onnx_import::getShapeRules() {
  static constexpr Rule rules[] = {
      {"Constant", importConstant},
      {"ConstantOfShape", importConstantOfShape},
      {"DepthToSpace", importDepthToSpace, Rule::AsStored},
      {"Expand", importExpand, Rule::AsStored},
      {"Flatten", importFlatten, Rule::AsStored},
      {"Identity", importIdentity, Rule::AsStored},
      {"Range", importRange},
      {"Reshape", importReshape, Rule::AsStored},
      {"Shape", importShape, Rule::AsStored},
      {"Size", importSize, Rule::AsStored},
      {"SpaceToDepth", importSpaceToDepth, Rule::AsStored},
      {"Squeeze", importSqueeze, Rule::AsStored},
      {"Tile", importTile, Rule::AsStored},
      {"Transpose", importTranspose, Rule::AsStored},
      {"Unsqueeze", importUnsqueeze, Rule::AsStored},
      {"dlc.Detach", importDetach, Rule::AsStored},
  };
  return rules;
}
