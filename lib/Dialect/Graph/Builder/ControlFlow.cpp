// Builds loops and branches, and names the sizes that depend on data.

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using Values = GraphBuilder::Values;

GraphBuilder::~GraphBuilder() {
  for (auto &draft : drafts)
    draft->dropAllReferences();
}

void GraphBuilder::discardAfter(Operation *op) {
  while (std::next(op->getIterator()) != getInsertionPoint()) {
    drafts.emplace_back(op->getNextNode());
    op->getNextNode()->remove();
  }
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

static void addNames(ArrayRef<Dim> formulas, llvm::StringSet<> &names) {
  for (const Dim &formula : formulas)
    formula.forEachVariable([&](const Atom &atom) { names.insert(atom.name); });
}

static mlir::func::FuncOp getModel(mlir::Block *block) {
  return block->getParent()->getParentOfType<mlir::func::FuncOp>();
}

Dim GraphBuilder::makeName(bool isSigned) {
  if (namesMade == 0) {
    mlir::func::FuncOp model = getModel(getBlock());
    for (Value input : model.getArguments())
      addNames(getShape(input), takenNames);
    model.walk([&](BindOp op) { addNames(op.getNames(), takenNames); });
  }
  std::string name;
  do
    name = "size" + std::to_string(++namesMade);
  while (takenNames.contains(name));
  return Dim::symbol(name, isSigned);
}

Shape GraphBuilder::bind(Value input, bool isSigned) {
  Shape names = bindClamped(input, isSigned);
  if (Type type = getElementType(input); type.isFloat() || type.isInteger(64))
    for (const Dim &name : names)
      requireUnclamped(name);
  return names;
}

void GraphBuilder::requireUnclamped(const Dim &name) {
  require(Relation::Le, max(name, -name), maxBoundSize - 1,
          "a size or a count that depends on data must be less than 2^40.");
}

void GraphBuilder::requireEnd(const Dim &step) {
  require(Relation::Le, step, maxBoundSize - 2,
          "a loop must end within 2^40 steps.");
}

Shape GraphBuilder::bindClamped(Value input, bool isSigned) {
  Shape names(getTensorType(input).getNumElements().getConstantTerm());
  std::ranges::generate(names, [&] { return makeName(isSigned); });
  BindOp::create(*this, convert(input, getI64Type()), names);
  return names;
}

Shape GraphBuilder::getCounters() {
  Shape counters;
  for (Operation *op = getBlock()->getParentOp(); op; op = op->getParentOp())
    if (auto loop = dyn_cast<LoopOp>(op))
      counters.push_back(Dim::symbol(loop.getCounter()));
  return counters;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// Sizes that change from step to step are carried in one more tensor, which is
/// bound at the start of the body and again after the loop.
class GraphBuilder::LoopBuilder {
public:
  LoopBuilder(GraphBuilder &b, const Dim &steps, ValueRange inits)
      : b(b), steps(steps), inits(inits), counter(chooseCounter()),
        argumentTypes(inits.getTypes()) {}

  Values build(LoopBody body);

private:
  std::string chooseCounter();
  bool buildDraft(LoopBody body);
  SmallVector<Type> findResultTypes();
  Dim carrySize(const Dim &initial, const Dim &name, const Dim &next);

  GraphBuilder &b;
  Dim steps;
  Values inits;
  std::string counter;
  SmallVector<Type> argumentTypes;

  /// The results' types are known only once the body is, which meanwhile needs
  /// a loop around it.
  LoopOp draft;
  Values yielded;
  std::optional<Dim> condition;
  /// For each carried size, its first and next value and its two names.
  Shape initialSizes, nextSizes, namesInside, namesAfter;
};

Values GraphBuilder::loop(const Dim &steps, ValueRange inits, LoopBody body) {
  return LoopBuilder(*this, steps, inits).build(body);
}

/// Loops side by side share a name, so that their kernels can be equal.
std::string GraphBuilder::LoopBuilder::chooseCounter() {
  llvm::StringSet<> taken;
  addNames(b.getCounters(), taken);
  for (Value input : getModel(b.getBlock()).getArguments())
    addNames(getShape(input), taken);
  std::string name = "step";
  while (taken.contains(name))
    name += '_';
  return name;
}

/// False if the body changes a size that it was given as fixed, which then gets
/// a name.
bool GraphBuilder::LoopBuilder::buildDraft(LoopBody body) {
  draft = LoopOp::create(b, mlir::TypeRange(), counter, steps, nullptr, inits);
  InsertionGuard guard(b);
  llvm::SaveAndRestore outerCondition(b.loopCondition, std::optional<Dim>());
  mlir::Block *block = b.createBlock(&draft.getRegion(), {}, argumentTypes,
                                     SmallVector(inits.size(), b.getLoc()));
  yielded = body(Dim::symbol(counter), block->getArguments());
  if (b.loopCondition && !provablyLessEqual(1, *b.loopCondition))
    condition = b.loopCondition;
  else
    condition.reset();

  bool isSettled = true;
  for (auto [init, type, next] : llvm::zip(inits, argumentTypes, yielded)) {
    if (getRank(next) != getRank(init) ||
        getElementType(next) != getElementType(init))
      b.fail(llvm::formatv("a loop cannot turn '{0}' into '{1}'",
                           init.getType(), next.getType()));
    Shape shape(cast<TensorType>(type).getShape());
    for (auto [first, size, changed] :
         llvm::zip(getShape(init), shape, getShape(next))) {
      if (size == first && changed != first) {
        size = b.makeName();
        isSettled = false;
      }
    }
    type = cast<TensorType>(type).withShape(shape);
  }
  return isSettled;
}

/// Returns the size's name after the loop.
Dim GraphBuilder::LoopBuilder::carrySize(const Dim &initial, const Dim &name,
                                         const Dim &next) {
  initialSizes.push_back(initial);
  namesInside.push_back(name);
  nextSizes.push_back(next);
  return namesAfter.emplace_back(b.makeName());
}

/// With the builder at the end of the body.
SmallVector<Type> GraphBuilder::LoopBuilder::findResultTypes() {
  SmallVector<Type> types;
  for (auto [init, type, next] : llvm::zip(inits, argumentTypes, yielded)) {
    Shape shape(cast<TensorType>(type).getShape());
    for (auto [first, size, changed] :
         llvm::zip(getShape(init), shape, getShape(next)))
      if (size != first)
        size = carrySize(first, size, changed);
    types.push_back(getTensorType(init).withShape(shape));
  }

  Dim step = Dim::symbol(counter);
  llvm::StringSet<> local;
  addNames(step, local);
  addNames(namesInside, local);
  for (BindOp op : draft.getOps<BindOp>())
    addNames(op.getNames(), local);

  Dim count = steps;
  if (condition && yielded.size() > inits.size())
    count = carrySize(0, b.makeName(), step + 1);
  for (Value collected : llvm::drop_begin(yielded, inits.size())) {
    Shape shape(getShape(collected));
    for (Dim &size : shape) {
      bool isLocal = false;
      size.forEachVariable(
          [&](const Atom &atom) { isLocal |= local.contains(atom.name); });
      if (!isLocal)
        continue;
      Dim previous = b.makeName();
      b.require(Relation::Eq, min(step, 1) * size, previous,
                "a value that a loop collects changes its size");
      size = carrySize(0, previous, size);
    }
    types.push_back(
        getStackedType(count, getTensorType(collected).withShape(shape)));
  }
  return types;
}

Values GraphBuilder::LoopBuilder::build(LoopBody body) {
  while (!buildDraft(body) && !b.anyFailure) {
    draft->remove();
    b.drafts.emplace_back(draft);
  }

  size_t carried = inits.size();
  mlir::Block *block = draft.getBody();
  InsertPoint outside = b.saveInsertionPoint();
  b.setInsertionPointToEnd(block);
  SmallVector<Type> types = findResultTypes();
  Dim sizeCount = std::ssize(nextSizes);
  if (sizeCount != 0)
    yielded.insert(yielded.begin() + carried, b.sizes(nextSizes, sizeCount));
  YieldOp::create(b, yielded);
  if (sizeCount != 0) {
    Type type =
        *types.insert(types.begin() + carried, yielded[carried].getType());
    b.setInsertionPointToStart(block);
    BindOp::create(b, block->addArgument(type, b.getLoc()), namesInside);
  }
  b.restoreInsertionPoint(outside);
  if (sizeCount != 0)
    inits.push_back(b.sizes(initialSizes, sizeCount));

  auto loop = LoopOp::create(
      b, types, counter, steps,
      condition ? b.getAttr<DimAttr>(*condition) : nullptr, inits);
  loop.getRegion().takeBody(draft.getRegion());
  draft.erase();
  if (!b.anyFailure)
    b.check(loop.verifyRegions());

  Values results = loop.getResults();
  if (sizeCount != 0) {
    BindOp::create(b, results[carried], namesAfter);
    results.erase(results.begin() + carried);
  }
  return results;
}

/// Each side is a loop that collects its results once or never.
Values GraphBuilder::branch(const Dim &condition, function_ref<Values()> then,
                            function_ref<Values()> otherwise) {
  if (condition.isConstant())
    return condition == 1 ? then() : otherwise();
  Values first =
      loop(condition, {}, [&](const Dim &, ValueRange) { return then(); });
  Values second = loop(1 - condition, {},
                       [&](const Dim &, ValueRange) { return otherwise(); });

  for (auto [x, y] : llvm::zip(first, second)) {
    ArrayRef<Dim> taken = getShape(x).drop_front();
    ArrayRef<Dim> other = getShape(y).drop_front();
    if (taken.size() != other.size() || getElementType(x) != getElementType(y))
      fail(llvm::formatv("one branch gives '{0}'{1} and the other '{2}'{3}, "
                         "but rank and type must be known when compiling",
                         getElementType(x), toString(taken), getElementType(y),
                         toString(other)));
    Shape shape;
    for (auto [size, alternative] : llvm::zip(taken, other))
      shape.push_back(
          size == alternative
              ? size
              : max(alternative + condition * (size - alternative), 0));
    auto flatten = [&](Value side) {
      return reshape(side, getTensorType(side).getNumElements());
    };
    Value chosen = flatten(x);
    Value both = concat({chosen, flatten(y)}, 0);
    // Unchecked: the counts differ only if a check of the taken side fails.
    x = make<ReshapeOp>(getTensorType(both).withShape(shape), both);
  }
  return first;
}
