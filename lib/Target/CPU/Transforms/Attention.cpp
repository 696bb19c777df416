// What both forms of attention on a processor are built from.

#include "Attention.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace dlc;
using namespace dlc::kernel;
using cpu::Attention;
namespace arith = mlir::arith;
using arith::CmpFPredicate;

/// More heads at once would not stay in cache.
static constexpr int64_t maxGroup = 128;

Attention::Attention(program::Launch launch)
    : launch(launch), nest(launch.function.getNest()),
      attend(*nest.getOps<AttendOp>().begin()), type(attend.getType()),
      heads(getLoops(nest)), key(getLoops(attend).front()),
      depth(getLoops(attend.getDot()).front()), fresh(getFreshIndex(nest)) {
  column = heads.pop_back_val();
  query = heads.pop_back_val();
  findGroup();
  queries = getAccesses(attend.getDot()).front();
  keys = getAccesses(attend.getDot()).back();
  values = getAccesses(attend).front();
}

void Attention::findGroup() {
  group = makeLoop(1);
  Shape offsets = {attend.getOffset(), attend.getDot().getRhsOffset()};
  for (Loop &head : llvm::reverse(heads)) {
    Shape sizes = {head.extent};
    for (const Term &term : offsets.front().getTerms())
      for (const auto &atom : term.factors)
        if (atom->kind == Atom::Kind::FloorDiv &&
            atom->operands[0] == head.index())
          sizes.push_back(atom->operands[1]);
    for (const Dim &size : sizes) {
      IndexMap split = {{head.id, head.index() * size + group.index()}};
      auto isShared = [&](const Dim &offset) {
        return !substituteIndices(offset, split, {{group.id, size}})
                    .usesIndex(group.id);
      };
      if (size.asConstant().value_or(0) < 2 ||
          size.getConstantTerm() > maxGroup || mod(head.extent, size) != 0 ||
          !llvm::all_of(offsets, isShared))
        continue;
      head.extent = floorDiv(head.extent, size);
      group.extent = size;
      SmallVector<Loop> loops = heads;
      loops.append({group, query, column});
      setLoops(nest, loops);
      return substituteIndices(nest, split);
    }
  }
}

std::pair<Loop, Loop> Attention::cut(const Loop &loop, int64_t size) {
  Loop blocks = makeLoop(ceilDiv(loop.extent, size));
  Dim start = getIndices(blocks).front() * size;
  Loop steps = makeLoop(min(loop.extent - start, size, getRanges(blocks)));
  indices[loop.id] = start + getIndices(steps).front();
  return {blocks, steps};
}

Value Attention::emitScore(ScalarBuilder &b, Value product,
                           mlir::IRMapping known) {
  known.map(attend.getDot().getResult(), product);
  for (Operation &op : attend.getBody()->without_terminator())
    if (op.getNumResults() == 0 || !known.contains(op.getResult(0)))
      b.clone(op, known);
  return known.lookup(attend.getScore());
}

void Attention::skipIfHidden(ScalarBuilder &b, ArrayRef<Loop> loops,
                             function_ref<Value()> getLargest) {
  // Exporters hide a key with the least float too, which counts only beside
  // scores that are about as low.
  Value largest = getLargest(), zero = b.constant(0);
  largest = arith::MinimumFOp::create(b, largest, zero);
  Value limit = b.sub(b.add(largest, largest), b.constant(1e30)), mask;
  Value visible = b.reduce(Combiner::Sum, loops, [&] {
    mask = emitMask(b, attend);
    return mask ? b.select(b.compare(CmpFPredicate::OLE, mask, limit), zero,
                           b.constant(1))
                : zero;
  });
  if (!mask)
    return visible.getDefiningOp()->erase();

  auto count = visible.getDefiningOp<ReduceOp>();
  setLoops(count, llvm::filter_to_vector(loops, [&](const Loop &loop) {
             bool isUsed = false;
             for (Operation &op : *count.getBody())
               forEachFormula(&op, [&](const Dim &formula) {
                 isUsed |=
                     substituteIndices(formula, indices).usesIndex(loop.id);
               });
             return isUsed;
           }));
  b.createBlock(&IfOp::create(b, b.compare(CmpFPredicate::ONE, visible, zero))
                     .getRegion());
}

Value Attention::emitScale(ScalarBuilder &b, Value sum) {
  // With no keys at all, the result is an empty sum.
  if (Dim isEmpty = 1 - min(key.extent, 1); isEmpty != 0)
    sum = b.add(sum, arith::SIToFPOp::create(b, type, b.evaluate(isEmpty)));
  return b.div(b.constant(1), sum);
}
