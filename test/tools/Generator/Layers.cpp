// The steps of a random graph that combine many elements.

#include "Generator.h"

#include <numeric>

using namespace dlc;
using namespace dlc::graph;
using test::Generator;

/// Keeps a sum of so many products about as large as one.
static double getScale(const Dim &terms) {
  return 1 / std::sqrt(static_cast<double>(estimate(terms) + 1));
}

Value Generator::reduce(Value x) {
  SmallVector<int64_t> axes = pickAxes(x);
  if (isFloat(x) && random.oneIn(8) && axes.size() == 1 &&
      estimate(getShape(x)[axes[0]]) < 20)
    return builder.reduce(Combiner::Prod, lift(squash(x, 1)) * 0.1 + 1, axes);
  return squash(builder.reduce(pickCombiner(x), x, axes), 0.01);
}

Value Generator::scan(Value x) {
  int64_t axis = pickAxis(x);
  if (estimate(getShape(x)[axis]) > 300)
    return nullptr;
  return squash(builder.scan(pickCombiner(x), x, axis), 0.05);
}

Value Generator::rowwise(Value x) {
  int64_t axis = pickAxis(x);
  return random.oneIn(2) ? builder.softmax(x, axis)
                         : builder.normalize(x, axis, 0.1);
}

Value Generator::matmul(Value x) {
  Shape shape(getShape(x));
  if (shape.size() < 2 || estimate(shape.back()) > 300)
    return nullptr;
  if (random.oneIn(2))
    shape.erase(shape.begin(), shape.end() - 2);
  bool isLeft = !random.oneIn(4);
  // The other operand, transposed.
  shape.end()[isLeft ? -2 : -1] = pickSize();
  Value y;
  if (random.oneIn(3)) {
    y = swapMatrixAxes(findOrAdd(shape, x));
  } else {
    std::swap(shape.end()[-2], shape.back());
    y = findOrAdd(shape, x);
  }
  return lift(isLeft ? builder.matmul(x, y) : builder.matmul(y, x)) *
         getScale(getShape(x).end()[isLeft ? -1 : -2]);
}

/// Large enough for paired products. Its rows may be zero, tiny, huge or
/// sparse, and its features unscaled. The scales are undone, so that each row's
/// error shows.
Value Generator::wideLayer(Value) {
  Dim rows = random.oneIn(2) ? Dim::symbol("m") : Dim(random.between(20, 45));
  Dim depth = random.between(90, 200), features = random.between(200, 280);
  auto addConstant = [&](ArrayRef<Dim> shape) {
    Value value = addArgument(shape, floatType);
    unsigned position = function.getNumArguments() - 1;
    llvm::erase(variables, value);
    function.removeArgAttr(position, "test.variable");
    function.setArgAttr(position, "test.constant", builder.getUnitAttr());
    return lift(value);
  };
  Expr x = lift(addArgument({rows, depth}, floatType));
  Expr weights = addConstant({depth, features}) * getScale(depth);
  if (random.oneIn(2)) {
    Expr units = (addConstant({depth, 1}) * 5).apply(Fn::Exp);
    x = x * units.reshape({1, depth});
    weights = weights / units;
  }
  if (random.oneIn(8))
    weights = weights.atLeast(0);
  // A threshold of 2 leaves nothing of a row.
  Expr threshold = lift(addArgument({rows, 1}, floatType)) + 0.3;
  Expr kept = lift(addArgument({rows, depth}, floatType)) - threshold;
  x = x * kept.atLeast(0) * 0.25;
  Expr scales = (lift(addArgument({rows, 1}, floatType)) * 25).apply(Fn::Exp);
  return lift(builder.matmul(x * scales, weights)) / scales;
}

Value Generator::attention(Value x) {
  if (getRank(x) < 2 || estimate(getTensorType(x).getNumElements()) > 20000)
    return nullptr;
  Shape shape(getShape(x));
  shape.end()[-2] = pickSize();
  Expr keys = lift(swapMatrixAxes(findOrAdd(shape, x)));
  double scale = getScale(shape.back()) / 2;
  Value scores = random.oneIn(2) ? lift(builder.matmul(x, keys)) * scale
                                 : builder.matmul(lift(x) * std::sqrt(scale),
                                                  keys * std::sqrt(scale));
  if (random.oneIn(2))
    scores = binary(scores);
  // An output of the scores, or a softmax of the queries, is not attention.
  if (misses())
    values.push_back(scores);
  Value weights = builder.softmax(scores, getRank(x) - (misses() ? 2 : 1));
  return builder.matmul(weights, findOrAdd(shape, x));
}

/// A convolution or a pool, wrapped as a front end would.
Value Generator::window(Value x) {
  int64_t rank = getRank(x);
  if (rank < 3 || getElementType(x).isInteger(1))
    return nullptr;
  bool isChannelsFirst = random.oneIn(2);
  if (isChannelsFirst)
    x = builder.moveAxis(x, 1, rank - 1);

  bool isPlain = random.oneIn(2);
  SmallVector<int64_t> window;
  SmallVector<int64_t> strides;
  SmallVector<int64_t> dilations;
  Shape low(rank, 0);
  Shape high(rank, 0);
  for (int64_t axis : llvm::seq<int64_t>(1, rank - 1)) {
    window.push_back(isPlain ? 3 : random.between(1, rank > 4 ? 3 : 5));
    strides.push_back(isPlain ? 1 : random.between(1, 2));
    dilations.push_back(isPlain ? 1 : random.pick({1, 1, 2, rank > 4 ? 2 : 6}));
    int64_t span = (window.back() - 1) * dilations.back() + 1;
    low[axis] = span / 2;
    high[axis] = max(span - low[axis] - getShape(x)[axis], (span - 1) / 2);
  }
  x = builder.pad(x, builder.scalar(getElementType(x), 0), low, high);

  std::optional<int64_t> channels = getShape(x).back().asConstant();
  if (!isFloat(x) || !channels || channels == 0 || channels > 80 ||
      random.oneIn(4)) {
    x = squash(builder.pool(pickCombiner(x), x, window, strides, dilations),
               0.25);
  } else {
    int64_t groups =
        random.pick<int64_t>({1, 1, std::gcd(*channels, 4), *channels});
    Shape filter(window.begin(), window.end());
    filter.push_back(*channels / groups);
    filter.push_back(groups * random.pick<int64_t>(
                                  {1, 4, 5, isSmooth ? 2 : 32 / groups + 1}));
    Value weights = addArgument(filter, floatType);
    x = lift(builder.conv(x, weights, strides, dilations, groups)) *
        getScale(product(ArrayRef(filter).drop_back()));
  }
  return isChannelsFirst ? builder.moveAxis(x, rank - 1, 1) : x;
}
