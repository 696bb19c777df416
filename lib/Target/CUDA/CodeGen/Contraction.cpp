// The one generator of matrix products and convolutions.
//
// While one step of the depth is multiplied, the next few are on their way.
// Each step has one barrier: it shows everyone the stage that has arrived, and
// frees the one that the next fetch overwrites.

#include "BlockTile.h"

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

namespace {
class ContractionEmitter {
public:
  ContractionEmitter(Thread &thread, ForOp nest, DotOp dot);
  void emit();

private:
  // The three forms of the main loop. Each gives the accumulators.
  Values multiplyAsRead();
  Values multiplyBehindReads();
  Values multiplyByWarpgroups();

  Dim getStage(const Dim &step) {
    return thread.bind(mod(step, stages), stages);
  }
  void fetch(const Dim &step);
  Values loadOperands(const Dim &stage, const Dim &along);
  Values multiply(ValueRange operands, ValueRange accumulators) {
    return warp.multiply(operands.take_front(leftCount),
                         operands.drop_front(leftCount), accumulators);
  }

  Thread &thread;
  BlockTile block;
  Type precision;
  int64_t stages;
  /// How many steps the fetches are ahead of the products.
  int64_t lead;
  SharedTile::Axis depth;
  Dim steps;
  SharedTile left, right;
  WarpTile warp;
  size_t leftCount = 0;
};
} // namespace

void cuda::emitContraction(Thread &thread, ForOp nest, DotOp dot) {
  ContractionEmitter(thread, nest, dot).emit();
}

static SharedTile::Axis getDepth(const BlockTile &block, DotOp dot) {
  Loop loop = getLoops(dot).front();
  loop.extent = substituteIndices(loop.extent, block.batch);
  return {loop, block.schedule.getK()};
}

ContractionEmitter::ContractionEmitter(Thread &thread, ForOp nest, DotOp dot)
    : thread(thread), block(thread, nest), precision(getTensorCoreType(dot)),
      stages(block.schedule.getStages()),
      lead(stages - 1 -
           (block.schedule.getWgmma() && block.schedule.getPrefetch())),
      depth(getDepth(block, dot)),
      steps(ceilDiv(depth.loop.extent, depth.tile)),
      left(thread, getAccesses(dot).front(), precision, block.rows, depth,
           stages, block.batch),
      right(thread, getAccesses(dot).back(), precision, block.columns, depth,
            stages, block.batch),
      warp(block.getWarpTile(block.columns.tile, precision, dot.getType(), left,
                             right)) {}

void ContractionEmitter::emit() {
  // Weights come from main memory, and need not wait for the last kernel.
  right.prefetch(block.firstColumn, floorDiv(block.firstRow, block.rows.tile),
                 ceilDiv(block.rows.loop.extent, block.rows.tile));
  thread.awaitLastKernel();
  for (int64_t step : llvm::seq(lead))
    fetch(step);
  Values accumulators = block.schedule.getWgmma()      ? multiplyByWarpgroups()
                        : block.schedule.getPrefetch() ? multiplyBehindReads()
                                                       : multiplyAsRead();
  // Any sooner, its blocks would crowd onto the few multiprocessors with room.
  thread.startNextKernel();
  block.finish(warp, accumulators);
}

void ContractionEmitter::fetch(const Dim &step) {
  Dim stage = getStage(step);
  left.fetch(stage, block.firstRow, step * depth.tile);
  right.fetch(stage, block.firstColumn, step * depth.tile);
  thread.commitCopies();
}

Values ContractionEmitter::loadOperands(const Dim &stage, const Dim &along) {
  Values operands = warp.load(WarpTile::Rows, left, stage, along);
  leftCount = operands.size();
  operands.append(warp.load(WarpTile::Columns, right, stage, along));
  return operands;
}

Values ContractionEmitter::multiplyAsRead() {
  return thread.repeat(
      steps, warp.makeZeros(), [&](const Dim &step, ValueRange accumulators) {
        thread.awaitCopies(lead - 1);
        fetch(step + lead);
        Dim stage = getStage(step);
        return thread.repeat(
            depth.tile / warp.getStep(), accumulators,
            [&](const Dim &part, ValueRange next) {
              return multiply(loadOperands(stage, part * warp.getStep()), next);
            });
      });
}

/// The barrier comes before a step's last multiplication, which then hides the
/// first reads of the next step.
Values ContractionEmitter::multiplyBehindReads() {
  Values carried = warp.makeZeros();
  size_t count = carried.size();
  thread.awaitCopies(lead - 1);
  carried.append(loadOperands(0, 0));
  carried =
      thread.repeat(steps, carried, [&](const Dim &step, ValueRange values) {
        Values accumulators = values.take_front(count);
        Values operands = values.drop_front(count);
        fetch(step + lead);
        Dim stage = getStage(step);
        for (int64_t along = 0; along < depth.tile; along += warp.getStep()) {
          int64_t next = (along + warp.getStep()) % depth.tile;
          if (next == 0) {
            thread.awaitCopies(lead - 1);
            stage = getStage(step + 1);
          }
          accumulators = multiply(
              std::exchange(operands, loadOperands(stage, next)), accumulators);
        }
        accumulators.append(operands);
        return accumulators;
      });
  carried.truncate(count);
  return carried;
}

/// The tensor cores run by themselves, while the threads start the next fetch.
Values ContractionEmitter::multiplyByWarpgroups() {
  constexpr int64_t groupRows = 64, groupThreads = 4 * warpThreads;
  Dim firstRow = thread.bind(floorDiv(thread.id, groupThreads),
                             thread.threads / groupThreads) *
                 groupRows;
  Values sums = thread.repeat(
      steps, warp.makeZeros(), [&](const Dim &step, ValueRange accumulators) {
        thread.awaitCopies(lead - 1, /*isForWgmma=*/true);
        Dim stage = getStage(step);
        SmallVector<std::array<Thread::SharedMatrix, 2>> operands;
        for (int64_t along = 0; along < depth.tile; along += warp.getStep())
          operands.push_back({left.describe(stage, firstRow, along),
                              right.describe(stage, 0, along)});
        Values next = thread.startProducts(precision, operands, accumulators);
        fetch(step + lead);
        return thread.awaitProducts(stages - 1 - lead, next);
      });
  // The instruction has a lane's two rows interleaved, in runs of two.
  Values rows[2];
  for (auto [i, sum] : llvm::enumerate(thread.awaitProducts(0, sums)))
    rows[i / 2 % 2].push_back(sum);
  rows[0].append(rows[1]);
  return rows[0];
}
