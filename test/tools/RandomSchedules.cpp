// Replaces the chosen schedules by other legal ones, which must be as right.

#include "RandomSchedules.h"
#include "Random.h"
#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "dlc/Target/CUDA/IR/CUDAAttrs.h"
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
      if (auto dot = dyn_cast<DotOp>(*nest);
          isOrdered(nest) || (dot && dot.getBitFields()))
        return;
      StringRef name = pass->getArgument();
      if (name == "cpu-schedule-contractions" && cpu::getMatmulSchedule(nest))
        changeRegisterTile(cast<ForOp>(*nest));
      if (auto old = cpu::getLoopsSchedule(nest);
          old && name == "cpu-schedule-loops")
        changeLoops(nest, old);
      if (name != "cuda-schedule-loops" || !isa<FuncOp>(nest->getParentOp()))
        return;
      if (cuda::getMatmulSchedule(nest))
        changeBlockTile(cast<ForOp>(*nest));
      if (auto old = cuda::getLoopsSchedule(nest); old && old.getThreads() > 1)
        changeThreads(cast<ForOp>(*nest));
    });
  }

private:
  void changeRegisterTile(ForOp nest) {
    int64_t width = random.pick<int64_t>({4, 8, 16});
    int64_t mr = random.between(1, 7), nr = width * random.between(1, 3);
    DotOp dot = *nest.getOps<DotOp>().begin();
    int64_t kc = dot.getIndices().empty() ? 0 : random.between(0, 5);
    int64_t mc = mr * random.between(1, 4);
    Dim size = product(dot.getExtents()) * nest.getExtents().back();
    for (const Loop &loop : getLoopsInScope(nest))
      if (dot.getRhsOffset().usesIndex(loop.id))
        size += loop.extent;
    bool packs = dot.getGrouped() ||
                 (isa<mlir::BlockArgument>(dot.getRhs()) && !dot.isPaired() &&
                  size == atFirstIteration(size) && random.oneIn(2));
    if (dot.getGrouped()) {
      width = std::min(width, cpu::getTarget(nest).getVectorBytes() / 4);
      nr = width * random.between(1, 3);
    }
    dot.setPack(packs ? std::optional(nr) : std::nullopt);
    nest.setScheduleAttr(cpu::MatmulAttr::get(nest.getContext(), mr, nr, width,
                                              mc, kc, packs && random.oneIn(2),
                                              random.oneIn(2)));
  }

  /// Only innermost nests are tiled, since tiles multiply all that is inside.
  void changeLoops(Nest nest, cpu::LoopsAttr old) {
    int64_t rank = std::ssize(nest.getIndices());
    int64_t nests = 0;
    nest->walk([&](Nest) { ++nests; });
    bool isInVector = false;
    for (Nest outer = nest; (outer = outer->getParentOfType<Nest>());) {
      cpu::LoopsAttr loops = cpu::getLoopsSchedule(outer);
      isInVector |= !loops || loops.getWidth() != 1;
    }

    SmallVector<int64_t> tile(old.getTile().asArrayRef());
    int64_t width = old.getWidth();
    int64_t vector = old.getVector();
    if (rank > 0 && nests == 1) {
      llvm::fill(tile, 1);
      tile[random.between(0, rank - 1)] = random.between(1, 3);
      bool repeats = !nest->getRegion(0).getOps<RepeatOp>().empty();
      width = isInVector || repeats ? 1 : random.pick<int64_t>({1, 4, 8, 16});
      vector = random.between(0, rank - 1);
      tile[vector] *= width;
    }
    mlir::Builder builder(nest);
    nest.setScheduleAttr(builder.getAttr<cpu::LoopsAttr>(
        builder.getDenseI64ArrayAttr(tile), width, vector,
        old.getTasks() ? random.between(1, rank) : 0));
  }

  void changeThreads(ForOp nest) {
    int64_t threads =
        1 << random.between(nest.getOps<SortOp>().empty() ? 1 : 6, 7);
    nest.walk([&](Nest each) {
      if (cuda::LoopsAttr old = cuda::getLoopsSchedule(each))
        each.setScheduleAttr(
            cuda::LoopsAttr::get(nest.getContext(), old.getTile(), threads));
    });
  }

  void changeBlockTile(ForOp nest) {
    bool isAttention = !nest.getOps<AttendOp>().empty();
    int64_t warpsN = isAttention ? 1 : random.between(1, 2);
    int64_t warpsM = random.between(1, 2);
    int64_t m = 16 * warpsM * random.between(1, 2);
    int64_t n = 16 * warpsN * random.between(1, 2);
    int64_t groupM = random.between(1, 3);
    int64_t k = random.pick<int64_t>({16, 32});
    int64_t stages = random.between(2, 4);
    bool prefetch = random.oneIn(2);
    DotOp dot = Contraction::get(nest).getDot();
    // One `mma` takes 32 bytes.
    if (dot && getScalarType(dot.getLhs()).isInteger(8))
      k *= 2;
    // Or else the tiles could outgrow shared memory.
    if (dot && dot.getType().isF64())
      k = 16;
    bool wgmma = cuda::getTarget(nest).getWgmma() && dot &&
                 isHalf(dot.getPrecision().value_or(dot.getType()));
    if (wgmma) {
      warpsM *= 4;
      warpsN = 1;
      m = 16 * warpsM;
      n = random.pick<int64_t>({16, 32, 64, 128, 192});
      k = n > 128 ? 64 : random.pick<int64_t>({16, 32, 64, 128});
      stages = std::min<int64_t>(stages, 3);
      prefetch &= stages > 2;
    }
    nest.setScheduleAttr(cuda::MatmulAttr::get(nest.getContext(), m, n, k,
                                               warpsM, warpsN, stages, groupM,
                                               prefetch, wgmma));
  }

  test::Random random;
};
} // namespace

void test::randomizeSchedules(mlir::PassManager &passes, uint64_t seed) {
  passes.addInstrumentation(std::make_unique<Randomizer>(seed));
}
