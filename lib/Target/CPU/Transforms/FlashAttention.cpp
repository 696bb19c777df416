// Attention for many queries, with an online softmax.
//
//   for [heads, block of queries]
//     for [block of keys], in order, unless the mask hides it
//       scores[key, row] = keys[key, :] . queries[:, row]
//       each row's maximum, weights and sum
//       totals[row, :] = totals[row, :] * decay[row] + weights[:, row] . values
//     result = totals / sum
//
// The rows are the block's queries in all heads of a group. They lie along the
// lanes, so keys and values are read as they are.

#include "Attention.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"

using namespace dlc;
using namespace dlc::kernel;
using cpu::Attention;

namespace {
class FlashAttention : Attention {
public:
  FlashAttention(const Attention &attention, int64_t keyBlock)
      : Attention(attention), b(nest, type), keyBlock(keyBlock) {}
  void build();

private:
  void loadQueries();
  Access stage(const Access &operand, const Loop &along);
  void computeScores();
  void updateSoftmax();
  /// The same place in terms of a head and a query.
  Access byQuery(const Access &access) const {
    return {access.buffer,
            substituteIndices(access.offset,
                              {{row.id, getIndices(group).front() * queryBlock +
                                            getIndices(ownQuery).front()}})};
  }

  ScalarBuilder b;
  int64_t keyBlock, queryBlock = 0;
  /// The loops within one block.
  Loop ownQuery, ownKey, row;
  Access transposed, scores, totals, largest, sum, decay;
};
} // namespace

void FlashAttention::build() {
  // About four vectors of rows, which is the widest register tile.
  int64_t lanes = cpu::getTarget(nest).getVectorBytes() / getByteWidth(type);
  queryBlock = lanes * std::max<int64_t>(4 / group.extent.getConstantTerm(), 1);
  Loop queryBlocks, keyBlocks;
  std::tie(queryBlocks, ownQuery) = cut(query, queryBlock);
  std::tie(keyBlocks, ownKey) = cut(key, keyBlock);
  // A last block leaves gaps between the heads, which are rows of zeros.
  row =
      makeLoop(group.extent == 1 ? ownQuery.extent : group.extent * queryBlock);

  Loop head = makeLoop(getTripCount(heads));
  ForOp blocks = b.enter({head, queryBlocks});
  Dim rows = group.extent * queryBlock;
  transposed = b.allocate({depth.index(), row.index()}, {depth.extent, rows});
  scores = b.allocate({ownKey.index(), row.index()}, {keyBlock, rows});
  totals = b.allocate({row.index(), column.index()}, {rows, column.extent});
  for (Access *each : {&largest, &sum, &decay})
    *each = b.allocate(row.index(), rows);
  loadQueries();

  b.enter(keyBlocks).setOrdered(true);
  skipIfHidden(b, {group, ownQuery, ownKey}, [&] {
    return b.reduce(Combiner::Min, row, [&] { return b.load(largest); });
  });
  computeScores();
  updateSoftmax();
  b.forEach({row, column}, [&] {
    Value fresh = b.dot(scores, values, ownKey);
    Value earlier = b.load(totals);
    b.store(mlir::math::FmaOp::create(b, earlier, b.load(decay), fresh),
            totals);
  });

  b.setInsertionPointToEnd(blocks.getBody());
  b.forEach(row, [&] { b.store(emitScale(b, b.load(sum)), decay); });
  b.forEach({group, ownQuery, column}, [&] {
    Value total = b.load(byQuery(totals));
    emitResult(b, attend, total, b.load(byQuery(decay)));
  });
  nest.erase();
  indices.merge(expressInOneLoop(heads, head));
  substituteIndices(blocks, indices);
}

void FlashAttention::loadQueries() {
  if (group.extent != 1 && ownQuery.extent != queryBlock)
    b.forEach({depth, row}, [&] { b.store(b.constant(0), transposed); });
  b.forEach({group, depth, ownQuery},
            [&] { b.store(b.load(queries), byQuery(transposed)); });
  b.forEach({row, column}, [&] { b.store(b.constant(0), totals); });
  // With a finite maximum, a block that is all hidden gives no NaN.
  b.forEach(row, [&] {
    b.store(b.getLowest(), largest);
    b.store(b.constant(0), sum);
  });
}

/// A copy of the block's keys or values, contiguous along one loop.
Access FlashAttention::stage(const Access &operand, const Loop &along) {
  Access copy;
  {
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(scores.buffer);
    copy =
        b.allocate({ownKey.index(), along.index()}, {keyBlock, along.extent});
  }
  b.forEach({ownKey, along}, [&] { b.store(b.load(operand), copy); });
  return copy;
}

void FlashAttention::computeScores() {
  // A register tile would widen each key again for every vector of rows.
  if (getElementType(keys.buffer) != type)
    keys = stage(keys, depth);
  if (values.offset.getStride(column.id) != 1)
    values = stage(values, column);
  b.forEach({ownKey, row},
            [&] { b.store(b.dot(keys, transposed, depth), scores); });
  if (attend.getScore() == attend.getDot())
    return;

  // A mask that is stored has its keys along the lanes. A loop with nothing
  // else in it transposes whole squares.
  SmallVector<std::pair<LoadOp, Access>> masks;
  for (LoadOp load : attend.getOps<LoadOp>()) {
    const Dim &offset = load.getOffset();
    if (load.getShift() || !offset.usesIndex(query.id) ||
        offset.getStride(key.id) != 1)
      continue;
    SmallVector<Loop> loops = {ownKey, group, ownQuery};
    if (!offset.usesIndex(group.id))
      loops.erase(loops.begin() + 1);
    Access copy;
    {
      mlir::OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointAfterValue(scores.buffer);
      Shape shape = getExtents(loops);
      shape.front() = keyBlock;
      shape.back() = queryBlock;
      copy = b.allocate(getIndices(loops), shape,
                        getElementType(load.getBuffer()));
    }
    b.forEach(loops, [&] { b.store(b.clone(*load)->getResult(0), copy); });
    masks.emplace_back(load, copy);
  }
  b.forEach({group, ownKey, ownQuery}, [&] {
    mlir::IRMapping known;
    for (auto &[load, copy] : masks)
      known.map(load.getResult(), LoadOp::create(b, copy).getResult());
    b.store(emitScore(b, b.load(byQuery(scores)), known), byQuery(scores));
  });
}

void FlashAttention::updateSoftmax() {
  b.forEach(row, [&] {
    Value peak =
        b.reduce(Combiner::Max, ownKey, [&] { return b.load(scores); });
    Value earlier = b.load(largest);
    peak = b.store(b.max(earlier, peak), largest);
    Value factor = b.store(b.exp(b.sub(earlier, peak)), decay);
    Value added = b.reduce(Combiner::Sum, ownKey, [&] {
      return b.store(b.exp(b.sub(b.load(scores), peak)), scores);
    });
    b.store(b.add(b.mul(b.load(sum), factor), added), sum);
  });
}

void cpu::buildFlashAttention(Attention attention, int64_t keyBlock) {
  FlashAttention(attention, keyBlock).build();
}
