// Reads and replaces parts of tensors and lists.

#include "Subscripts.h"
#include "Operators.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

/// Counts a negative position from the end.
static Dim wrap(Emitter &b, const Dim &position, const Dim &size) {
  return position + size * b.isAtMost(position, -1).formula;
}

static Dim locate(Emitter &b, const Dim &position, const Dim &size) {
  Dim wrapped = wrap(b, position, size);
  std::string message =
      (b.isPlain(position) ? "index " + position.str() : "an index") +
      " is out of range for a size of " + size.str();
  b.bound(0, wrapped, message);
  b.bound(wrapped + 1, size, message);
  return wrapped;
}

/// Clamps the bounds as Python does.
static Range resolve(Emitter &b, const Slice &slice, const Dim &size) {
  bool isForward = slice.step > 0;
  Dim least = isForward ? 0 : -1, most = isForward ? size : size - 1;
  auto limit = [&](Fn fn, const Dim &lhs, const Dim &rhs) {
    return b.toDim(applyFunction(b, fn, {lhs, rhs}));
  };
  auto clamp = [&](const std::optional<Dim> &given, const Dim &fallback) {
    return given ? limit(Fn::Min, limit(Fn::Max, wrap(b, *given, size), least),
                         most)
                 : fallback;
  };
  Dim start = clamp(slice.start, isForward ? least : most);
  Dim stop = clamp(slice.stop, isForward ? most : least);
  Dim span = limit(Fn::Max, isForward ? stop - start : start - stop, 0);
  return {start, ceilDiv(span, std::abs(slice.step)), slice.step};
}

static Object subscriptList(Emitter &b, ArrayRef<Object> items,
                            const Object &subscript) {
  if (const auto *slice = subscript.getIf<Slice>()) {
    Objects part;
    for (int64_t position : b.toIntegers(resolve(b, *slice, std::ssize(items))))
      part.push_back(items[position]);
    return List(std::move(part));
  }
  Dim position = b.toDim(subscript);
  if (!position.isConstant())
    b.refuse("an item of a list must be chosen when compiling; a loop over a "
             "list, such as 'list(range(n))', is unrolled");
  return items[locate(b, position, std::ssize(items)).getConstantTerm()];
}

/// Null unless it is a tensor of booleans with an axis.
static Value matchMask(Emitter &b, const Object &subscript) {
  if (!subscript.is<Array, Weight *, List>())
    return nullptr;
  Array array = b.toArray(subscript);
  bool isMask = !array.isElement && getRank(array.value) > 0 &&
                getElementType(array.value).isInteger(1);
  return isMask ? array.value : nullptr;
}

static int64_t countAxes(Emitter &b, const Object &subscript) {
  Value mask = matchMask(b, subscript);
  return mask ? getRank(mask) : !subscript.is<None, Ellipsis>();
}

static Value conformMask(Emitter &b, Value mask, Value base, int64_t axis) {
  ArrayRef<Dim> shape =
      getShape(base).drop_front(axis).take_front(getRank(mask));
  std::string message = "a mask of shape " + toString(getShape(mask)) +
                        " does not suit axes of shape " + toString(shape);
  if (!b.mayAgree(getShape(mask), shape))
    b.refuse(message);
  return b.conform(mask, shape, message);
}

/// One for each axis, and `none` for each new axis. A mask stands for the
/// positions at which it is true.
static Objects complete(Emitter &b, Value base, ArrayRef<Object> subscripts) {
  int64_t given = 0;
  for (const Object &subscript : subscripts)
    given += countAxes(b, subscript);
  if (given > getRank(base))
    b.refuse(spell(base.getType()) + " has " +
             count(getRank(base), "axis", "axes") + ", but is given " +
             count(given, "subscript", "subscripts"));
  if (llvm::count(subscripts, Object(Ellipsis())) > 1)
    b.refuse("'...' can stand only once among subscripts");
  Objects all = subscripts;
  auto gap = llvm::find(all, Object(Ellipsis()));
  all.insert(gap == all.end() ? gap : all.erase(gap), getRank(base) - given,
             Slice());
  int64_t axis = 0;
  for (const Object &subscript : std::exchange(all, {})) {
    if (Value mask = matchMask(b, subscript))
      for (Value positions : findNonZero(b, conformMask(b, mask, base, axis)))
        all.emplace_back(Array(positions));
    else
      all.push_back(subscript);
    axis += countAxes(b, subscript);
  }
  return all;
}

Array lang::toIndices(Emitter &b, const Object &subscript) {
  Array indices = b.toArray(subscript);
  if (Type type = getElementType(indices.value);
      type.isFloat() || type.isInteger(1))
    b.refuse("a subscript must be whole, not " + describe(subscript));
  return indices;
}

static void broadcastIndices(Emitter &b, llvm::MutableArrayRef<Value> indices) {
  std::string shapes = llvm::join(
      llvm::map_range(indices,
                      [](Value each) { return toString(getShape(each)); }),
      " and ");
  if (!b.broadcastTogether(indices))
    b.refuse("subscripts of shapes " + shapes + " do not broadcast");
}

static Value subscriptTensor(Emitter &b, Value base,
                             ArrayRef<Object> subscripts) {
  Shape starts, counts, shape;
  SmallVector<int64_t> steps, indexed;
  SmallVector<Value> indices;
  for (const Object &subscript : complete(b, base, subscripts)) {
    if (subscript.is<None>()) {
      shape.push_back(1);
      continue;
    }
    const Dim &size = getShape(base)[starts.size()];
    Range range{0, size};
    if (subscript.is<Dim>()) {
      range = {locate(b, subscript.get<Dim>(), size), 1};
    } else if (subscript.is<Slice>()) {
      range = resolve(b, subscript.get<Slice>(), size);
    } else {
      indexed.push_back(std::ssize(shape));
      indices.push_back(toIndices(b, subscript).value);
    }
    starts.push_back(range.start);
    counts.push_back(range.count);
    steps.push_back(range.step);
    if (!subscript.is<Dim>())
      shape.push_back(range.count);
  }
  Value part = b.reshape(b.slice(base, starts, steps, counts), shape);
  if (indices.empty())
    return part;

  broadcastIndices(b, indices);
  if (indexed.back() - indexed.front() < std::ssize(indexed))
    return b.gather(part, indices, indexed.front());
  for (auto [position, axis] : llvm::enumerate(indexed))
    part = b.moveAxis(part, axis, position);
  return b.gather(part, indices, 0);
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

Array lang::makeElement(Emitter &b, Value value) {
  bool varies = product(getShape(value)) != 1;
  return {varies ? value : b.reshape(value, {}), varies};
}

std::optional<Dim> lang::findGreatest(Dim formula,
                                      ArrayRef<Emitter::Index> indices) {
  for (const Emitter::Index &index : indices) {
    std::optional<Dim> stride = formula.getStride(index.id);
    if (!stride || usesIndices(*stride))
      return std::nullopt;
    formula = substituteIndices(formula, {{index.id, 0}}) +
              max(*stride, 0) * (index.extent - 1);
  }
  return formula;
}

/// False if the formula is not affine, and is not proved to be in range.
static bool checkRange(Emitter &b, const Dim &formula, const Dim &size) {
  if (b.proves(0, formula) && b.proves(formula + 1, size))
    return true;
  std::optional<Dim> greatest = findGreatest(formula, b.indices);
  if (!greatest)
    return false;
  Dim least = -*findGreatest(-formula, b.indices);
  Dim isReached = 1;
  for (const Emitter::Index &index : b.indices)
    isReached = min(isReached, index.extent);
  for (auto [reach, excess] :
       {std::pair(least, -least), {*greatest, *greatest + 1 - size}}) {
    std::string message = "a subscript reaches " + reach.str() +
                          ", which is out of range for a size of " + size.str();
    if (isReached != 0 && decide(Relation::Le, excess, 0) == false)
      b.refuse(message);
    if (!b.proves(excess, 0))
      b.bound(isReached * excess, 0, message);
  }
  return true;
}

/// As a slice and a transpose, whose gradients are cheap; or else null.
static Value viewSeparably(Emitter &b, Value base, ArrayRef<Dim> formulas,
                           ArrayRef<Dim> shape) {
  Shape starts, counts;
  SmallVector<int64_t> steps, places;
  for (const Dim &formula : formulas) {
    auto used = llvm::filter_to_vector(
        llvm::seq<unsigned>(shape.size()),
        [&](unsigned axis) { return formula.usesIndex(axis); });
    if (used.empty()) {
      starts.push_back(formula), counts.push_back(1), steps.push_back(1);
      places.push_back(-1);
      continue;
    }
    std::optional<Dim> step = formula.getStride(used[0]);
    if (used.size() > 1 || !step || !step->isConstant() ||
        llvm::is_contained(places, used[0]))
      return nullptr;
    starts.push_back(substituteIndices(formula, {{used[0], 0}}));
    counts.push_back(shape[used[0]]);
    steps.push_back(step->getConstantTerm());
    places.push_back(used[0]);
  }
  SmallVector<int64_t> order = getAxesFrom(0, base);
  std::ranges::sort(
      order, {}, [&](int64_t axis) { return std::pair(places[axis], axis); });
  return b.reshape(b.transpose(b.slice(base, starts, steps, counts), order),
                   shape);
}

static Array readElement(Emitter &b, Value base, ArrayRef<Object> subscripts) {
  if (std::ssize(subscripts) != getRank(base) ||
      !llvm::all_of(subscripts, std::mem_fn(&Object::isNumeric)))
    b.refuse("an element of " + spell(base.getType()) + " takes " +
             count(getRank(base), "subscript", "subscripts") +
             ", and no slices");

  IndexMap axes;
  for (auto [axis, index] : llvm::enumerate(b.indices))
    axes[index.id] = Dim::index(axis);
  Shape formulas, shape(b.indices.size(), 1);
  for (auto [subscript, size] : llvm::zip_equal(subscripts, getShape(base))) {
    const auto *formula = subscript.getIf<Dim>();
    if (formula && !usesIndices(*formula))
      formulas.push_back(locate(b, *formula, size));
    else if (formula && checkRange(b, *formula, size))
      formulas.push_back(substituteIndices(*formula, axes));
    for (auto [extent, index] : llvm::zip_equal(shape, b.indices))
      if (formula && formula->usesIndex(index.id))
        extent = index.extent;
  }
  if (formulas.size() == subscripts.size()) {
    Value view = viewSeparably(b, base, formulas, shape);
    return makeElement(b, view ? view : b.reindex(base, formulas, shape));
  }

  SmallVector<Value> indices;
  for (const Object &subscript : subscripts) {
    Array array = toIndices(b, subscript);
    if (!array.isElement && getRank(array.value) != 0)
      b.refuse("the subscript " + describe(subscript) + " needs indices too");
    indices.push_back(array.value);
  }
  return makeElement(b, b.gather(base, indices, 0));
}

static bool dependsOnIndices(const Object &object) {
  return (object.is<Dim>() && usesIndices(object.get<Dim>())) ||
         (object.is<Array>() && object.get<Array>().isElement);
}

Object lang::applySubscripts(Emitter &b, const Object &base,
                             ArrayRef<Object> subscripts) {
  bool givesElement = llvm::any_of(subscripts, dependsOnIndices);
  if (base.is<List>() && subscripts.size() == 1 && !givesElement &&
      !subscripts[0].is<None, Ellipsis>())
    return subscriptList(b, base.get<List>().get(), subscripts[0]);
  if (!base.is<Array, Weight *, List>() || dependsOnIndices(base))
    b.refuse(describe(base) + " takes no subscripts");
  Array whole = b.toArray(base);
  Array part = givesElement ? readElement(b, whole.value, subscripts)
                            : subscriptTensor(b, whole.value, subscripts);
  part.isWeak = whole.isWeak;
  return part;
}

//===----------------------------------------------------------------------===//
// Replacing
//===----------------------------------------------------------------------===//

Object lang::replacePart(Emitter &b, const Object &base,
                         ArrayRef<Object> subscripts, const Object &value,
                         bool adds) {
  if (base.is<List>() && subscripts.size() == 1) {
    Objects items = base.get<List>().get();
    Object &item =
        items[locate(b, b.toInteger(subscripts[0]), std::ssize(items))
                  .getConstantTerm()];
    item = adds ? applyBinary(b, "+", item, value) : value;
    return List(std::move(items));
  }
  Value whole = b.toTensor(base);
  // One value for all that a mask picks needs no positions.
  if (Value mask =
          subscripts.size() == 1 ? matchMask(b, subscripts[0]) : nullptr;
      mask &&
      getRank(mask) + getRank(b.toArray(value).value) <= getRank(whole)) {
    Value picks = alignTo(b, conformMask(b, mask, whole, 0), 0, getRank(whole));
    Object next = adds ? applyBinary(b, "+", base, value) : value;
    Object result =
        applyFunction(b, Fn::Select, {Array(picks), next, Array(whole)});
    if (b.toTensor(result).getType() != whole.getType())
      b.refuse("cannot assign " + describe(value) + " to part of " +
               describe(base));
    return result;
  }
  Objects all = complete(b, whole, subscripts);
  ArrayRef<Object> inner = ArrayRef(all).drop_while(
      [](const Object &each) { return each == Object(Slice()); });
  int64_t first = inner.empty() ? 0 : inner.begin() - all.data();
  inner = inner.empty() ? ArrayRef(all).take_front() : inner;
  while (inner.size() > 1 && inner.back() == Object(Slice()))
    inner = inner.drop_back();

  int64_t slices = llvm::count_if(inner, std::mem_fn(&Object::is<Slice>));
  bool hasSlices = slices > 0;
  SmallVector<Value> indices;
  for (auto [subscript, size] :
       llvm::zip(inner, getShape(whole).drop_front(first))) {
    if (const auto *slice = subscript.getIf<Slice>()) {
      Value positions = b.toArray(resolve(b, *slice, size)).value;
      indices.push_back(alignTo(b, positions, 0, slices--));
    } else if (const auto *position = subscript.getIf<Dim>()) {
      indices.push_back(b.sizes(locate(b, b.toDim(*position), size), {}));
    } else if (!subscript.is<None>()) {
      indices.push_back(toIndices(b, subscript).value);
      if (hasSlices && getRank(indices.back()) != 0)
        b.refuse("cannot assign through slices and tensors at once");
    }
  }
  if (indices.empty() || llvm::is_contained(all, Object()))
    b.refuse("cannot assign to an axis that " + describe(base) + " lacks");
  broadcastIndices(b, indices);

  Shape shape(getShape(whole).take_front(first));
  llvm::append_range(shape, getShape(indices.front()));
  llvm::append_range(shape, getShape(whole).drop_front(first + indices.size()));
  Operands operands = unify(b, {Array(whole), value});
  Value updates = b.fit(operands.values[1], shape);
  if (!updates || operands.isElement || operands.values[0] != whole)
    b.refuse("cannot assign " + describe(value) + " to a part that is " +
             spell(getTensorType(whole).withShape(shape)));
  return Array(b.scatter(whole, updates, indices, first,
                         adds ? std::optional(Combiner::Sum) : std::nullopt));
}
