// Lets a kernel also do the elementwise work that follows it.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"

namespace dlc::program {
#define GEN_PASS_DEF_FUSECONSUMERSPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;
using kernel::LoadOp;
using kernel::Loop;
using kernel::StoreOp;

/// Keeps kernels quick to compile.
static constexpr size_t maxOps = 256;

namespace {
/// An attempt to append an elementwise kernel to the last loops of another.
class Merger {
public:
  Merger(Launch producer, Launch consumer);
  bool isPossible();
  void merge();

private:
  bool canShare(Operation *ours, Operation *theirs);
  Dim getOffset(Operation *theirs) const {
    return substituteIndices(kernel::getAccesses(theirs).front().offset,
                             indices, getRanges(loops));
  }

  Launch producer, consumer;
  kernel::ForOp site;
  /// Those around the site, and the consumer's indices in terms of them.
  SmallVector<Loop> loops;
  IndexMap indices;
};

/// Goes through the launches of one block.
class BlockFuser {
public:
  BlockFuser(DenseMap<Operation *, Launch> &launches,
             mlir::SymbolTable &symbols)
      : launches(launches), symbols(symbols) {}
  void run(mlir::Block &block);

private:
  bool tryProducer(Launch producer, Launch consumer);
  Operation *findLastConflict(Launch launch);
  void record(Launch launch);

  DenseMap<Operation *, Launch> &launches;
  mlir::SymbolTable &symbols;
  /// The last launch that wrote each buffer, and the last that touched it.
  DenseMap<Value, Operation *> writers, users;
  /// Nothing moves above a loop, or above a bind, which may fail the call.
  Operation *barrier = nullptr;
};

struct FuseConsumersPass
    : program::impl::FuseConsumersPassBase<FuseConsumersPass> {
  void runOnOperation() override;
};
} // namespace

static void dropUnreadStores(AllocOp buffer,
                             DenseMap<Operation *, Launch> &launches) {
  auto writers = llvm::to_vector(buffer->getUsers());
  if (!llvm::all_of(writers, [&](Operation *user) {
        return launches.contains(user) &&
               llvm::all_of(launches[user].getArgument(buffer).getUsers(),
                            llvm::IsaPred<StoreOp>);
      }))
    return;
  for (Operation *writer : writers) {
    Launch launch = launches[writer];
    for (Operation *store :
         llvm::to_vector(launch.getArgument(buffer).getUsers()))
      store->erase();
  }
}

void FuseConsumersPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  FailureOr<SmallVector<Launch>> all = getLaunches(symbols);
  if (failed(all))
    return signalPassFailure();
  DenseMap<Operation *, Launch> launches;
  llvm::SetVector<mlir::Block *> blocks;
  for (Launch launch : *all) {
    launches[launch.op] = launch;
    blocks.insert(launch.op->getBlock());
  }
  for (mlir::Block *block : blocks)
    BlockFuser(launches, symbols).run(*block);
  getOperation().walk(
      [&](AllocOp buffer) { dropUnreadStores(buffer, launches); });
  for (Launch launch : llvm::make_second_range(launches)) {
    if (mlir::wouldOpBeTriviallyDead(launch.function.getNest()))
      launch.erase(symbols);
    else
      launch.dropUnusedArguments();
  }
}

//===----------------------------------------------------------------------===//
// Finding a producer
//===----------------------------------------------------------------------===//

static bool isElementwise(Launch launch) {
  kernel::ForOp nest = launch.function.getNest();
  return !nest.getOrdered() && nest.getOps<kernel::Nest>().empty() &&
         nest.getOps<kernel::ScratchOp>().empty();
}

void BlockFuser::run(mlir::Block &block) {
  Launch previous;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isa<BindOp, GrowOp, ForOp, PrepareOp, PrintOp>(op)) {
      barrier = &op;
      previous = {};
    }
    Launch launch = launches.lookup(&op);
    if (!launch.op)
      continue;
    if (!isElementwise(launch) || op.hasAttr(recomputesAttrName) ||
        !(tryProducer(launches.lookup(findLastConflict(launch)), launch) ||
          (previous.op && isElementwise(previous) &&
           tryProducer(previous, launch))))
      record(previous = launch);
  }
}

bool BlockFuser::tryProducer(Launch producer, Launch consumer) {
  if (!producer.op)
    return false;
  Merger merger(producer, consumer);
  if (!merger.isPossible())
    return false;
  merger.merge();
  record(producer);
  launches.erase(consumer.op);
  consumer.erase(symbols);
  return true;
}

Operation *BlockFuser::findLastConflict(Launch launch) {
  Operation *last = barrier;
  for (Value argument : launch.function.getBody()->getArguments()) {
    Operation *other = (kernel::isWritten(argument) ? users : writers)
                           .lookup(launch.getBuffer(argument));
    if (other && (!last || last->isBeforeInBlock(other)))
      last = other;
  }
  return last;
}

void BlockFuser::record(Launch launch) {
  auto note = [&](Operation *&last) {
    if (!last || last->isBeforeInBlock(launch.op))
      last = launch.op;
  };
  for (Value argument : launch.function.getBody()->getArguments()) {
    note(users[launch.getBuffer(argument)]);
    if (kernel::isWritten(argument))
      note(writers[launch.getBuffer(argument)]);
  }
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

Merger::Merger(Launch producer, Launch consumer)
    : producer(producer), consumer(consumer),
      site(producer.function.getNest()) {
  while (auto inner = dyn_cast<kernel::ForOp>(site.getBody()->back()))
    site = inner;
  loops = getLoopsInScope(site);
  llvm::erase_if(loops, [](const Loop &loop) { return loop.extent == 1; });

  // Iterations are paired in order. Equal last loops need no proof of that.
  SmallVector<Loop> own = getLoops(consumer.function.getNest());
  Shape position = getIndices(loops), from = getExtents(loops);
  for (; !own.empty(); own.pop_back()) {
    if (own.back().extent == 1) {
      indices[own.back().id] = 0;
    } else if (!from.empty() && own.back().extent == from.back()) {
      indices[own.back().id] = position.pop_back_val();
      from.pop_back();
    } else {
      break;
    }
  }
  for (auto [loop, index] : llvm::zip_equal(
           own, kernel::delinearize(kernel::linearize(position, from),
                                    getExtents(own), getRanges(loops))))
    indices[loop.id] = index;
}

/// Whether an access and the same one `distance` further on never meet, as with
/// different columns of one matrix.
static bool areApart(const Dim &offset, const Dim &distance,
                     ArrayRef<Loop> loops) {
  if (!distance.isConstant())
    return false;
  int64_t gap = std::abs(distance.getConstantTerm()), period = 0;
  Dim span;
  for (const Loop &loop : loops) {
    std::optional<Dim> stride = offset.getStride(loop.id);
    if (!stride || !stride->isConstant())
      return false;
    int64_t step = std::abs(stride->getConstantTerm());
    if (step > gap)
      period = std::gcd(period, step);
    else
      span += (loop.extent - 1) * step;
  }
  return provablyLessEqual(span + 1, gap) &&
         (period == 0 || provablyLessEqual(gap + span + 1, period));
}

static Value getShift(Operation *access) {
  auto load = dyn_cast<LoadOp>(access);
  return load ? load.getShift() : cast<StoreOp>(access).getShift();
}

/// For two uses of one buffer, the producer's and the consumer's.
bool Merger::canShare(Operation *ours, Operation *theirs) {
  if (!isa<StoreOp>(ours) && !isa<StoreOp>(theirs))
    return true;
  if (!isa<LoadOp, StoreOp>(ours) || ours->getBlock() != site.getBody() ||
      getShift(ours) || getShift(theirs))
    return false;
  Dim offset = kernel::getAccesses(ours).front().offset;
  Dim distance = getOffset(theirs) - offset;
  return distance == 0 || areApart(offset, distance, loops);
}

bool Merger::isPossible() {
  kernel::ForOp nest = consumer.function.getNest();
  bool isPossible = !producer.op.getCondition() &&
                    !consumer.op.getCondition() &&
                    getTripCount(loops) == getTripCount(getLoops(nest)) &&
                    site.getBody()->getOperations().size() +
                            nest.getBody()->getOperations().size() <=
                        maxOps;
  for (Operation *op = site; op != producer.function; op = op->getParentOp())
    isPossible &= !cast<kernel::ForOp>(op).getOrdered();

  for (Value argument : consumer.function.getBody()->getArguments()) {
    auto shared =
        llvm::find(producer.op.getBuffers(), consumer.getBuffer(argument));
    for (Operation *theirs : argument.getUsers()) {
      if (!isPossible)
        return false;
      // The consumer must be contiguous along the producer's last loop.
      std::optional<Dim> stride =
          loops.empty() ? 0 : getOffset(theirs).getStride(loops.back().id);
      isPossible = stride == 0 || stride == 1;
      if (shared != producer.op.getBuffers().end())
        for (Operation *ours : producer.getArgument(*shared).getUsers())
          isPossible &= canShare(ours, theirs);
    }
  }
  return isPossible;
}

/// What the last access to the same element left there, if anything.
static Value findKnownValue(LoadOp load) {
  for (Operation *op = load->getPrevNode(); op; op = op->getPrevNode()) {
    if (!isa<LoadOp, StoreOp>(op) || getShift(op) || load.getShift())
      continue;
    auto [buffer, offset] = kernel::getAccesses(op).front();
    if (buffer == load.getBuffer() && offset == load.getOffset())
      return isa<LoadOp>(op) ? op->getResult(0) : op->getOperand(0);
  }
  return nullptr;
}

void Merger::merge() {
  for (Value buffer : consumer.op.getBuffers())
    if (auto alloc = buffer.getDefiningOp<AllocOp>();
        alloc && alloc->getBlock() == producer.op->getBlock() &&
        producer.op->isBeforeInBlock(alloc))
      alloc->moveBefore(producer.op);
  mlir::IRMapping mapping = producer.mapArgumentsOf(consumer);
  auto builder = mlir::OpBuilder::atBlockEnd(site.getBody());
  for (Operation &op : *consumer.function.getNest().getBody()) {
    Operation *copy = builder.clone(op, mapping);
    kernel::substituteIndices(copy, indices);
    if (auto load = dyn_cast<LoadOp>(copy)) {
      if (Value known = findKnownValue(load)) {
        mapping.map(op.getResult(0), known);
        load.erase();
      }
    }
  }
  producer.op->setLoc(
      builder.getFusedLoc({producer.op.getLoc(), consumer.op.getLoc()}));
}
