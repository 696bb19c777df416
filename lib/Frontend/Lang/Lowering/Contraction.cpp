// Finds the matrix product in a sum over indices.

#include "Contraction.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace dlc;
using namespace dlc::graph;
using Axes = SmallVector<int64_t>;

static constexpr size_t maxFactors = 16;

static SmallVector<Value> findFactors(GraphBuilder &b, Value terms) {
  SmallVector<Value> factors, waiting = {terms};
  while (!waiting.empty()) {
    Value value = waiting.pop_back_val();
    while (skipBroadcast(value) != value)
      value = skipBroadcast(value);
    ElementwiseOp product = matchFn(value, Fn::Mul);
    if (product && factors.size() + waiting.size() < maxFactors) {
      llvm::append_range(waiting, llvm::reverse(product.getInputs()));
      continue;
    }
    Shape shape(getRank(terms) - getRank(value), 1);
    llvm::append_range(shape, getShape(value));
    factors.push_back(b.reshape(value, shape));
  }
  return factors;
}

/// Merges each of three groups of axes into one.
static Value arrange(GraphBuilder &b, Value factor, ArrayRef<Dim> full,
                     ArrayRef<Axes> groups) {
  Axes order;
  Shape own(getShape(factor)), merged;
  for (const Axes &group : groups) {
    merged.push_back(1);
    for (int64_t axis : group)
      merged.back() *= own[order.emplace_back(axis)] = full[axis];
  }
  for (int64_t axis : getAxesFrom(0, factor))
    if (!llvm::is_contained(order, axis))
      order.push_back(axis);
  return b.reshape(b.transpose(b.broadcastTo(factor, own), order), merged);
}

Value lang::contract(GraphBuilder &b, Value terms, int64_t depth) {
  ArrayRef<Dim> full = getShape(terms);
  auto varies = [](Value factor, int64_t axis) {
    return getShape(factor)[axis] != 1;
  };
  SmallVector<Value> factors = findFactors(b, terms);
  for (int64_t column : llvm::reverse(getAxesFrom(depth, terms))) {
    std::array<Value, 2> sides;
    for (Value factor : factors) {
      Value &side = sides[varies(factor, column)];
      side = side ? b.apply(Fn::Mul, {side, factor}) : factor;
    }
    auto [lhs, rhs] = sides;
    if (!lhs || !rhs)
      continue;
    Axes batch, rows, columns, summed = llvm::to_vector(llvm::seq(depth));
    for (int64_t axis : getAxesFrom(depth, terms))
      (varies(lhs, axis) == varies(rhs, axis) ? batch
       : varies(lhs, axis)                    ? rows
                                              : columns)
          .push_back(axis);
    if (rows.empty())
      continue;

    Value product = b.matmul(arrange(b, lhs, full, {batch, rows, summed}),
                             arrange(b, rhs, full, {batch, summed, columns}));
    Axes order;
    Shape shape;
    for (int64_t axis : llvm::concat<int64_t>(batch, rows, columns)) {
      order.push_back(axis - depth);
      shape.push_back(full[axis]);
    }
    return b.transpose(b.reshape(product, shape),
                       mlir::invertPermutationVector(order));
  }
  return nullptr;
}
