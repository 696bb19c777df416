// The steps of a random graph that repeat, choose, or take sizes from data.

#include "Generator.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using test::Generator;

Dim Generator::bindNumber(int64_t largest) {
  return builder.bindClamped(
      addArgument({}, builder.getI64Type(), {0, largest}))[0];
}

/// Takes some steps in a body, and gives a value of the type of `x`.
Value Generator::transform(Value x) {
  llvm::SaveAndRestore outerValues(values);
  llvm::SaveAndRestore outerDepth(depth, depth + 1);
  values.push_back(x);
  Value y = takeSteps(x, random.between(1, 3));
  if (y.getType() != x.getType()) {
    auto axes = llvm::to_vector(llvm::seq(getRank(y)));
    y = squash(builder.reduce(pickCombiner(y), y, axes), 0.01);
    if (isFloat(y) && !isFloat(x))
      return x;
    Expr number = lift(y).reshape({}).to(getElementType(x));
    y = isFloat(x) ? lift(x) + (isFloat(y) ? number : number.clamp(-1, 1))
                   : lift(x) ^ number;
  }
  return squash(y, 0.5);
}

Value Generator::loop(Value x) {
  if (depth > 1)
    return nullptr;
  Dim rows = getShape(x)[0];
  bool goesOverRows = random.oneIn(2) && rows != 0 && estimate(rows) <= 70;
  bool grows = !goesOverRows && !isSmooth && depth == 0 && random.oneIn(3);
  bool stops = !isSmooth && depth == 0 && random.oneIn(4);
  if (estimate(getTensorType(x).getNumElements()) > 10000)
    return nullptr;
  Shape rowShape(getShape(x));
  rowShape[0] = 1;
  Value first = goesOverRows ? findOrAdd(rowShape, x) : x;
  Dim steps = goesOverRows ? rows : random.between(0, 3);
  auto results = builder.loop(
      steps, {first, first},
      [&](const Dim &step, ValueRange carried) -> GraphBuilder::Values {
        if (stops)
          builder.continueIf(max(bindNumber(3) - step, 0));
        if (grows)
          return {builder.concat({carried[0], x}, 0), carried[1], x};
        Value state = carried[0];
        if (goesOverRows) {
          Value row = builder.sliceAxis(x, 0, step, 1);
          state = lift(state).apply(isFloat(x) ? Fn::Add : Fn::Xor, row);
        }
        Value next = transform(state);
        return {random.oneIn(4) ? carried[1] : next,
                random.oneIn(2) ? carried[0] : next, next};
      });
  return getRank(x) < 4 ? random.pick(results) : results[0];
}

Value Generator::branch(Value x) {
  if (depth > 1)
    return nullptr;
  Dim condition = min(random.oneIn(2) ? bindNumber(1) : Dim::symbol("m"), 1);
  bool differsInSize = depth == 0 && random.oneIn(3);
  return builder.branch(
      condition, [&]() -> GraphBuilder::Values { return {transform(x)}; },
      [&]() -> GraphBuilder::Values {
        if (differsInSize)
          return {pad(x)};
        return {random.oneIn(2) ? x : transform(x)};
      })[0];
}

Value Generator::truncate(Value x) {
  if (depth > 0)
    return nullptr;
  int64_t axis = pickAxis(x);
  return builder.sliceAxis(x, axis, 0, min(bindNumber(20), getShape(x)[axis]));
}
