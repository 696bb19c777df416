// The gradients of the primitives that combine elements, but for windows.

#include "Combiners.h"
#include "dlc/Dialect/Graph/Autodiff/Backward.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"

using namespace dlc;
using namespace dlc::graph;

/// The share of the terms `x`, with all else in their shape. `combine` gives,
/// for each of them, the combination of a function of all its fellow terms and
/// of their result.
static Expr getTermShare(
    Combiner combiner, const Expr &g, const Expr &x, const Expr &y,
    function_ref<Expr(Combiner, function_ref<Expr(Expr, Expr)>)> combine) {
  if (combiner == Combiner::Sum)
    return g;
  if (combiner == Combiner::Prod) {
    Expr product =
        combine(Combiner::Prod, [](Expr x, Expr) { return dropZero(x); });
    return g *
           multiplyOthers(x, product, combine(Combiner::Sum, [](Expr x, Expr) {
                            return countZero(x);
                          }));
  }
  Expr ties = combine(Combiner::Sum, [](Expr x, Expr y) {
    return isExtreme(x, y).to(getElementType(x));
  });
  return isExtreme(x, y).select(g / ties, 0);
}

void Backward::propagate(ReduceOp op, const Expr &g) {
  Expr x(b, op.getInput()), y(b, op);
  add(x, [&] {
    return b.broadcastTo(getTermShare(op.getCombiner(), g, x, y,
                                      [&](Combiner combiner, auto term) {
                                        return term(x, y).reduce(combiner,
                                                                 op.getAxes());
                                      }),
                         getShape(x));
  });
}

void Backward::propagate(ScatterOp op, const Expr &g) {
  Expr input(b, op.getInput()), updates(b, op.getUpdates()), y(b, op);
  auto pick = [&](Value whole) {
    return Expr(b, b.gather(whole, op.getIndices(), op.getAxis()));
  };
  auto put = [&](Value whole, Value picked, std::optional<Combiner> combiner) {
    return Expr(
        b, b.scatter(whole, picked, op.getIndices(), op.getAxis(), combiner));
  };

  if (std::optional<Combiner> combiner = op.getCombiner()) {
    auto combine = [&](Combiner combiner, auto term) {
      Expr first = term(input, y);
      return put(first, term(updates, pick(y)), combiner);
    };
    add(input, [&] { return getTermShare(*combiner, g, input, y, combine); });
    add(updates, [&] {
      Expr picked = pick(g);
      return getTermShare(*combiner, picked, updates, pick(y),
                          [&](Combiner combiner, auto term) {
                            return pick(combine(combiner, term));
                          });
    });
    return;
  }
  add(input, [&] { return put(g, g.lift(0), std::nullopt); });
  // Of several updates to one element, only the last counts.
  add(updates, [&] {
    Expr number(
        b, b.reshape(b.iota(product(getShape(updates))), getShape(updates)));
    Expr last =
        put(fill(b, b.getI64Type(), 0, getShape(y)), number, std::nullopt);
    Expr isLast = pick(last).equals(number);
    return isLast.select(pick(g), 0);
  });
}

void Backward::propagate(ScanOp op, const Expr &g) {
  Expr x(b, op.getInput()), y(b, op);
  int64_t axis = op.getAxis();
  auto scan = [&](Combiner combiner, Value terms) {
    return Expr(b, b.scan(combiner, terms, axis));
  };
  auto sumOfLater = [&](Value terms) {
    return Expr(b,
                reverse(b, scan(Combiner::Sum, reverse(b, terms, axis)), axis));
  };

  add(x, [&]() -> Value {
    if (op.getCombiner() == Combiner::Sum)
      return sumOfLater(g);
    if (op.getCombiner() == Combiner::Prod) {
      Expr zeros = scan(Combiner::Sum, countZero(x));
      Expr terms = g * scan(Combiner::Prod, dropZero(x));
      auto sumWithZeros = [&](int count) {
        return sumOfLater(zeros.equals(count).select(terms, 0));
      };
      Expr ofFirstZero = zeros.equals(1).select(sumWithZeros(1), 0);
      return x.equals(0).select(ofFirstZero, sumWithZeros(0) / dropZero(x));
    }
    Values indices;
    for (int64_t each : llvm::seq(getRank(x)))
      indices.push_back(iotaAlong(b, getShape(x), each));
    indices[axis] =
        scan(Combiner::Max, isExtreme(x, y).select(indices[axis], 0));
    return b.scatter(getZeroGradient(b, x), g, indices, 0, Combiner::Sum);
  });
}

void Backward::propagate(SoftmaxOp op, const Expr &g) {
  Expr y(b, op);
  add(op.getInput(), [&] { return y * (g - (g * y).sum(op.getAxis())); });
}

void Backward::propagate(NormalizeOp op, const Expr &g) {
  Expr x(b, op.getInput()), y(b, op);
  auto mean = [&](Value terms) { return Expr(b, b.mean(terms, op.getAxis())); };
  add(x, [&] {
    Expr centred = x - mean(x);
    Expr scale =
        1 / (mean(centred * centred) + op.getEpsilon().convertToDouble())
                .apply(Fn::Sqrt);
    Expr shift = mean(g);
    Expr slope = mean(g * y);
    return (g - shift - y * slope) * scale;
  });
}

//===----------------------------------------------------------------------===//
// Matrix products
//===----------------------------------------------------------------------===//

static Value swapLastAxes(GraphBuilder &b, Value x) {
  return b.moveAxis(x, getRank(x) - 1, getRank(x) - 2);
}

/// Whether a matrix lies in memory column by column.
static bool isTransposed(Value matrix) {
  auto [source, axis] = traceAxis(matrix, getRank(matrix) - 2);
  return axis && getShape(matrix).end()[-2] != 1 &&
         getShape(matrix).back() != 1 &&
         product(getShape(source).drop_front(*axis + 1)) == 1;
}

void Backward::propagate(MatMulOp op, const Expr &g) {
  b.precision = op.getPrecisionAttr();
  // The share is computed in the order in which its operand is stored.
  auto multiplyFor = [&](Value operand, Value lhs, Value rhs) {
    if (!isTransposed(operand))
      return b.matmul(lhs, rhs);
    Value first = swapLastAxes(b, rhs);
    return swapLastAxes(b, b.matmul(first, swapLastAxes(b, lhs)));
  };
  add(op.getLhs(), [&] {
    return multiplyFor(op.getLhs(), g, swapLastAxes(b, op.getRhs()));
  });

  // For one matrix that serves a whole batch, the batch is more rows.
  Value lhs = op.getLhs(), rhs = skipBroadcast(op.getRhs()), rows = g;
  ArrayRef<Dim> shape = getShape(rhs);
  if (product(shape.drop_back(2)) != 1 ||
      shape.take_back(2) != getShape(op.getRhs()).take_back(2))
    rhs = op.getRhs();
  add(rhs, [&] {
    if (product(getShape(rhs).drop_back(2)) == 1)
      for (Value *factor : {&lhs, &rows})
        *factor = b.reshape(*factor, {product(getShape(*factor).drop_back()),
                                      getShape(*factor).back()});
    return b.reshape(multiplyFor(rhs, swapLastAxes(b, lhs), rows),
                     getShape(rhs));
  });
}
