// Makes up valid graphs, to find what hand-written tests do not.

#include "RandomGraph.h"
#include "dlc/Dialect/Graph/IR/GraphBuilder.h"

#include <numeric>

using namespace dlc;
using namespace dlc::graph;
using test::Random;

namespace {
/// Each step makes a value from `x`, or gives null if it does not apply.
class Generator {
public:
  Generator(mlir::func::FuncOp function, Random &random)
      : function(function), random(random),
        builder(function.getLoc(), function.getBody()) {}

  void generate();

private:
  Value unary(Value x);
  Value binary(Value x);
  Value transpose(Value x);
  Value reshape(Value x);
  Value slice(Value x);
  Value pad(Value x);
  Value concat(Value x);
  Value gather(Value x);
  Value reduce(Value x);
  Value rowwise(Value x);
  Value matmul(Value x);
  Value attention(Value x);
  Value window(Value x);

  Dim pickSize();
  int64_t pickAxis(Value x) { return random.between(0, getRank(x) - 1); }
  Value scaleDown(Value x) { return builder.apply(Fn::Mul, x, 0.125); }
  Value swapMatrixAxes(Value x) {
    return builder.moveAxis(x, getRank(x) - 1, getRank(x) - 2);
  }
  Value addArgument(ArrayRef<Dim> shape, Type type = nullptr);
  /// An earlier value of this shape if there is one, usually.
  Value findOrAdd(ArrayRef<Dim> shape);

  mlir::func::FuncOp function;
  Random &random;
  GraphBuilder builder;
  SmallVector<Value> values;
};
} // namespace

void test::addRandomGraph(mlir::ModuleOp module, uint64_t seed) {
  auto builder =
      mlir::ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function =
      mlir::func::FuncOp::create(builder, "random" + std::to_string(seed),
                                 builder.getFunctionType({}, {}));
  function.addEntryBlock();
  Random random(seed);
  Generator(function, random).generate();

  SmallVector<Attribute> runs;
  for (int64_t limit : {2, 9, 40})
    runs.push_back(builder.getDictionaryAttr(
        {{"m", builder.getI64IntegerAttr(random.between(limit / 4, limit))},
         {"n", builder.getI64IntegerAttr(random.between(1, limit))}}));
  function->setAttr("test.sizes", builder.getArrayAttr(runs));
}

void Generator::generate() {
  // Every name has to be a whole dimension of some input.
  addArgument({Dim::symbol("m"), Dim::symbol("n")});
  Shape shape(random.between(1, 4));
  do
    std::ranges::generate(shape, [&] { return pickSize(); });
  while (estimate(product(shape)) > 40000);
  values.push_back(addArgument(shape));

  constexpr std::array steps = {
      &Generator::unary,  &Generator::binary,    &Generator::binary,
      &Generator::binary, &Generator::transpose, &Generator::reshape,
      &Generator::slice,  &Generator::pad,       &Generator::concat,
      &Generator::gather, &Generator::reduce,    &Generator::rowwise,
      &Generator::matmul, &Generator::attention, &Generator::window,
      &Generator::window};
  for (int64_t count = random.between(3, 14); std::ssize(values) < count;) {
    Value x = random.oneIn(4) ? random.pick(values) : values.back();
    Value next = (this->*random.pick(steps))(x);
    if (next && estimate(getTensorType(next).getNumElements()) <= 100000)
      values.push_back(next);
  }

  SmallVector<Value> results = {values.back()};
  while (random.oneIn(2))
    results.push_back(random.pick(values));
  mlir::func::ReturnOp::create(builder, results);
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           ValueRange(results).getTypes()));
}

Dim Generator::pickSize() {
  if (random.oneIn(4))
    return Dim::symbol(random.pick({"m", "n"}));
  return random.pick<int64_t>(
      {1, 2, 3, 4, 6, 7, 8, 12, 16, 17, 24, 32, 48, 70});
}

Value Generator::addArgument(ArrayRef<Dim> shape, Type type) {
  unsigned position = function.getNumArguments();
  (void)function.insertArgument(
      position, TensorType::get(shape, type ? type : builder.getF32Type()), {},
      function.getLoc());
  if (position > 1 && asConstants(shape) && random.oneIn(2))
    function.setArgAttr(position, "test.constant", builder.getUnitAttr());
  return function.getArgument(position);
}

Value Generator::findOrAdd(ArrayRef<Dim> shape) {
  auto fitting = llvm::filter_to_vector(
      values, [&](Value value) { return getShape(value) == shape; });
  return fitting.empty() || random.oneIn(4) ? addArgument(shape)
                                            : random.pick(fitting);
}

Value Generator::unary(Value x) {
  return builder.apply(
      random.pick({Fn::Neg, Fn::Abs, Fn::Tanh, Fn::Sigmoid, Fn::Gelu}), x);
}

Value Generator::binary(Value x) {
  Shape shape(getShape(x));
  if (random.oneIn(2))
    for (Dim &size : shape)
      size = random.oneIn(2) ? 1 : size;
  Value y = findOrAdd(shape);
  if (random.oneIn(2))
    std::swap(x, y);
  return builder.apply(random.pick({Fn::Add, Fn::Sub, Fn::Mul, Fn::Max}),
                       {x, y});
}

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

Value Generator::pad(Value x) {
  std::array<Shape, 2> amounts;
  for (Shape &side : amounts)
    for ([[maybe_unused]] const Dim &size : getShape(x))
      side.push_back(random.oneIn(3) ? random.between(1, 2) : 0);
  return builder.pad(x, builder.scalar(getElementType(x), 0.5), amounts[0],
                     amounts[1]);
}

Value Generator::concat(Value x) {
  int64_t axis = pickAxis(x);
  Shape shape(getShape(x));
  if (random.oneIn(2))
    shape[axis] = pickSize();
  SmallVector<Value> parts = {findOrAdd(shape)};
  parts.insert(parts.begin() + random.between(0, 1), x);
  return builder.concat(parts, axis);
}

Value Generator::gather(Value x) {
  int64_t axis = pickAxis(x);
  std::optional<int64_t> size = getShape(x)[axis].asConstant();
  if (!size || size == 0)
    return nullptr;
  auto indices =
      cast<mlir::BlockArgument>(addArgument(pickSize(), builder.getI64Type()));
  function.setArgAttr(indices.getArgNumber(), "test.range",
                      builder.getDenseI64ArrayAttr({-*size, *size - 1}));
  return builder.gather(x, indices, axis);
}

Value Generator::reduce(Value x) {
  SmallVector<int64_t> axes;
  for (int64_t axis : llvm::seq(getRank(x)))
    if (random.oneIn(2))
      axes.push_back(axis);
  Combiner combiner =
      random.pick({Combiner::Sum, Combiner::Max, Combiner::Min});
  // Squashed, so that neither sums nor the extremes of nothing grow large.
  Value result = builder.reduce(combiner, x, axes);
  return builder.apply(Fn::Tanh, builder.apply(Fn::Mul, result, 0.01));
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
    y = swapMatrixAxes(findOrAdd(shape));
  } else {
    std::swap(shape.end()[-2], shape.back());
    y = findOrAdd(shape);
  }
  return scaleDown(isLeft ? builder.matmul(x, y) : builder.matmul(y, x));
}

Value Generator::attention(Value x) {
  if (getRank(x) < 2 || estimate(getTensorType(x).getNumElements()) > 20000)
    return nullptr;
  Shape shape(getShape(x));
  shape.end()[-2] = pickSize();
  Value scores = scaleDown(builder.matmul(x, swapMatrixAxes(findOrAdd(shape))));
  if (random.oneIn(2))
    scores = binary(scores);
  Value weights = builder.softmax(scores, getRank(x) - 1);
  return builder.matmul(weights, findOrAdd(shape));
}

/// A convolution or a pool, wrapped as a front end would.
Value Generator::window(Value x) {
  int64_t rank = getRank(x);
  if (rank < 3)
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
    window.push_back(isPlain ? 3 : random.between(1, 3));
    strides.push_back(isPlain ? 1 : random.between(1, 2));
    dilations.push_back(isPlain ? 1 : random.between(1, 2));
    int64_t span = (window.back() - 1) * dilations.back() + 1;
    low[axis] = span / 2;
    high[axis] = max(span - low[axis] - getShape(x)[axis], (span - 1) / 2);
  }
  x = builder.pad(x, builder.scalar(getElementType(x), 0), low, high);

  std::optional<int64_t> channels = getShape(x).back().asConstant();
  if (!channels || channels == 0 || channels > 80 || random.oneIn(4)) {
    x = builder.pool(random.pick({Combiner::Sum, Combiner::Max}), x, window,
                     strides, dilations);
  } else {
    int64_t groups =
        random.pick<int64_t>({1, 1, std::gcd(*channels, 4), *channels});
    Shape filter(window.begin(), window.end());
    filter.push_back(*channels / groups);
    filter.push_back(groups * random.pick<int64_t>({1, 5, 32 / groups + 1}));
    x = scaleDown(
        builder.conv(x, addArgument(filter), strides, dilations, groups));
  }
  return isChannelsFirst ? builder.moveAxis(x, rank - 1, 1) : x;
}
