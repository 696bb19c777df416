// The loops and the arithmetic of one thread.

#include "LoopEmitter.h"
#include "dlc/Target/Common/DotStep.h"
#include "dlc/Target/Common/Repeat.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
namespace arith = mlir::arith;

/// A row of up to this many elements for each thread is unrolled. Passes over
/// it then share their loads, and it stays in registers.
static constexpr int64_t maxUnrolled = 32;

void LoopEmitter::emitKernel(ForOp nest) {
  teamSize = getTeamSize(nest);
  Dim tiles = nest.getOrdered() ? 1 : countTiles(getLoops(nest), getTile(nest));
  Dim global = thread.block * thread.threads + thread.id;
  const IndexRanges &ranges = thread.formulas.getRanges();
  Dim number = floorDiv(global, teamSize, ranges);
  rank = thread.bind(mod(global, teamSize, ranges), teamSize);
  allocateScratch(nest, number, tiles);

  thread.awaitLastKernel();
  thread.startNextKernel();
  Instance root;
  root.isActive = 1 - rank;
  auto body = [&](Instances &instances, ValueRange) {
    emitBlock(*nest.getBody(), instances);
    return Values();
  };
  thread.formulas.when(tiles - number, [&] {
    if (nest.getOrdered())
      emitInOrder(getLoops(nest), {}, {root}, {}, body);
    else
      emitTile(nest, number, root, {}, body);
  });
}

void LoopEmitter::emitBlock(mlir::Block &block, Instances &instances) {
  for (Operation &op : block) {
    if (isa<ContinueOp, YieldOp, ScratchOp>(op) ||
        (op.getNumResults() &&
         instances.front().values.contains(op.getResult(0))))
      continue;
    llvm::TypeSwitch<Operation *>(&op)
        .Case([&](ForOp nest) {
          emitLoops(nest, instances, {}, [&](Instances &inner, ValueRange) {
            emitBlock(*nest.getBody(), inner);
            return Values();
          });
        })
        .Case<ReduceOp, DotOp>(
            [&](Nest nest) { emitReduction(nest, instances); })
        .Case([&](LoadOp op) {
          Values values =
              load(getAccesses(op).front(), op.getShift(), instances);
          for (auto [instance, value] : llvm::zip_equal(instances, values))
            instance.values[op] = value;
        })
        .Case([&](RepeatOp op) {
          emitRepeat(op, instances, thread.formulas,
                     [&] { emitBlock(*op.getBody(), instances); });
        })
        .Case([&](IfOp op) { emitBranch(op, instances); })
        .Case([&](StoreOp op) { store(op, instances); })
        .Case([&](EvalOp op) {
          for (Instance &instance : instances)
            instance.values[op] =
                thread.emit(resolve(op.getFormula(), instance));
        })
        .Case([&](CheckOp op) {
          DenseSet<Value> checked;
          for (const Instance &instance : instances)
            if (checked.insert(instance.values.at(op.getCondition())).second)
              emitCheck(op, instance);
        })
        .Case([&](SortOp op) {
          thread.call("dlc_sort",
                      {scratch.at(op.getKeys()), scratch.at(op.getOrder()),
                       thread.emit(resolve(op.getSize(), instances.front())),
                       thread.emit(resolve(op.getCount(), instances.front()))});
        })
        .Default([&](Operation *op) { emitScalarOp(op, instances); });
  }
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// An instance for each iteration of a tile, in row-major order.
static Instances expand(const Instance &outer, ArrayRef<Loop> loops,
                        ArrayRef<Dim> corner, ArrayRef<int64_t> tile) {
  Instances instances = {outer};
  for (auto [loop, start, size] : llvm::zip_equal(loops, corner, tile))
    for (const Instance &instance : std::exchange(instances, {}))
      for (int64_t step : llvm::seq(size))
        instances.emplace_back(instance).indices[loop.id] = start + step;
  return instances;
}

Shape LoopEmitter::findCorner(Nest nest, const Dim &number,
                              const Instance &outer) {
  SmallVector<int64_t> tile = getTile(nest);
  Shape counts;
  for (auto [extent, size] : llvm::zip_equal(nest.getExtents(), tile))
    counts.push_back(ceilDiv(resolve(extent, outer), size));
  Shape corner = delinearize(number, counts, thread.formulas.getRanges());
  for (auto [start, count, size] : llvm::zip_equal(corner, counts, tile))
    start = thread.bind(start, count) * size;
  return corner;
}

/// A tile that the end of a loop cuts short is run one iteration at a time.
Values LoopEmitter::emitTile(Nest nest, const Dim &number,
                             const Instance &outer, ValueRange carried,
                             Body body) {
  SmallVector<Loop> loops = getLoops(nest);
  SmallVector<int64_t> tile = getTile(nest);
  Shape corner = findCorner(nest, number, outer);
  Dim isWhole = 1;
  for (auto [loop, start, size] : llvm::zip_equal(loops, corner, tile)) {
    Dim extent = resolve(loop.extent, outer);
    if (getKnownDivisor(extent) % size != 0)
      isWhole = min(isWhole, extent - start - size + 1);
  }
  Values values = thread.formulas.when(isWhole, carried, [&] {
    Instances instances = expand(outer, loops, corner, tile);
    return body(instances, carried);
  });
  return thread.formulas.when(1 - isWhole, values, [&] {
    SmallVector<Loop> rest = loops;
    for (auto [loop, start, size] : llvm::zip_equal(rest, corner, tile))
      loop.extent = size == 1 ? start + 1
                              : min(resolve(loop.extent, outer), start + size);
    return emitInOrder(rest, corner, {outer}, values, body);
  });
}

/// Runs each loop from its start, by default 0, up to its extent.
Values LoopEmitter::emitInOrder(ArrayRef<Loop> loops, ArrayRef<Dim> starts,
                                const Instances &outer, ValueRange carried,
                                Body body) {
  Instances instances = outer;
  if (loops.empty())
    return body(instances, carried);
  auto step = [&](const Dim &index, ValueRange values) {
    for (Instance &instance : instances)
      instance.indices[loops.front().id] = index;
    return emitInOrder(loops.drop_front(), starts.drop_front(!starts.empty()),
                       instances, values, body);
  };
  // If a large window were unrolled, ptxas would start all its loads at once,
  // and run out of registers.
  constexpr int64_t smallWindow = 16;
  if (starts.empty() && loops.size() > 1 &&
      getTripCount(loops).asConstant() > smallWindow)
    return thread.repeat(loops.front().extent, carried, step);
  return thread.formulas.forEach(starts.empty() ? 0 : starts.front(),
                                 loops.front().extent, carried, step);
}

static bool readsWhatIsWritten(Nest nest) {
  return nest
      ->walk([](LoadOp load) {
        return mlir::WalkResult(failure(isWritten(load.getBuffer())));
      })
      .wasInterrupted();
}

Values LoopEmitter::emitLoops(Nest nest, const Instances &outer,
                              ValueRange carried, Body body) {
  SmallVector<Loop> loops = getLoops(nest);
  for (Loop &loop : loops)
    loop.extent = resolve(loop.extent, outer.front());
  if (getTeamSize(nest) == 1)
    return emitInOrder(loops, {}, outer, carried, body);

  Instance member = outer.front();
  member.isActive = 1;
  SmallVector<int64_t> tile = getTile(nest);
  Dim tiles = countTiles(loops, tile);
  Dim steps = ceilDiv(tiles, teamSize);
  int64_t size = llvm::product_of(tile);
  if (!tiles.isConstant() || tiles == 0 ||
      tiles * size != getTripCount(loops) ||
      steps.getConstantTerm() * size > maxUnrolled || readsWhatIsWritten(nest))
    return thread.formulas.forEach(
        0, floorDiv(tiles + (teamSize - 1 - rank), teamSize), carried,
        [&](const Dim &step, ValueRange values) {
          return emitTile(nest, step * teamSize + rank, member, values, body);
        });

  Instances instances;
  for (int64_t step : llvm::seq(steps.getConstantTerm())) {
    Dim number = step * teamSize + rank;
    member.isActive = min(tiles - number, 1, thread.formulas.getRanges());
    number = min(number, tiles - 1, thread.formulas.getRanges());
    instances.append(
        expand(member, loops, findCorner(nest, number, member), tile));
  }
  return body(instances, carried);
}

void LoopEmitter::emitBranch(IfOp op, const Instances &instances) {
  for (const Instance &instance : instances) {
    Value condition = arith::ExtUIOp::create(
        thread, thread.getI64Type(), instance.values.at(op.getCondition()));
    thread.formulas.when(thread.formulas.bindIndex(condition, 2), [&] {
      Instances alone = {instance};
      emitBlock(*op.getBody(), alone);
    });
  }
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

void LoopEmitter::emitReduction(Nest nest, Instances &instances) {
  Type type = nest->getResult(0).getType();
  auto reduce = dyn_cast<ReduceOp>(*nest);
  arith::AtomicRMWKind kind =
      getArithKind(reduce ? reduce.getCombiner() : Combiner::Sum, type);
  bool isDivided = getTeamSize(nest) > 1;

  auto loadOperands = [&](const Access &access, const Instances &inner) {
    Values operands = load(access, nullptr, inner);
    for (Value &operand : operands)
      operand = extendOperand(thread, operand, access.buffer, type);
    return operands;
  };
  auto accumulate = [&](Instances &inner, ValueRange carried) {
    Values left, right, accumulators = carried;
    if (reduce) {
      emitBlock(*reduce.getBody(), inner);
    } else {
      left = loadOperands(getAccesses(nest).front(), inner);
      right = loadOperands(getAccesses(nest).back(), inner);
    }
    for (auto [i, instance] : llvm::enumerate(inner)) {
      Value &sum = accumulators[i % accumulators.size()];
      Value next =
          reduce
              ? arith::getReductionOp(kind, thread, thread.getLoc(), sum,
                                      instance.values.at(reduce.getYielded()))
              : emitMultiplyAdd(thread, left[i], right[i], sum);
      sum = isDivided ? thread.choose(instance.isActive, next, sum) : next;
    }
    return accumulators;
  };

  Value identity = arith::getIdentityValue(kind, type, thread, thread.getLoc());
  Values accumulators = emitLoops(
      nest, instances, Values(instances.size(), identity), accumulate);
  if (isDivided)
    accumulators.front() =
        thread.reduceInTeam(accumulators.front(), teamSize, kind,
                            !isa<FuncOp>(nest->getParentOp()->getParentOp()));
  for (auto [instance, sum] : llvm::zip_equal(instances, accumulators))
    instance.values[nest->getResult(0)] = sum;
}

/// Instances with the same operands share a result.
void LoopEmitter::emitScalarOp(Operation *op, Instances &instances) {
  Values previous;
  Value result;
  for (Instance &instance : instances) {
    Values operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) {
          return instance.values.at(operand);
        });
    if (!result || operands != previous) {
      result = thread.clone(*op)->getResult(0);
      result.getDefiningOp()->setOperands(operands);
    }
    previous = operands;
    instance.values[op->getResult(0)] = result;
  }
}

void LoopEmitter::emitCheck(CheckOp op, const Instance &instance) {
  Value limit = thread.emit(resolve(op.getLimit(), instance));
  Value message = thread.emit(getMessageSymbol(op));
  auto branch = mlir::scf::IfOp::create(
      thread, instance.values.at(op.getCondition()), /*withElseRegion=*/true);
  mlir::OpBuilder::InsertionGuard guard(thread);
  thread.setInsertionPointToStart(branch.elseBlock());
  thread.fail(message, instance.values.at(op.getValue()), limit);
}
