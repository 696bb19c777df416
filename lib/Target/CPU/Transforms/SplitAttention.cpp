// Attention for a few queries, as in decoding: threads divide the keys.
//
// One kernel gives each block of keys its own maximum, sum and weighted values.
// A second brings those to one maximum, and adds them. The blocks follow from
// the shapes alone, so the result does not depend on the threads.

#include "Attention.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;

static Value stream(Value dot) {
  dot.getDefiningOp<DotOp>().setStreamed(true);
  return dot;
}

/// Vectors run along a key, which is loaded once for several heads.
static void scheduleAlongDepth(ForOp nest) {
  DotOp dot = *nest.getOps<DotOp>().begin();
  int64_t width = cpu::getTarget(nest).getVectorBytes() /
                  getByteWidth(dot.getType()),
          heads = nest.getExtents().back().getConstantTerm();
  mlir::Builder b(nest);
  nest.setScheduleAttr(b.getAttr<cpu::LoopsAttr>(
      b.getDenseI64ArrayAttr({1, std::min<int64_t>(heads, 4)}), 1, 0, 0));
  dot.setScheduleAttr(b.getAttr<cpu::LoopsAttr>(
      b.getDenseI64ArrayAttr(4 * width), width, 0, 0));
}

void cpu::buildSplitAttention(Attention attention, int64_t keyBlock,
                              int64_t maxQueries, mlir::SymbolTable &symbols) {
  Launch launch = attention.launch;
  Loop group = attention.group, column = attention.column, block, ownKey;
  std::tie(block, ownKey) = attention.cut(attention.key, keyBlock);
  SmallVector<Loop> outer = attention.heads;
  outer.push_back(
      {attention.query.id, min(attention.query.extent, maxQueries)});
  Loop task = attention.makeLoop(getTripCount(outer));
  attention.indices.merge(expressInOneLoop(outer, task));

  // Each part has a cache line of its own for its two numbers.
  constexpr int64_t header = 16;
  ScalarBuilder b(launch.op, attention.type);
  SmallVector<Loop> loops = {task, block, group};
  Value parts = program::AllocOp::create(
      b, BufferType::get(attention.type),
      getTripCount(loops) * (column.extent + header), {});
  Dim part = linearize(getIndices(loops), getExtents(loops)) *
             (column.extent + header);
  auto locate = [&](Launch user) {
    Value buffer = user.getArgument(parts);
    return std::array<Access, 3>{{{buffer, part},
                                  {buffer, part + 1},
                                  {buffer, part + header + column.index()}}};
  };
  b.setInsertionPointAfter(launch.op);
  Launch combiner = Launch::create(b, launch.op.getLoc(), symbols, "combine");
  combiner.op.setConditionAttr(launch.op.getConditionAttr());

  {
    auto [largest, sum, totals] = locate(launch);
    b.setInsertionPoint(attention.nest);
    b.enter({task, block});
    Access scores = b.allocate({getIndices(group).front(), ownKey.index()},
                               {group.extent, keyBlock});
    b.forEach(group, [&] {
      b.store(b.getLowest(), largest);
      b.store(b.constant(0), sum);
      b.forEach(column, [&] { b.store(b.constant(0), totals); });
    });
    attention.skipIfHidden(b, {group, ownKey}, [&] { return b.getLowest(); });
    b.forEach({ownKey, group}, [&] {
      b.store(stream(b.dot(attention.queries, attention.keys, attention.depth)),
              scores);
      if (attention.keys.offset.getStride(attention.depth.id) == 1)
        scheduleAlongDepth(cast<ForOp>(b.getBlock()->getParentOp()));
    });
    b.forEach(group, [&] {
      Value peak = b.reduce(Combiner::Max, ownKey, [&] {
        return b.store(attention.emitScore(b, b.load(scores)), scores);
      });
      peak = b.store(b.max(peak, b.getLowest()), largest);
      b.store(b.reduce(Combiner::Sum, ownKey,
                       [&] {
                         return b.store(b.exp(b.sub(b.load(scores), peak)),
                                        scores);
                       }),
              sum);
    });
    b.forEach({group, column}, [&] {
      b.store(stream(b.dot(scores, attention.values, ownKey)), totals);
    });
  }

  auto [largest, sum, totals] = locate(combiner);
  combiner.enterLoops(b, {task, group});
  Access weights = b.allocate(block.index(), block.extent);
  Value peak = b.reduce(Combiner::Max, block, [&] { return b.load(largest); });
  Value scale = attention.emitScale(b, b.reduce(Combiner::Sum, block, [&] {
    Value weight = b.store(b.exp(b.sub(b.load(largest), peak)), weights);
    return b.mul(weight, b.load(sum));
  }));
  b.forEach(column, [&] {
    Value total = b.reduce(Combiner::Sum, block, [&] {
      Value weight = b.load(weights);
      return b.mul(weight, b.load(totals));
    });
    emitResult(b, attention.attend, total, scale,
               combiner.mapArgumentsOf(launch));
  });

  attention.nest.erase();
  for (Launch each : {launch, combiner}) {
    substituteIndices(each.function.getNest(), attention.indices);
    each.dropUnusedArguments();
  }
}
