// Writes one kernel, by asking the graph for its elements one at a time.

#include "KernelBuilder.h"
#include "ScalarFunctions.h"
#include "Views.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Support/Locations.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::graph;
namespace arith = mlir::arith;
using arith::CmpIPredicate;

KernelBuilder::KernelBuilder(program::Launch launch, const FusionPlan &plan,
                             const StorageMap &storage)
    : ImplicitLocOpBuilder(launch.op.getLoc(), launch.function.getRegion()),
      launch(launch), plan(plan), storage(storage) {}

KernelBuilder::~KernelBuilder() {
  if (!sources.empty())
    launch.op->setLoc(getFusedLoc(sources.getArrayRef()));
}

void KernelBuilder::compute(Value value) {
  root = value;
  const FusionPlan::Group *group = plan.getGroup(root);
  if (!group)
    return forEach(getShape(root), [&](Index index) {
      store(getElement(root, index), storage.at(root), index);
    });
  sources.insert(group->anchor->getLoc());
  llvm::TypeSwitch<Operation *>(group->anchor)
      .Case<MatMulOp, ConvOp, PoolOp, ReduceOp, ScanOp, SortOp, SoftmaxOp,
            NormalizeOp>([&](auto anchor) { buildAnchor(anchor); });
}

void KernelBuilder::finish(Index index, Value element) {
  const FusionPlan::Group &group = *plan.getGroup(root);
  // The epilogue is handed each value at the index that led to it: asking the
  // views would give that index back, but perhaps in another form.
  Value known = group.anchor->getResult(0);
  Shape position(index);
  for (Operation *view : group.views) {
    elements[known].push_back({getBlock(), position, element});
    element = getElement(view->getOperand(0), position);
    position = getResultIndex(view, position, ranges);
    known = view->getResult(0);
  }
  elements[known].push_back({getBlock(), position, element});
  store(getElement(root, position), storage.at(root), position);
}

void KernelBuilder::copy(ArrayRef<Dim> shape, const Storage &from,
                         const Storage &to) {
  forEach(shape, [&](Index index) {
    kernel::Access source{launch.getArgument(from.buffer), from.locate(index)};
    store(kernel::LoadOp::create(*this, source), to, index);
  });
}

/// The border is two slabs for each padded axis. Along the axes before that
/// one, a slab spans only the operand, so that the slabs do not overlap.
void KernelBuilder::fillBorder(PadOp pad) {
  launch.op.setBorder(true);
  ArrayRef<Dim> inner = getShape(pad.getInput());
  ArrayRef<Dim> outer = pad.getType().getShape();
  size_t first = std::ranges::mismatch(inner, outer).in1 - inner.begin();

  forEach(outer.take_front(first), [&](Index leading) {
    Shape corner(leading);
    corner.resize(outer.size());
    Shape extents(first, 1);
    llvm::append_range(extents, outer.drop_front(first));
    auto fill = [&](size_t axis, const Dim &start, const Dim &end) {
      corner[axis] = start;
      extents[axis] = end - start;
      if (start == end)
        return;
      forEach(extents, [&](Index index) {
        store(getElement(pad.getFiller(), {}), storage.at(pad).getPart(corner),
              index);
      });
    };
    for (size_t axis : llvm::seq(first, outer.size())) {
      const Dim &low = pad.getLow()[axis];
      fill(axis, 0, low);
      fill(axis, low + inner[axis], outer[axis]);
      corner[axis] = low;
      extents[axis] = inner[axis];
    }
  });
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

SmallVector<kernel::Loop> KernelBuilder::makeLoops(ArrayRef<Dim> extents) {
  SmallVector<kernel::Loop> loops;
  for (const Dim &extent : extents) {
    loops.push_back({static_cast<unsigned>(ranges.size()), extent});
    ranges[loops.back().id] = extent;
  }
  return loops;
}

void KernelBuilder::forEach(ArrayRef<Dim> extents,
                            function_ref<void(Index)> body) {
  SmallVector<kernel::Loop> loops = makeLoops(extents);
  auto nest = kernel::ForOp::create(*this, loops);
  InsertionGuard guard(*this);
  setInsertionPointToStart(nest.getBody());
  body(getIndices(loops));
}

void KernelBuilder::forEachInOrder(ArrayRef<Dim> extents,
                                   function_ref<void(Index)> body) {
  forEach(extents, [&](Index index) {
    cast<kernel::ForOp>(getBlock()->getParentOp()).setOrdered(true);
    body(index);
  });
}

Value KernelBuilder::reduce(kernel::Combiner combiner, Type type,
                            ArrayRef<Dim> extents,
                            function_ref<Value(Index)> body) {
  SmallVector<kernel::Loop> loops = makeLoops(extents);
  auto nest = kernel::ReduceOp::create(*this, type, combiner, loops);
  InsertionGuard guard(*this);
  setInsertionPointToStart(nest.getBody());
  kernel::YieldOp::create(*this, body(getIndices(loops)));
  return nest;
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

static mlir::TypedAttr getScalarAttr(ConstantOp constant) {
  Type type = getScalarType(constant);
  uint64_t word = 0;
  std::memcpy(&word, constant.getBytes().data(), getByteWidth(type));
  llvm::APInt bits(type.getIntOrFloatBitWidth(), word);
  if (auto floating = dyn_cast<mlir::FloatType>(type))
    return mlir::FloatAttr::get(
        type, llvm::APFloat(floating.getFloatSemantics(), bits));
  return mlir::IntegerAttr::get(type, bits);
}

/// The formula of a few evenly spaced integers, such as the shifts that unpack
/// a byte. In an unrolled loop it is a constant.
static std::optional<Dim> matchProgression(ConstantOp constant,
                                           ArrayRef<Dim> index) {
  constexpr size_t maxElements = 4;
  if (!constant || !getElementType(constant).isSignlessInteger(32) ||
      !provablyLessEqual(constant.getType().getNumElements(), maxElements))
    return std::nullopt;
  ArrayRef<int32_t> values(
      reinterpret_cast<const int32_t *>(constant.getBytes().data()),
      constant.getBytes().size() / sizeof(int32_t));
  if (values.size() < 2)
    return std::nullopt;
  int64_t step = int64_t{values[1]} - values[0];
  for (auto [i, value] : llvm::enumerate(values))
    if (value != values[0] + step * static_cast<int64_t>(i))
      return std::nullopt;
  return kernel::linearize(index, getShape(constant)) * step + values[0];
}

Value KernelBuilder::getElement(Value tensor, Index index) {
  for (const Element &element : elements[tensor])
    if (element.block == getBlock() && Index(element.index) == index)
      return element.value;

  Value value;
  auto constant = tensor.getDefiningOp<ConstantOp>();
  if (constant && constant.getType().getNumElements() == 1)
    value = arith::ConstantOp::create(*this, getScalarAttr(constant));
  else if (std::optional<Dim> formula = matchProgression(constant, index))
    value = arith::TruncIOp::create(*this, getI32Type(), evaluate(*formula));
  else if (tensor != root && plan.isMaterialized(tensor))
    value = kernel::LoadOp::create(*this, locate(tensor, index));
  else
    value = computeElement(tensor.getDefiningOp(), index);
  elements[tensor].push_back({getBlock(), Shape(index), value});
  return value;
}

Value KernelBuilder::computeElement(Operation *op, Index index) {
  if (isView(op))
    return getElement(op->getOperand(0), getSourceIndex(op, index, ranges));

  Value element = llvm::TypeSwitch<Operation *, Value>(op)
                      .Case([&](IotaOp) { return evaluate(index.front()); })
                      .Case([&](GatherOp op) { return gather(op, index); })
                      .Case([&](ReduceOp op) { return unroll(op, index); })
                      .Case([&](DescendOp op) { return descend(op, index); })
                      .Case([&](MatMulOp op) { return multiply(op, index); })
                      .Case([&](SizesOp op) {
                        Dim position =
                            kernel::linearize(index, op.getType().getShape());
                        Value chosen = evaluate(0);
                        for (auto [i, size] : llvm::enumerate(op.getValues()))
                          chosen = createOrFold<arith::SelectOp>(
                              createOrFold<arith::CmpIOp>(
                                  CmpIPredicate::eq, evaluate(position),
                                  evaluate(static_cast<int64_t>(i))),
                              evaluate(size), chosen);
                        return chosen;
                      })
                      .Case([&](ElementwiseOp op) {
                        SmallVector<Value> operands;
                        for (Value input : op.getInputs())
                          operands.push_back(getElement(input, index));
                        setLoc(op.getLoc());
                        return buildScalarFunction(*this, op, operands);
                      });
  sources.insert(op->getLoc());
  return element;
}

Value KernelBuilder::evaluate(const Dim &formula) {
  if (std::optional<int64_t> constant = formula.asConstant())
    return arith::ConstantIntOp::create(*this, *constant, 64);
  return kernel::EvalOp::create(*this, getI64Type(), formula);
}

/// Whether each element is known to be `size`.
static bool isAll(Value tensor, const Dim &size) {
  while (isa_and_present<BroadcastOp, ReshapeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto sizes = tensor.getDefiningOp<SizesOp>();
  return sizes ? sizes.getValues() == ArrayRef(size)
               : size.isConstant() &&
                     matchSplat(tensor) == size.getConstantTerm();
}

/// Whether they need neither wrapping nor a check.
static bool isKnownToBeBelow(Value indices, const Dim &size) {
  while (isView(indices.getDefiningOp()))
    indices = indices.getDefiningOp()->getOperand(0);
  if (ElementwiseOp upper = matchFn(indices, Fn::Min)) {
    ElementwiseOp lower = matchFn(upper.getOperand(0), Fn::Max);
    return lower && isAll(lower.getOperand(1), 0) &&
           isAll(upper.getOperand(1), size - 1);
  }
  if (indices.getDefiningOp<IotaOp>())
    return provablyLessEqual(getShape(indices).front(), size);
  auto constant = indices.getDefiningOp<ConstantOp>();
  if (!constant || !size.isConstant())
    return false;
  ArrayRef values(reinterpret_cast<const int64_t *>(constant.getBytes().data()),
                  constant.getBytes().size() / sizeof(int64_t));
  return llvm::all_of(values, [&](int64_t index) {
    return 0 <= index && index < size.getConstantTerm();
  });
}

/// How far into `tensor` the indices at `position` lead, from the `first` on.
template <typename Op>
Value KernelBuilder::findIndexed(Op op, Value tensor, Index position,
                                 int64_t first) {
  Value zero = evaluate(0);
  Value shift = zero;
  for (auto [i, indices] :
       llvm::drop_begin(llvm::enumerate(op.getIndices()), first)) {
    size_t axis = op.getAxis() + i;
    const Dim &size = getShape(tensor)[axis];
    Value given = getElement(indices, position);
    Value limit = evaluate(size);
    Value stride = evaluate(storage.at(tensor).strides[axis]);
    if (isKnownToBeBelow(indices, size)) {
      shift = createOrFold<arith::AddIOp>(
          arith::MulIOp::create(*this, given, stride), shift);
      continue;
    }
    Value wrapped = arith::SelectOp::create(
        *this, arith::CmpIOp::create(*this, CmpIPredicate::slt, given, zero),
        arith::AddIOp::create(*this, given, limit), given);
    Value isValid =
        arith::CmpIOp::create(*this, CmpIPredicate::ult, wrapped, limit);
    kernel::CheckOp::create(
        *this, isValid, given, size,
        describeAt(op.getLoc(), "an index is out of range for its axis"));
    Value step = arith::MulIOp::create(
        *this, arith::SelectOp::create(*this, isValid, wrapped, zero), stride);
    shift = createOrFold<arith::AddIOp>(step, shift);
  }
  return shift;
}

/// The index with zeros for the axes that `op` indexes.
template <typename Op>
static Shape skipIndexed(Op op, ArrayRef<Dim> before, ArrayRef<Dim> after) {
  Shape index(before);
  index.append(op.getIndices().size(), 0);
  llvm::append_range(index, after);
  return index;
}

Value KernelBuilder::gather(GatherOp op, Index index) {
  int64_t rank = getRank(op.getIndices().front());
  Value shift = findIndexed(op, op.getInput(), index.slice(op.getAxis(), rank));
  Shape fixed = skipIndexed(op, index.take_front(op.getAxis()),
                            index.drop_front(op.getAxis() + rank));
  return kernel::LoadOp::create(*this, locate(op.getInput(), fixed), shift);
}

Value KernelBuilder::descend(DescendOp op, Index index) {
  auto widen = [&](Value word) -> Value {
    return word.getType().isInteger(64)
               ? word
               : arith::ExtUIOp::create(*this, getI64Type(), word);
  };
  auto load = [&](Value table, Index start, int64_t axis, Value position) {
    Value shift = createOrFold<arith::MulIOp>(
        position, evaluate(storage.at(table).strides[axis]));
    return kernel::LoadOp::create(*this, locate(table, start), shift)
        .getResult();
  };
  auto compare = [&](CmpIPredicate predicate, Value lhs, Value rhs) -> Value {
    return arith::CmpIOp::create(*this, predicate, lhs, rhs);
  };
  auto mask = [&](Value word, int64_t bits) -> Value {
    return arith::AndIOp::create(*this, word,
                                 evaluate((int64_t{1} << bits) - 1));
  };

  Value root = widen(getElement(op.getRoots(), index.back()));
  auto steps = kernel::RepeatOp::create(*this, getI64Type(), root);
  Value node =
      createBlock(&steps.getRegion())->addArgument(getI64Type(), getLoc());
  Value link = widen(load(op.getNodes(), {0, 0}, 0, node));
  Value operand = load(op.getNodes(), {0, 1}, 0, node);
  Value column = mask(arith::ShRUIOp::create(*this, link, evaluate(1)),
                      op.getColumnBits());
  Value key = load(op.getKeys(), {index.front(), 0}, 1, column);
  Value limit = operand;
  if (std::optional<int64_t> sets = op.getSets()) {
    // A key that shares a bit is above what is left of it without those.
    Value isSet = compare(CmpIPredicate::uge, column, evaluate(*sets));
    Value outside = arith::XOrIOp::create(
        *this, key, arith::AndIOp::create(*this, key, operand));
    limit = arith::SelectOp::create(*this, isSet, outside, operand);
  }
  Value child =
      arith::ShRUIOp::create(*this, link, evaluate(op.getColumnBits() + 1));
  Value next = arith::AddIOp::create(
      *this, child, widen(compare(CmpIPredicate::ugt, key, limit)));
  kernel::ContinueOp::create(*this, next,
                             arith::TruncIOp::create(*this, getI1Type(), link));
  setInsertionPointAfter(steps);
  return load(op.getNodes(), {0, 1}, 0, steps);
}

void KernelBuilder::scatter(ScatterOp op) {
  ArrayRef<Dim> shape = getShape(op.getUpdates());
  ArrayRef<Dim> positions = getShape(op.getIndices().front());
  int64_t batch = countBatchAxes(op), outer = op.getAxis() + batch;
  forEach(shape.take_front(outer), [&](Index before) {
    forEachInOrder(positions.drop_front(batch), [&](Index position) {
      Shape whole(before.take_back(batch));
      llvm::append_range(whole, position);
      Value shift = findIndexed(op, op, whole, batch);
      forEach(
          shape.drop_front(op.getAxis() + positions.size()), [&](Index after) {
            Shape fixed = skipIndexed(op, before.drop_back(batch), after);
            llvm::copy(before, fixed.begin());
            kernel::Access target = locate(op, fixed);
            Value update = getElement(op.getUpdates(),
                                      llvm::to_vector(llvm::concat<const Dim>(
                                          before, position, after)));
            if (op.getCombiner())
              update =
                  combine(*op.getCombiner(), op,
                          kernel::LoadOp::create(*this, target, shift), update);
            kernel::StoreOp::create(*this, update, target.buffer, target.offset,
                                    shift);
          });
    });
  });
}

kernel::Access KernelBuilder::locate(Value tensor, Index index) {
  // It is a view, or a cast that a dot does itself.
  if (Operation *op = tensor.getDefiningOp(); !plan.isMaterialized(tensor))
    return locate(op->getOperand(0), isView(op)
                                         ? getSourceIndex(op, index, ranges)
                                         : Shape(index));
  const Storage &place = storage.at(tensor);
  return {launch.getArgument(place.buffer), place.locate(index)};
}

void KernelBuilder::store(Value element, const Storage &destination,
                          Index index) {
  kernel::StoreOp::create(*this, element,
                          launch.getArgument(destination.buffer),
                          destination.locate(index));
}
