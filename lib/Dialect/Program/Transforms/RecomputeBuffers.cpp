// Computes activations again for the backward pass, rather than keep them.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"

namespace dlc::program {
#define GEN_PASS_DEF_RECOMPUTEBUFFERSPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;

namespace {
class Recomputer {
public:
  Recomputer(mlir::Block &block, DenseMap<Operation *, Launch> &launches,
             mlir::SymbolTable &symbols)
      : block(block), launches(launches), symbols(symbols) {}
  void run(int64_t leastPeakBytes);

private:
  /// The operation of the block that is or holds `user`.
  Operation *getStep(Operation *user) {
    return block.findAncestorOpInBlock(*user);
  }
  bool writes(Operation *user, Value buffer) {
    Launch launch = launches.lookup(user);
    return !launch.op || kernel::isWritten(launch.getArgument(buffer));
  }
  int64_t findPeak();
  bool isCheapToRepeat(Launch writer, AllocOp buffer, Operation *place);
  void recompute(AllocOp buffer);

  mlir::Block &block;
  DenseMap<Operation *, Launch> &launches;
  mlir::SymbolTable &symbols;
  /// The step at which most memory is live.
  Operation *peak = nullptr;
};

struct RecomputeBuffersPass
    : program::impl::RecomputeBuffersPassBase<RecomputeBuffersPass> {
  using Base::Base;
  void runOnOperation() override {
    mlir::SymbolTable symbols(getOperation());
    FailureOr<SmallVector<Launch>> all = getLaunches(symbols);
    if (failed(all))
      return signalPassFailure();
    DenseMap<Operation *, Launch> launches;
    for (Launch launch : *all)
      launches[launch.op] = launch;
    for (EntryOp entry : getOperation().getOps<EntryOp>())
      Recomputer(*entry.getBody(), launches, symbols).run(leastPeakBytes);
  }
};
} // namespace

static int64_t estimateBytes(AllocOp buffer) {
  return estimate(buffer, buffer.getByteSize());
}

/// Gives the bytes that are live there.
int64_t Recomputer::findPeak() {
  auto updatesVariable = [&](Operation *step) {
    return llvm::any_of(step->getOperands(), [&](Value buffer) {
      return buffer.getDefiningOp<VariableOp>() && writes(step, buffer);
    });
  };
  DenseMap<Operation *, int64_t> births, deaths;
  for (AllocOp buffer : block.getOps<AllocOp>()) {
    auto steps = llvm::map_to_vector(
        buffer->getUsers(), [&](Operation *user) { return getStep(user); });
    // A variable's next value will be fused away.
    if (steps.empty() || llvm::any_of(steps, updatesVariable))
      continue;
    auto [first, last] =
        std::ranges::minmax(steps, std::mem_fn(&Operation::isBeforeInBlock));
    births[first] += estimateBytes(buffer);
    deaths[last] += estimateBytes(buffer);
  }
  int64_t live = 0, most = 0;
  for (Operation &op : block) {
    live += births.lookup(&op);
    if (live > most) {
      most = live;
      peak = &op;
    }
    live -= deaths.lookup(&op);
  }
  return most;
}

void Recomputer::run(int64_t leastPeakBytes) {
  int64_t bytes = findPeak();
  if (bytes < leastPeakBytes)
    return;
  constexpr int64_t leastShare = 200;
  for (AllocOp buffer : llvm::to_vector(block.getOps<AllocOp>()))
    if (estimateBytes(buffer) >= bytes / leastShare)
      recompute(buffer);
}

/// Whether it is elementwise, reads little that is not kept anyway, and would
/// give the same at `place`.
bool Recomputer::isCheapToRepeat(Launch writer, AllocOp buffer,
                                 Operation *place) {
  mlir::WalkResult walk = writer.function.walk([](kernel::Nest nest) {
    return isa<kernel::ForOp>(*nest) && !isOrdered(nest)
               ? mlir::WalkResult::advance()
               : mlir::WalkResult::interrupt();
  });
  if (walk.wasInterrupted() || writer.op->getBlock() != &block ||
      !writer.onlyStores(buffer))
    return false;
  int64_t extendedBytes = 0;
  for (Value source : writer.op.getBuffers()) {
    if (source == buffer || writer.isFixed(writer.getArgument(source)))
      continue;
    bool isKept = false;
    for (Operation *user : source.getUsers()) {
      Operation *step = getStep(user);
      isKept |= peak->isBeforeInBlock(step);
      if (!step->isBeforeInBlock(writer.op) && step->isBeforeInBlock(place) &&
          writes(user, source))
        return false;
    }
    if (auto alloc = source.getDefiningOp<AllocOp>(); alloc && !isKept)
      extendedBytes += estimateBytes(alloc);
  }
  return 8 * extendedBytes <= estimateBytes(buffer);
}

void Recomputer::recompute(AllocOp buffer) {
  SmallVector<Operation *> users(buffer->getUsers());
  if (!llvm::all_of(users,
                    [&](Operation *user) { return launches.contains(user); }))
    return;
  llvm::sort(users, [&](Operation *lhs, Operation *rhs) {
    return getStep(lhs)->isBeforeInBlock(getStep(rhs));
  });
  auto isWriter = [&](Operation *user) { return writes(user, buffer); };
  auto *reader = llvm::find_if_not(users, isWriter);
  auto *late = llvm::find_if(users, [&](Operation *user) {
    return !getStep(user)->isBeforeInBlock(peak);
  });
  if (reader == users.begin() || late <= reader || late == users.end() ||
      getStep(*late) == peak || std::any_of(reader, users.end(), isWriter))
    return;
  Operation *place = getStep(*late);
  ArrayRef<Operation *> writers(users.begin(), reader);
  if (!llvm::all_of(writers, [&](Operation *writer) {
        return isCheapToRepeat(launches[writer], buffer, place);
      }))
    return;

  Value copy = mlir::OpBuilder(place).clone(*buffer)->getResult(0);
  for (Operation *writer : writers) {
    Launch again = launches[writer].clone(symbols);
    again.op->moveBefore(place);
    again.op->replaceUsesOfWith(buffer, copy);
    again.op->setDiscardableAttr(recomputesAttrName,
                                 mlir::UnitAttr::get(place->getContext()));
    launches[again.op] = again;
  }
  for (Operation *user : ArrayRef(late, users.end()))
    user->replaceUsesOfWith(buffer, copy);
}
