// The new values of a random graph's variables. Many could be computed in
// place, and as many only seem so.

#include "Generator.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"

using namespace dlc;
using namespace dlc::graph;
using test::Generator;

Value Generator::update(Value variable) {
  Fn mix = isFloat(variable) ? Fn::Sub : Fn::Xor;
  auto alike = llvm::filter_to_vector(
      llvm::to_vector(
          llvm::concat<Value>(values, llvm::to_vector_of<Value>(variables))),
      [&](Value value) { return value.getType() == variable.getType(); });
  if (random.oneIn(3))
    return lift(variable).apply(mix, random.pick(alike));
  if (random.oneIn(4) || getRank(variable) == 0)
    return random.pick(alike);

  int64_t axis = pickAxis(variable);
  Shape shape(getShape(variable));
  switch (random.between(0, 5)) {
  case 0:
    return lift(variable).apply(mix, reverse(builder, variable, axis));
  case 1:
    return builder.reshape(transpose(variable), shape);
  case 2: {
    Dim size = std::exchange(shape[axis], pickSize());
    Value indices = addIndices(shape[axis], size);
    if (!indices)
      return nullptr;
    Value rows =
        random.oneIn(2)
            ? findOrAdd(shape, variable)
            : builder.gather(variable, addIndices(shape[axis], size), axis);
    return builder.scatter(variable, rows, indices, axis,
                           random.oneIn(2) ? std::optional(pickCombiner(rows))
                                           : std::nullopt);
  }
  case 3:
    return transform(variable);
  default:
    return descend(variable);
  }
}

/// Less a product, as with the gradient of a layer's weight.
Value Generator::descend(Value variable) {
  if (!isFloat(variable) || getRank(variable) < 2)
    return nullptr;
  Shape shape(getShape(variable));
  int64_t rows = getRank(variable) - 2;
  Dim batch = pickSize();
  Value x = findOrAdd(withSize(shape, rows + 1, batch), variable);
  Value slope = random.oneIn(2)
                    ? findOrAdd(withSize(shape, rows, batch), variable)
                    : squash(builder.matmul(swapMatrixAxes(x), variable), 0.1);
  // Its one factor is the very variable that the product is stored over.
  if (misses()) {
    x = findOrAdd(withSize(shape, rows + 1, shape[rows]), variable);
    slope = variable;
  }
  return lift(variable) - lift(builder.matmul(x, slope)) * 0.05;
}
