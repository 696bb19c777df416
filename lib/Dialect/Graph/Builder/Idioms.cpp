// The idioms that are too long for their header.

#include "dlc/Dialect/Graph/Builder/Idioms.h"

using namespace dlc;
using namespace dlc::graph;

SmallVector<Value> graph::findNonZero(GraphBuilder &b, Value x) {
  Expr mask = flatten(b, x).to(b.getI1Type());
  Dim count = b.bind(mask.toIndex().sum(0)).front();
  // The zeros all go to a place at the front, which is cut off.
  Expr places = mask.select(b.scan(Combiner::Sum, mask.toIndex(), 0), 0);
  Expr rest(b, b.scatter(fill(b, b.getI64Type(), 0, count + 1),
                         b.iota(getShape(mask).front()), places.clamp(0, count),
                         0));
  rest = rest.slice(0, 1, count);
  SmallVector<Value> positions;
  for (const Dim &size : llvm::reverse(getShape(x).drop_front()))
    positions.insert(positions.begin(),
                     std::exchange(rest, rest / size) % size);
  positions.insert(positions.begin(), rest);
  return positions;
}
