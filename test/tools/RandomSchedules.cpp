// Replaces the chosen schedules by other legal ones, which must be as right.

#include "RandomSchedules.h"
#include "Random.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace dlc;
using namespace dlc::kernel;

namespace {
class Randomizer : public mlir::PassInstrumentation {
public:
  explicit Randomizer(uint64_t seed) : random(seed) {}

  void runAfterPass(mlir::Pass *pass, Operation *root) override {
    root->walk([&](Nest nest) {
      ScheduleAttr schedule = nest.getScheduleAttr();
      if (!schedule || isOrdered(nest))
        return;
      if (pass->getArgument() == "cpu-schedule-contractions")
        changeContraction(cast<ForOp>(*nest), schedule);
      if (pass->getArgument() == "cpu-schedule-loops" &&
          !schedule.isContraction())
        changeLoops(nest, schedule);
      if (pass->getArgument() == "cuda-schedule-loops" &&
          isa<FuncOp>(nest->getParentOp()))
        changeThreads(cast<ForOp>(*nest), schedule);
    });
  }

private:
  void changeContraction(ForOp nest, ScheduleAttr old) {
    SmallVector<int64_t> tile(old.getTile().asArrayRef());
    int64_t width = random.pick<int64_t>({4, 8, 16});
    int64_t rows = tile.end()[-2] = random.between(1, 7);
    tile.back() = width * random.between(1, 3);
    DotOp dot = *nest.getOps<DotOp>().begin();
    int64_t depthBlock = dot.getIndices().empty() ? 0 : random.between(0, 5);
    int64_t rowBlock = rows * random.between(1, 4);
    bool pack = isa<mlir::BlockArgument>(dot.getRhs()) && random.oneIn(2);
    nest.setScheduleAttr(ScheduleAttr::get(
        nest.getContext(),
        {tile, width, old.getVector(), old.getTasks(), rowBlock, depthBlock,
         pack, pack && random.oneIn(2)}));
  }

  /// Only innermost nests are tiled, since tiles multiply all that is inside.
  void changeLoops(Nest nest, ScheduleAttr old) {
    int64_t rank = std::ssize(nest.getIndices());
    int64_t nests = 0;
    nest->walk([&](Nest) { ++nests; });
    bool isInVector = false;
    for (Nest outer = nest; (outer = outer->getParentOfType<Nest>());)
      isInVector |= outer.getScheduleAttr().getWidth() != 1;

    SmallVector<int64_t> tile(old.getTile().asArrayRef());
    int64_t width = old.getWidth();
    int64_t vector = old.getVector();
    if (rank > 0 && nests == 1) {
      llvm::fill(tile, 1);
      tile[random.between(0, rank - 1)] = random.between(1, 3);
      width = isInVector ? 1 : random.pick<int64_t>({1, 4, 8, 16});
      vector = random.between(0, rank - 1);
      tile[vector] *= width;
    }
    nest.setScheduleAttr(ScheduleAttr::get(
        nest.getContext(),
        {tile, width, vector, old.getTasks() ? random.between(1, rank) : 0}));
  }

  void changeThreads(ForOp nest, ScheduleAttr old) {
    Choices choices{llvm::to_vector(old.getTile().asArrayRef()), old.getWidth(),
                    old.getVector()};
    if (old.isContraction()) {
      changeBlockTile(nest, choices);
    } else if (old.getThreads() > 1) {
      choices.threads =
          1 << random.between(nest.getOps<SortOp>().empty() ? 1 : 6, 7);
      nest.getBody()->walk([&](Nest inner) {
        if (ScheduleAttr schedule = inner.getScheduleAttr())
          inner.setScheduleAttr(ScheduleAttr::get(
              nest.getContext(),
              {.tile = llvm::to_vector(schedule.getTile().asArrayRef()),
               .threads = choices.threads}));
      });
    }
    nest.setScheduleAttr(ScheduleAttr::get(nest.getContext(), choices));
  }

  void changeBlockTile(ForOp nest, Choices &choices) {
    bool isAttention = !nest.getOps<AttendOp>().empty();
    int64_t warpColumns = isAttention ? 1 : random.between(1, 2);
    choices.warpRows = random.between(1, 2);
    choices.threads = 32 * choices.warpRows * warpColumns;
    int64_t rows = choices.tile.end()[-2] =
        16 * choices.warpRows * random.between(1, 2);
    choices.tile.back() = 16 * warpColumns * random.between(1, 2);
    choices.rowBlock = rows * random.between(1, 3);
    choices.depthBlock = random.pick<int64_t>({16, 32});
    choices.stages = random.between(2, 4);
    choices.prefetch = random.oneIn(2);
  }

  test::Random random;
};
} // namespace

void test::randomizeSchedules(mlir::PassManager &passes, uint64_t seed) {
  passes.addInstrumentation(std::make_unique<Randomizer>(seed));
}
