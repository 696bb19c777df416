// Places, sizes and weights within one function.

#include "Emitter.h"
#include "Weights/Folding.h"
#include "dlc/Dialect/Graph/IR/Constants.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

Emitter::Emitter(Session &session, mlir::func::FuncOp function)
    : GraphBuilder(function.getLoc(), function.getContext()), session(session),
      function(function) {
  setInsertionPointToEnd(&function.front());
  setListener(&limiter);
  keepsOperands = true;
  onFailure = [this] { refuse(this->session.diagnostic); };
}

/// An input's sizes are numbers or names, so a formula gets a name of its own.
Value Emitter::addInput(StringRef name, TensorType type) {
  Shape declared(type.getShape());
  for (auto [axis, size] : llvm::enumerate(declared))
    if (const Atom *atom = size.asAtom();
        !size.isConstant() && !(atom && atom->kind == Atom::Kind::Symbol))
      size = Dim::symbol((name + "." + Twine(axis)).str());
  (void)function.insertArgument(
      function.getNumArguments(), type.withShape(declared),
      getDictionaryAttr(getNamedAttr(nameAttrName, getStringAttr(name))),
      getLoc());
  return conform(function.getArguments().back(), type.getShape(),
                 "'" + name + "' must be " + spell(type));
}

//===----------------------------------------------------------------------===//
// Places and errors
//===----------------------------------------------------------------------===//

Emitter::At::At(Emitter &b, Place place)
    : b(b), outer(std::exchange(b.place, place)), outerLoc(b.getLoc()) {
  if (!place.caret || b.session.sources.isBuiltIn(place))
    return;
  mlir::NameLoc line = b.session.sources.locate(place, b.getContext());
  b.setLoc(
      b.session.namesNodesByLayer && !b.layer.empty()
          ? mlir::NameLoc::get(b.getStringAttr(b.layer), line.getChildLoc())
          : line);
}

Emitter::At::~At() {
  b.place = outer;
  b.setLoc(outerLoc);
}

Place Emitter::getUserPlace() const {
  Place found = place;
  for (const Call &call : llvm::reverse(calls))
    if (session.sources.isBuiltIn(found))
      found = call.place;
  return found;
}

void Emitter::refuse(const Twine &message, ArrayRef<Note> notes) {
  clearFailure();
  Place shown = getUserPlace();
  SmallVector<Note> all(notes);
  if (shown.caret != place.caret && notes.empty())
    all.push_back({place, "the standard library needs that here"});
  for (const Call &call : llvm::reverse(calls))
    if (call.place.caret != shown.caret && call.place.caret &&
        !session.sources.isBuiltIn(call.place))
      all.push_back({call.place, "in this call of '" + call.callee + "'"});
  session.sources.error(shown, message, all);
  throw Abandoned();
}

void Emitter::refuseAt(Place place, const Twine &message,
                       ArrayRef<Note> notes) {
  At at(*this, place);
  refuse(message, notes);
}

void Emitter::giveUp(const Twine &message) {
  try {
    refuse(message);
  } catch (const Abandoned &) {
    throw Exhausted();
  }
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

bool Emitter::isPlain(const Dim &size) const {
  auto isOfAnInput = [&](const std::shared_ptr<const Atom> &atom) {
    return llvm::any_of(
        mlir::func::FuncOp(function).getArguments(), [&](Value input) {
          return llvm::is_contained(getShape(input), Dim(*atom));
        });
  };
  return llvm::all_of(size.getTerms(), [&](const Term &term) {
    return llvm::all_of(term.factors, isOfAnInput);
  });
}

bool Emitter::mayAgree(ArrayRef<Dim> lhs, ArrayRef<Dim> rhs) const {
  return llvm::all_of_zip(lhs, rhs, [&](const Dim &x, const Dim &y) {
    return x == y || !(provablyDifferent(x, y) || (isPlain(x) && isPlain(y)));
  });
}

Value Emitter::fit(Value value, ArrayRef<Dim> shape) {
  if (getRank(value) > std::ssize(shape))
    return nullptr;
  Shape own(getShape(value));
  for (auto [size, wanted] :
       llvm::zip(llvm::reverse(own), llvm::reverse(shape)))
    if (size != 1)
      size = wanted;
  if (!mayAgree(getShape(value), own))
    return nullptr;
  if (getShape(value) != ArrayRef(own))
    value = conform(value, own,
                    "cannot broadcast " + toString(getShape(value)) + " to " +
                        toString(shape));
  return broadcastTo(value, shape);
}

bool Emitter::broadcastTogether(llvm::MutableArrayRef<Value> values) {
  Shape shape;
  for (Value value : values) {
    if (getRank(value) > std::ssize(shape))
      shape.insert(shape.begin(), getRank(value) - shape.size(), 1);
    for (auto [size, other] :
         llvm::zip(llvm::reverse(shape), llvm::reverse(getShape(value))))
      if (size == 1 || (other != 1 && !isPlain(size) && isPlain(other)))
        size = other;
  }
  return llvm::all_of(values, [&](Value &value) {
    return (value = fit(value, shape)) != nullptr;
  });
}

/// Only indices have ranges, so each counter stands in as one.
bool Emitter::proves(const Dim &lhs, const Dim &rhs) const {
  IndexRanges ranges;
  for (const Index &index : indices)
    ranges[index.id] = index.extent;
  SmallVector<LoopOp> loops;
  for (Operation *op = getBlock()->getParentOp(); op; op = op->getParentOp())
    if (auto loop = dyn_cast<LoopOp>(op))
      loops.insert(loops.begin(), loop);
  auto rename = [&](const Dim &formula) {
    return substitute(formula, [&](const Atom &atom) -> std::optional<Dim> {
      for (auto [depth, loop] : llvm::enumerate(loops))
        if (loop.getCounter() == atom.name)
          return Dim::index(indicesMade + depth);
      return std::nullopt;
    });
  };
  for (auto [depth, loop] : llvm::enumerate(loops))
    ranges[indicesMade + depth] = rename(loop.getSteps());
  return provablyLessEqual(0, rename(simplify(rhs - lhs)), ranges) ||
         provablyLessEqual(rename(lhs), rename(rhs), ranges);
}

void Emitter::bound(const Dim &lhs, const Dim &rhs, const Twine &message) {
  if (decide(Relation::Le, lhs, rhs) == false)
    refuse(message);
  if (!proves(lhs, rhs))
    require(Relation::Le, lhs, rhs, message);
}

Truth Emitter::isAtMost(const Dim &lhs, const Dim &rhs) const {
  return {proves(lhs, rhs)       ? 1
          : proves(rhs + 1, lhs) ? 0
                                 : min(max(rhs - lhs + 1, 0), 1)};
}

int64_t Emitter::findAxis(unsigned id) const {
  return std::ranges::find(indices, id, &Index::id) - indices.begin();
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

Value Emitter::capture(Value value) {
  if (isSettingUp() || value.getParentBlock() != &session.setUp.front())
    return value;
  if (!captured.contains(value)) {
    if (needsSeed(session, value))
      refuse("this constant is drawn at random when compiling; say from which "
             "seed with --seed");
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    Attribute data = materialize(value);
    if (!data)
      refuse(session.diagnostic);
    captured[value] = ConstantOp::create(*this, value.getType(), data);
  }
  return captured[value];
}

Value Emitter::getVariable(Weight *weight) {
  Value &variable = variables[weight];
  if (!variable) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    variable = VariableOp::create(
        *this, mlir::NameLoc::get(getStringAttr(weight->name)),
        weight->initial.getType(), weight->name, /*value=*/nullptr,
        /*order=*/nullptr);
  }
  return variable;
}

Value Emitter::read(Weight *weight) {
  if (isSettingUp())
    return weight->initial;
  return written.contains(weight) ? written[weight] : getVariable(weight);
}

void Emitter::write(Weight *weight, Value value) {
  if (isSettingUp())
    weight->initial = value;
  else if (!isInTrainingForm || !weight->isFrozen)
    written[weight] = value;
}
