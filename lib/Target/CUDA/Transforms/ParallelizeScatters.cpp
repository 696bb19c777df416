// Lets many threads work on the indices of a scatter.

#include "dlc/Dialect/Kernel/IR/ScalarBuilder.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CUDA/Passes.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_PARALLELIZESCATTERSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;
namespace arith = mlir::arith;

/// Fewer indices than this stay with one thread.
static constexpr int64_t leastIndices = 64;
static constexpr int64_t ownerBits = 8;

namespace {
/// ```
/// for [before] {
///   for ordered [positions] { shift = ...; for [after] { ...; store + shift }
///   }
/// }
/// ```
struct Scatter {
  static std::optional<Scatter> match(ForOp nest);

  ForOp positions, after;
  StoreOp store;
};
} // namespace

std::optional<Scatter> Scatter::match(ForOp nest) {
  auto positions = dyn_cast<ForOp>(nest.getBody()->front());
  if (!positions || !positions.getOrdered() || positions->getNextNode())
    return std::nullopt;
  auto after = dyn_cast<ForOp>(positions.getBody()->back());
  auto store = after ? dyn_cast<StoreOp>(after.getBody()->back()) : nullptr;
  if (!store || !store.getShift())
    return std::nullopt;
  return Scatter{positions, after, store};
}

/// Integers combine to the same result in any order.
static bool makeAtomic(ForOp nest, Scatter scatter) {
  StoreOp store = scatter.store;
  Operation *step = store.getValue().getDefiningOp();
  std::optional<Combiner> combiner = matchCombiner(step);
  auto old = combiner ? step->getOperand(0).getDefiningOp<LoadOp>() : nullptr;
  if (!old || old.getBuffer() != store.getBuffer() ||
      old.getShift() != store.getShift() || combiner == Combiner::Prod ||
      !(old.getType().isInteger(32) || old.getType().isInteger(64)))
    return false;
  store.getValueMutable().assign(step->getOperand(1));
  store.setAtomic(combiner);
  step->erase();
  old.erase();

  SmallVector<Loop> loops = getLoops(nest);
  for (ForOp inner : {scatter.positions, scatter.after}) {
    loops.append(getLoops(inner));
    nest.getBody()->getOperations().splice(inner->getIterator(),
                                           inner.getBody()->getOperations());
    inner.erase();
  }
  setLoops(nest, loops);
  return true;
}

static void giveToOwners(ForOp nest, Scatter scatter) {
  SmallVector<Loop> loops = getLoops(nest);
  Loop owner{getFreshIndex(nest), 1 << ownerBits};
  loops.insert(loops.begin(), owner);
  setLoops(nest, loops);

  // Fibonacci hashing, since the shifts of rows share their low bits.
  constexpr auto golden = static_cast<int64_t>(0x9e3779b97f4a7c15);
  ScalarBuilder b(scatter.after, nullptr);
  Value hash = arith::MulIOp::create(
      b, scatter.store.getShift(), arith::ConstantIntOp::create(b, golden, 64));
  hash = arith::ShRUIOp::create(
      b, hash, arith::ConstantIntOp::create(b, 64 - ownerBits, 64));
  Value isOwn = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, hash,
                                      b.evaluate(owner.index()));
  mlir::Block *body = b.createBlock(&IfOp::create(b, isOwn).getRegion());
  scatter.after->moveBefore(body, body->end());
}

static void parallelize(Launch launch, mlir::SymbolTable &symbols) {
  ForOp nest = launch.function.getNest();
  std::optional<Scatter> scatter = Scatter::match(nest);
  if (!scatter || makeAtomic(nest, *scatter))
    return;
  Dim threads =
      getTripCount(getLoops(nest)) * getTripCount(getLoops(scatter->after));
  int64_t enough = 256 * cuda::getTarget(nest).getMultiprocessors();
  if (launch.versionOn(
          min(getTripCount(getLoops(scatter->positions)) - leastIndices + 1,
              enough - threads),
          symbols))
    giveToOwners(nest, *scatter);
}

namespace {
struct ParallelizeScattersPass
    : cuda::impl::ParallelizeScattersPassBase<ParallelizeScattersPass> {
  void runOnOperation() override {
    if (failed(program::forEachLaunch(getOperation(), parallelize)))
      signalPassFailure();
  }
};
} // namespace
