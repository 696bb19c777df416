// The functions that the standard library declares without a body. Their
// parameters are in library/core.dl.

#include "Primitives.h"
#include "Operators.h"
#include "Print.h"
#include "Settings.h"
#include "Subscripts.h"
#include "Weights/Folding.h"
#include "Weights/ImportedLayer.h"
#include "Weights/Weights.h"
#include "dlc/Dialect/Graph/Builder/Fourier.h"
#include "dlc/Dialect/Graph/Builder/Random.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
using Args = ArrayRef<Object>;

//===----------------------------------------------------------------------===//
// Numbers and lists
//===----------------------------------------------------------------------===//

static Object getLength(Emitter &b, Args args) {
  if (const auto *list = args[0].getIf<List>())
    return Dim(std::ssize(list->get()));
  ArrayRef<Dim> shape = getShape(b.toTensor(args[0]));
  if (shape.empty())
    b.refuse(describe(args[0]) + " has no length");
  return shape.front();
}

static Object makeRange(Emitter &b, Args args) {
  bool hasStart = !args[1].is<None>();
  Object first = hasStart ? args[0] : Dim(0), last = args[hasStart];
  int64_t step = b.toInteger(args[2]);
  if (step == 0)
    b.refuse("the step of a range cannot be 0");
  if (b.isData(first) || b.isData(last)) {
    Expr start = b.toWhole(first);
    Dim count =
        b.bind(countSteps(b, start, b.toWhole(last), start.lift(Dim(step))))
            .front();
    return b.isData(first) ? Range{0, count, step, start}
                           : Range{b.toDim(first), count, step};
  }
  Dim start = b.toDim(first), stop = b.toDim(last);
  Dim span = step > 0 ? stop - start : start - stop;
  return Range{start,
               ceilDiv(b.proves(0, span) ? span : max(span, 0), std::abs(step)),
               step};
}

static Object makeWhole(Emitter &b, Args args) {
  if (args[0].is<Dim>())
    return args[0];
  Value whole = b.adapt(b.toArray(args[0]), b.getI64Type());
  if (args[0].isConstant())
    return b.fold(whole);
  if (b.isSettingUp())
    return b.toDim(Array(whole));
  return Array(b.toWhole(Array(whole)), false, /*isWeak=*/true);
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

static Object reshape(Emitter &b, Args args) {
  Value x = b.toTensor(args[0]);
  Objects sizes = args[1].is<List>() ? b.toItems(args[1]) : Objects{args[1]};
  size_t open = llvm::find(sizes, Object(Dim(-1))) - sizes.begin();
  if (open < sizes.size())
    sizes[open] = Dim(1);
  Shape shape = b.toShape(List(sizes));
  Dim total = product(getShape(x));
  if (open < sizes.size() && product(shape) != 0)
    shape[open] = floorDiv(total, product(shape));
  if (!b.mayAgree(total, product(shape)))
    b.refuse("cannot reshape " + describe(args[0]) + " to " +
             describe(args[1]));
  return Array(b.reshape(x, shape));
}

static SmallVector<int64_t> toAxes(Emitter &b, const Object &given, Value x) {
  if (given.is<None>())
    return getAxesFrom(0, x);
  SmallVector<int64_t> axes;
  for (const Object &item :
       given.is<List, Range>() ? b.toItems(given) : Objects{given}) {
    int64_t axis = b.toAxis(item, getRank(x));
    if (llvm::is_contained(axes, axis))
      b.refuse("axis " + Twine(axis) + " is given twice");
    axes.push_back(axis);
  }
  return axes;
}

static Object transpose(Emitter &b, Args args) {
  Value x = b.toTensor(args[0]);
  SmallVector<int64_t> axes = toAxes(b, args[1], x);
  if (args[1].is<None>())
    std::ranges::reverse(axes);
  return Array(b.transpose(x, axes));
}

static Object moveAxis(Emitter &b, Args args) {
  Value x = b.toTensor(args[0]);
  int64_t from = b.toAxis(args[1], getRank(x));
  return Array(b.moveAxis(x, from, b.toAxis(args[2], getRank(x))));
}

static Object broadcastTo(Emitter &b, Args args) {
  Value x = b.toTensor(args[0]);
  Value result = b.fit(x, b.toShape(args[1]));
  if (!result)
    b.refuse("cannot broadcast " + describe(args[0]) + " to " +
             describe(args[1]));
  return Array(result);
}

static Object take(Emitter &b, Args args) {
  Value x = b.toTensor(args[0]);
  return Array(
      b.gather(x, toIndices(b, args[1]).value, b.toAxis(args[2], getRank(x))));
}

static Object listNonZero(Emitter &b, Args args) {
  Value x = b.toTensor(args[0]);
  if (getRank(x) == 0)
    b.refuse(describe(args[0]) + " has no positions");
  Objects positions;
  for (Value indices : findNonZero(b, b.widen(x)))
    positions.emplace_back(Array(indices));
  return List(positions);
}

static Object pad(Emitter &b, Args args) {
  Value x = b.toTensor(args[0]);
  Shape low = b.toShape(args[1]), high = b.toShape(args[2]);
  if (low.size() != high.size() || std::ssize(low) > getRank(x))
    b.refuse("cannot pad " + describe(args[0]) + " by " + describe(args[1]) +
             " and " + describe(args[2]));
  for (Shape *amounts : {&low, &high})
    amounts->insert(amounts->begin(), getRank(x) - amounts->size(), 0);
  return Array(b.pad(x, unify(b, {Array(x), args[3]}).values[1], low, high));
}

static Object concatenate(Emitter &b, Args args) {
  Objects items = b.toItems(args[0]);
  if (items.empty())
    b.refuse("there is nothing to join");
  Operands parts = unify(b, items);
  Value first = parts.values.front();
  int64_t axis = b.toAxis(args[1], getRank(first));
  for (auto [part, item] : llvm::zip_equal(parts.values, items)) {
    if (parts.isElement || getRank(part) != getRank(first) ||
        !b.mayAgree(withSize(getShape(part), axis, 0),
                    withSize(getShape(first), axis, 0)))
      b.refuse("cannot join " + describe(items.front()) + " and " +
               describe(item) + " along axis " + Twine(axis));
  }
  return Array(b.concat(parts.values, axis), false, parts.isWeak);
}

//===----------------------------------------------------------------------===//
// Reductions and windows
//===----------------------------------------------------------------------===//

static Combiner toCombiner(const Object &name) {
  return symbolizeCombiner(name.get<StringRef>()).value_or(Combiner::Sum);
}

/// Booleans are counted.
static Value toTerms(Emitter &b, const Object &object, Combiner combiner) {
  Value x = b.toTensor(object);
  return accepts(getFn(combiner), getElementType(b.widen(x)))
             ? x
             : b.convert(x, b.getI64Type());
}

static Value toFloats(Emitter &b, const Object &object) {
  Operands operands = unify(b, object, /*needsFloats=*/true);
  return b.toTensor(
      Array(operands.values[0], operands.isElement, operands.isWeak));
}

static Object reduce(Emitter &b, Args args) {
  Combiner combiner = toCombiner(args[1]);
  bool isMean = args[1] == Object(StringRef("mean"));
  if (const auto *list = args[0].getIf<List>();
      list && args[2].is<None>() &&
      llvm::all_of(list->get(), std::mem_fn(&Object::isNumeric))) {
    if (list->get().empty() && combiner >= Combiner::Max)
      b.refuse("an empty list has no extreme");
    Object total = combiner >= Combiner::Max ? list->get().front()
                                             : Dim(combiner == Combiner::Prod);
    for (const Object &item : list->get())
      total = applyFunction(b, getFn(combiner), {total, item});
    return isMean ? applyBinary(b, "/", total, getLength(b, args)) : total;
  }

  Value x = isMean ? toFloats(b, args[0]) : toTerms(b, args[0], combiner);
  SmallVector<int64_t> axes = toAxes(b, args[2], x);
  llvm::sort(axes);
  Value total = computeWide(b, x, [&](ArrayRef<Value> wide) {
    return isMean ? b.mean(wide[0], axes) : b.reduce(combiner, wide[0], axes);
  });
  Shape shape(getShape(total));
  if (!b.toFlag(args[3]))
    for (int64_t axis : llvm::reverse(axes))
      shape.erase(shape.begin() + axis);
  return Array(b.reshape(total, shape));
}

static Object alongAxis(Emitter &b, Value x, const Object &given,
                        function_ref<Value(Value, int64_t)> apply) {
  int64_t axis = b.toAxis(given, getRank(x));
  return Array(computeWide(
      b, x, [&](ArrayRef<Value> wide) { return apply(wide[0], axis); }));
}

static Object scan(Emitter &b, Args args) {
  Combiner combiner = toCombiner(args[1]);
  return alongAxis(
      b, toTerms(b, args[0], combiner), args[2],
      [&](Value x, int64_t axis) { return b.scan(combiner, x, axis); });
}

static Object softmax(Emitter &b, Args args) {
  return alongAxis(b, toFloats(b, args[0]), args[1],
                   [&](Value x, int64_t axis) { return b.softmax(x, axis); });
}

static Object normalize(Emitter &b, Args args) {
  return alongAxis(b, toFloats(b, args[0]), args[1],
                   [&](Value x, int64_t axis) {
                     return b.normalize(x, axis, b.toNumber(args[2]));
                   });
}

static Object sortPositions(Emitter &b, Args args) {
  Value x = b.toTensor(args[0]);
  Dim size = getShape(x)[b.toAxis(Dim(-1), getRank(x))];
  Dim wanted = args[2].is<None>() ? size : b.toShape(List({args[2]})).front();
  return Array(b.sort(x, wanted, b.toFlag(args[1])));
}

/// Takes `[rows, length, parts]`. A sign of 0 inverts half a spectrum.
static Object applyFourier(Emitter &b, Args args) {
  Dim count = b.toShape(List({args[1]})).front();
  int64_t sign = b.toInteger(args[2]);
  return Array(computeWide(b, toFloats(b, args[0]), [&](ArrayRef<Value> wide) {
    b.precision = nullptr;
    return sign == 0 ? invertHalfSpectrum(b, wide[0], count)
                     : transformRows(b, wide[0], count, static_cast<int>(sign));
  }));
}

static Object pool(Emitter &b, Args args) {
  return Array(computeWide(b, b.toTensor(args[0]), [&](ArrayRef<Value> wide) {
    SmallVector<int64_t> window = b.toIntegers(args[2]);
    return b.pool(toCombiner(args[1]), wide[0], window, b.toIntegers(args[3]),
                  SmallVector<int64_t>(window.size(), 1));
  }));
}

static Object convolve(Emitter &b, Args args) {
  return Array(computeWide(
      b, unify(b, args.take_front(2)).values, [&](ArrayRef<Value> wide) {
        return b.conv(wide[0], wide[1], b.toIntegers(args[2]),
                      b.toIntegers(args[3]), b.toInteger(args[4]));
      }));
}

//===----------------------------------------------------------------------===//
// Random numbers and gradients
//===----------------------------------------------------------------------===//

static Object drawUniform(Emitter &b, Args args) {
  Type type = b.expect<Type>(args[1], "an element type");
  if (!type.isFloat())
    b.refuse("random numbers are floats, and not " + spell(type));
  Type drawn = type.isF64() ? type : b.getF32Type();
  Shape shape = b.toShape(args[0]);
  return Array(b.convert(b.isSettingUp()
                             ? drawLater(b, TensorType::get(shape, drawn))
                             : drawUniform(b, drawn, shape),
                         type));
}

static Object differentiate(Emitter &b, Args args) {
  if (b.isSettingUp())
    b.refuse("'grad' belongs in a function of the library");
  Value loss = toFloats(b, args[0]);
  SmallVector<Value> sources;
  for (const Object &source :
       args[1].is<List>() ? b.toItems(args[1]) : Objects{args[1]}) {
    if (!source.is<Array, Weight *>() || b.toArray(source).isWeak ||
        !getElementType(b.toTensor(source)).isFloat())
      b.refuse("a gradient is by tensors of floats, and not by " +
               describe(source));
    sources.push_back(b.toTensor(source));
  }
  Objects gradients;
  if (!sources.empty())
    for (Value gradient : GradientOp::create(b, loss, sources).getResults())
      gradients.emplace_back(Array(gradient));
  return args[1].is<List>() ? List(gradients) : gradients.front();
}

static Object detach(Emitter &b, Args args) {
  Array array = b.toArray(args[0]);
  if (!b.isSettingUp())
    array.value = b.detach(array.value);
  return array;
}

//===----------------------------------------------------------------------===//
// Caches
//===----------------------------------------------------------------------===//

/// An input for the instance, like `args[1]` but for its length.
static Object addPast(Emitter &b, Args args) {
  auto *owner = args[0].get<Scope *>();
  if (b.isSettingUp() || b.getBlock() != &b.function.front() ||
      !b.presents.try_emplace(owner).second)
    b.refuse("a cache is extended once in a call, outside any loop or branch");
  constexpr StringRef length = "past_length";
  b.session.dimensionNames.insert(length);
  const llvm::StringMap<int64_t> &fixed = b.session.options.dims;
  TensorType fresh = getTensorType(b.toTensor(args[1]));
  return Array(b.addInput("past." + owner->name,
                          fresh.withShape(withSize(
                              fresh.getShape(), 2,
                              substituteSymbols(Dim::symbol(length), fixed)))));
}

static Object addPresent(Emitter &b, Args args) {
  return Array(b.presents[args[0].get<Scope *>()] = b.toTensor(args[1]));
}

Object lang::callPrimitive(Emitter &b, StringRef name,
                           ArrayRef<Object> arguments) {
  static const llvm::StringMap<Object (*)(Emitter &, Args)> primitives = {
      {"_conv", convolve},
      {"_fourier", applyFourier},
      {"_past", addPast},
      {"_pool", pool},
      {"_present", addPresent},
      {"_reduce", reduce},
      {"_scan", scan},
      {"_uniform", ::drawUniform},
      {"argsort", sortPositions},
      {"broadcast_to", broadcastTo},
      {"concat", concatenate},
      {"detach", detach},
      {"frozen", freezeWeights},
      {"get", getSetting},
      {"grad", ::differentiate},
      {"has_tensor", hasTensor},
      {"int", makeWhole},
      {"is_list",
       [](Emitter &, Args args) -> Object {
         return Truth{args[0].is<List>()};
       }},
      {"len", getLength},
      {"list",
       [](Emitter &b, Args args) -> Object {
         return List(b.toItems(args[0]));
       }},
      {"load", loadWeights},
      {"move_axis", moveAxis},
      {"nonzero", listNonZero},
      {"normalize", normalize},
      {"onnx", importLayer},
      {"_pad", pad},
      {"param",
       [](Emitter &b, Args args) -> Object {
         return addWeight(b, args[0], false);
       }},
      {"parameters", listParameters},
      {"print", print},
      {"range", makeRange},
      {"read_json", readJSON},
      {"reshape", reshape},
      {"softmax", softmax},
      {"state",
       [](Emitter &b, Args args) -> Object {
         return addWeight(b, args[0], true);
       }},
      {"take", take},
      {"transpose", transpose},
      {"where", [](Emitter &b,
                   Args args) { return applyFunction(b, Fn::Select, args); }},
  };
  if (auto *primitive = primitives.lookup(name))
    return primitive(b, arguments);
  // The others are scalar functions.
  return applyFunction(b, *symbolizeFn(name.ltrim('_')), arguments);
}
