// Chooses the steps of a random graph, and their operands.

#include "Generator.h"
#include "../RandomGraph.h"

using namespace dlc;
using namespace dlc::graph;
using test::Generator;

static constexpr int64_t largestSize = 40;

mlir::func::FuncOp test::addRandomGraph(mlir::ModuleOp module, uint64_t seed,
                                        bool isSmooth) {
  auto builder =
      mlir::ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function =
      mlir::func::FuncOp::create(builder, "random" + std::to_string(seed),
                                 builder.getFunctionType({}, {}));
  function.addEntryBlock();
  Random random(seed);
  Generator(function, random, isSmooth, !isSmooth && seed % 4 == 2).generate();

  SmallVector<Attribute> runs;
  for (int64_t limit : {int64_t{2}, int64_t{9}, isSmooth ? 5 : largestSize})
    runs.push_back(builder.getDictionaryAttr(
        {{"m", builder.getI64IntegerAttr(random.between(limit / 4, limit))},
         {"n", builder.getI64IntegerAttr(random.between(1, limit))}}));
  function->setAttr("test.sizes", builder.getArrayAttr(runs));
  function->setAttr("test.made_up", builder.getUnitAttr());
  return function;
}

void Generator::generate() {
  floatType = isSmooth || random.oneIn(10) ? builder.getF64Type()
                                           : builder.getF32Type();
  // Every name has to be a whole dimension of some input.
  addArgument({Dim::symbol("m"), Dim::symbol("n")}, floatType);
  Shape shape(random.between(1, 4));
  do
    std::ranges::generate(shape, [&] { return pickSize(); });
  while (estimate(product(shape)) > 40000);
  values.push_back(addArgument(shape, floatType));
  if (!isSmooth && random.oneIn(5))
    values.push_back(convert(values.back()));

  SmallVector<Value> results = {
      takeSteps(values.back(), random.between(2, 13))};
  for (Value value : values)
    if (random.oneIn(value.use_empty() ? 2 : 10))
      results.push_back(value);
  SmallVector<mlir::DictionaryAttr> attributes(results.size(),
                                               builder.getDictionaryAttr({}));
  for (mlir::BlockArgument variable : llvm::to_vector(variables)) {
    if (Value next = update(variable)) {
      results.push_back(next);
      // A step takes an axis.
      if (getRank(next) > 0)
        values.push_back(next);
      attributes.push_back(builder.getDictionaryAttr(
          {{"test.variable",
            function.getArgAttr(variable.getArgNumber(), "test.variable")}}));
    }
  }
  mlir::func::ReturnOp::create(builder, results);
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           ValueRange(results).getTypes()));
  function.setAllResultAttrs(attributes);
}

Value Generator::takeStep(Value x) {
  using G = Generator;
  constexpr std::array forAnyType = {
      &G::transpose, &G::transpose, &G::reshape, &G::reshape, &G::broadcast,
      &G::slice,     &G::reindex,   &G::pad,     &G::concat,  &G::gather,
      &G::scatter,   &G::reduce,    &G::scan,    &G::window,  &G::loop,
      &G::branch,    &G::truncate};
  constexpr std::array forFloats = {
      &G::unary,     &G::unary,  &G::binary,  &G::binary,       &G::binary,
      &G::binary,    &G::power,  &G::rowwise, &G::matmul,       &G::matmul,
      &G::attention, &G::window, &G::window,  &G::addPositions, &G::layerNorm,
      &G::softmax,   &G::gelu,   &G::scales,  &G::pairs};
  constexpr std::array thatJump = {&G::select, &G::convert, &G::convert,
                                   &G::narrow, &G::sort,    &G::trees};
  if (!isSmooth && random.oneIn(7))
    return (this->*random.pick(thatJump))(x);
  if (!isSmooth && random.oneIn(12))
    return random.oneIn(3) ? decodedWeights(x) : quantizedLayer(x);
  if (!isSmooth && random.oneIn(40))
    return wideLayer(x);
  if (random.oneIn(2))
    return (this->*random.pick(forAnyType))(x);
  return isFloat(x) ? (this->*random.pick(forFloats))(x) : integral(x);
}

Value Generator::takeSteps(Value x, int64_t count) {
  auto isTooLarge = [](Operation &op) {
    return op.getNumResults() > 0 &&
           estimate(getTensorType(op.getResult(0)).getNumElements()) > 2000000;
  };
  while (count > 0) {
    mlir::Block *block = builder.getInsertionBlock();
    size_t before = block->getOperations().size(), known = values.size();
    Value next = takeStep(random.oneIn(4) ? random.pick(values) : x);
    assert(!builder.hasFailed() && "a step made an invalid graph");
    if (next && estimate(getTensorType(next).getNumElements()) <= 100000 &&
        llvm::none_of(llvm::drop_begin(*block, before), isTooLarge)) {
      x = values.emplace_back(next);
      --count;
      continue;
    }
    values.truncate(known);
    while (block->getOperations().size() > before)
      block->back().erase();
  }
  return x;
}

bool Generator::isExact(Value x) {
  Operation *op = x.getDefiningOp();
  if (!isFloat(x) || isa_and_present<ConstantOp>(op))
    return true;
  if (!op)
    return x.getParentBlock() == &function.front();
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  bool keepsExact =
      elementwise ? llvm::is_contained({Fn::Cast, Fn::Bitcast, Fn::Neg, Fn::Abs,
                                        Fn::Floor, Fn::Ceil, Fn::Round, Fn::Max,
                                        Fn::Min, Fn::Select},
                                       elementwise.getFn())
                  : isView(op) || isa<PadOp, ConcatOp, GatherOp>(op);
  return keepsExact && llvm::all_of(op->getOperands(), [&](Value operand) {
           return isExact(operand);
         });
}

Dim Generator::pickSize() {
  if (random.oneIn(4))
    return Dim::symbol(random.pick({"m", "n"}));
  if (isSmooth)
    return random.between(1, 7);
  return random.pick<int64_t>(
      {1, 2, 3, 4, 6, 7, 8, 12, 16, 17, 24, 32, 48, 70});
}

SmallVector<int64_t> Generator::pickAxes(Value x) {
  SmallVector<int64_t> axes;
  for (int64_t axis : llvm::seq(getRank(x)))
    if (random.oneIn(2))
      axes.push_back(axis);
  return axes;
}

Combiner Generator::pickCombiner(Value x) {
  if (isSmooth)
    return Combiner::Sum;
  if (getElementType(x).isInteger(1) || random.oneIn(2))
    return random.pick({Combiner::Max, Combiner::Min});
  return isFloat(x) || random.oneIn(2) ? Combiner::Sum : Combiner::Prod;
}

/// So that neither sums nor the extremes of nothing grow large.
Value Generator::squash(Value x, double scale) {
  return isFloat(x) ? (lift(x) * scale).apply(Fn::Tanh) : x;
}

Value Generator::addArgument(ArrayRef<Dim> shape, Type type,
                             ArrayRef<int64_t> range) {
  // An input cannot have a size that is only known later.
  Shape known(shape);
  for (auto [size, kept] : llvm::zip(shape, known))
    size.forEachVariable([&](const Atom &atom) {
      if (atom.name != "m" && atom.name != "n")
        kept = 1;
    });
  unsigned position = function.getNumArguments();
  (void)function.insertArgument(position, graph::TensorType::get(known, type),
                                {}, function.getLoc());
  if (hasVariables && asConstants(known) && !random.oneIn(3)) {
    variables.push_back(function.getArgument(position));
    function.setArgAttr(position, "test.variable",
                        builder.getStringAttr(Twine(position)));
  } else if (position > 1 && asConstants(known) && random.oneIn(2)) {
    function.setArgAttr(position, "test.constant", builder.getUnitAttr());
  }
  if (!range.empty())
    function.setArgAttr(position, "test.range",
                        builder.getDenseI64ArrayAttr(range));
  return builder.broadcastTo(function.getArgument(position), shape);
}

Value Generator::findOrAdd(ArrayRef<Dim> shape, Value x) {
  Type type = getElementType(x);
  auto fitting = llvm::filter_to_vector(values, [&](Value value) {
    return getShape(value) == shape && getElementType(value) == type;
  });
  if (!fitting.empty() && !random.oneIn(4))
    return random.pick(fitting);
  if (type.isFloat())
    return addArgument(shape, type);
  // Past the ends of the narrower types, which then come up often.
  int64_t limit = type.isInteger(1) ? 1 : random.pick({3, 70, 200, 1 << 30});
  return addArgument(shape, type, {type.isInteger(1) ? 0 : -limit, limit});
}

Value Generator::findPartner(Value x) {
  Shape shape(getShape(x));
  if (random.oneIn(2))
    for (Dim &size : shape)
      size = random.oneIn(2) ? 1 : size;
  return findOrAdd(shape, x);
}

/// Null unless there is always an element to index.
Value Generator::addIndices(ArrayRef<Dim> shape, const Dim &size) {
  if (std::optional<int64_t> constant = size.asConstant(); constant > 0)
    return addArgument(shape, builder.getI64Type(),
                       {-*constant, *constant - 1});
  if (size != Dim::symbol("n"))
    return nullptr;
  return lift(addArgument(shape, builder.getI64Type(), {-999, 999})) % size;
}
