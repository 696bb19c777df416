// Lets kernels that pass over the same rows take each row in turn.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_FUSEROWSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;

/// Vectors run across shorter rows, and threads need more rows to divide.
static constexpr int64_t leastLength = 32, leastRows = 16;
static constexpr int64_t maxNests = 6;

static SmallVector<Loop> getLongLoops(Nest nest) {
  return llvm::filter_to_vector(
      getLoops(nest), [](const Loop &loop) { return loop.extent != 1; });
}

static bool isPlain(Launch launch) {
  ForOp nest = launch.function.getNest();
  int64_t nests = 0;
  mlir::WalkResult walk = nest.walk([&](Operation *op) {
    auto inner = dyn_cast<Nest>(op);
    nests += inner != nullptr;
    return isa<DotOp, AttendOp, ScratchOp, IfOp, RepeatOp>(op) ||
                   (inner && (inner.getScheduleAttr() || isOrdered(inner)))
               ? mlir::WalkResult::interrupt()
               : mlir::WalkResult::advance();
  });
  return !walk.wasInterrupted() && nests <= maxNests &&
         !launch.op.getCondition() && !launch.op.getBorder() &&
         llvm::hasSingleElement(*launch.function.getBody());
}

/// The program's buffers of which the innermost loops read long rows.
static SmallVector<Value> findRows(Launch launch) {
  SmallVector<Value> buffers;
  launch.function.walk([&](LoadOp load) {
    SmallVector<Loop> loops = getLongLoops(cast<Nest>(load->getParentOp()));
    if (!loops.empty() && !load.getShift() &&
        !launch.isFixed(load.getBuffer()) &&
        load.getOffset().getStride(loops.back().id) == 1 &&
        estimate(load, atFirstIteration(loops.back().extent)) >= leastLength)
      buffers.push_back(launch.getBuffer(load.getBuffer()));
  });
  return buffers;
}

static bool conflict(Launch first, Launch second, Value buffer) {
  return llvm::is_contained(first.op.getBuffers(), buffer) &&
         (isWritten(first.getArgument(buffer)) ||
          isWritten(second.getArgument(buffer)));
}

namespace {
/// An attempt to append one kernel to each iteration of a reduction's.
class RowFuser {
public:
  RowFuser(Launch first, Launch second)
      : first(first), second(second), site(first.function.getNest()),
        rows(getLongLoops(site)), own(getLongLoops(second.function.getNest())) {
  }
  bool isPossible();
  void fuse();

private:
  /// What the first kernel has stored for this row, if that is what is read.
  Value findStored(Operation *access);

  Launch first, second;
  ForOp site;
  SmallVector<Loop> rows, own;
  /// The second kernel's indices, once it is inside the first.
  IndexMap indices;
};
} // namespace

Value RowFuser::findStored(Operation *access) {
  auto load = dyn_cast<LoadOp>(access);
  if (!load || load.getShift())
    return nullptr;
  Value buffer = first.getArgument(second.getBuffer(load.getBuffer()));
  auto store =
      buffer.hasOneUse() ? dyn_cast<StoreOp>(*buffer.user_begin()) : nullptr;
  return store && store->getParentOp() == site && !store.getShift() &&
                 store.getOffset() ==
                     substituteIndices(load.getOffset(), indices)
             ? store.getValue()
             : nullptr;
}

bool RowFuser::isPossible() {
  if (rows.empty() || own.size() < rows.size() ||
      site.getOps<ReduceOp>().empty() || !isPlain(first) || !isPlain(second) ||
      getExtents(rows) != getExtents(ArrayRef(own).take_front(rows.size())) ||
      (own.size() > rows.size() &&
       estimate(site, getTripCount(rows)) < leastRows))
    return false;
  SmallVector<Value> reread = findRows(second);
  if (llvm::none_of(findRows(first), [&](Value buffer) {
        return llvm::is_contained(reread, buffer);
      }))
    return false;

  unsigned fresh = getFreshIndex(site);
  second.function.walk([&](Nest nest) {
    for (const Loop &loop : getLoops(nest))
      indices[loop.id] = Dim::index(fresh + loop.id);
  });
  for (const Loop &loop : getLoops(second.function.getNest()))
    if (loop.extent == 1)
      indices[loop.id] = 0;
  for (auto [loop, row] : llvm::zip(own, rows))
    indices[loop.id] = row.index();
  return llvm::all_of(second.op.getBuffers(), [&](Value buffer) {
    return !conflict(first, second, buffer) ||
           llvm::all_of(second.getArgument(buffer).getUsers(),
                        [&](Operation *access) { return findStored(access); });
  });
}

void RowFuser::fuse() {
  unsigned fresh = getFreshIndex(site);
  for (Value buffer : second.op.getBuffers()) {
    if (auto alloc = buffer.getDefiningOp<program::AllocOp>();
        alloc && alloc->getBlock() == first.op->getBlock() &&
        first.op->isBeforeInBlock(alloc))
      alloc->moveBefore(first.op);
  }
  SmallVector<std::pair<Operation *, Value>> known;
  for (Value buffer : second.op.getBuffers())
    if (conflict(first, second, buffer))
      for (Operation *load : second.getArgument(buffer).getUsers())
        known.emplace_back(load, findStored(load));

  mlir::IRMapping mapping = first.mapArgumentsOf(second);
  auto builder = mlir::OpBuilder::atBlockEnd(site.getBody());
  auto copy = cast<ForOp>(builder.clone(*second.function.getNest(), mapping));
  for (auto [load, stored] : known) {
    mapping.lookup(load)->replaceAllUsesWith(ValueRange(stored));
    mapping.lookup(load)->erase();
  }
  setLoops(copy, ArrayRef(own).drop_front(rows.size()));
  substituteIndices(copy, indices);
  copy.walk([&](Nest nest) {
    SmallVector<Loop> loops = getLoops(nest);
    for (Loop &loop : loops)
      loop.id += fresh;
    setLoops(nest, loops);
  });
  if (own.size() == rows.size()) {
    site.getBody()->getOperations().splice(copy->getIterator(),
                                           copy.getBody()->getOperations());
    copy.erase();
  }
  first.op->setLoc(
      builder.getFusedLoc({first.op.getLoc(), second.op.getLoc()}));
}

namespace {
struct FuseRowsPass : cpu::impl::FuseRowsPassBase<FuseRowsPass> {
  void runOnOperation() override {
    // Two, since the second step of a split reduction may lie between.
    Launch last, beforeLast;
    auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
      auto join = [&](Launch first) {
        RowFuser fuser(first, launch);
        if (!fuser.isPossible())
          return false;
        fuser.fuse();
        launch.erase(symbols);
        return true;
      };
      if (!launch.follows(last))
        last = {};
      auto isHeldBack = [&](Value buffer) {
        return conflict(last, launch, buffer);
      };
      if (last.op &&
          (join(last) || (beforeLast.op &&
                          llvm::none_of(launch.op.getBuffers(), isHeldBack) &&
                          join(beforeLast))))
        return;
      beforeLast = std::exchange(last, launch);
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
