// Loads and stores for the instances of one thread.

#include "LoopEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
namespace arith = mlir::arith;

/// The largest number that provably divides a shift, up to a vector's bytes.
static int64_t getKnownDivisor(Value shift) {
  llvm::APInt constant;
  int64_t factor = 1;
  if (matchPattern(shift, mlir::m_ConstantInt(&constant)))
    factor = constant.getSExtValue() % vectorBytes;
  else if (auto formula = shift.getDefiningOp<EvalOp>())
    factor = dlc::getKnownDivisor(formula.getFormula());
  else if (auto sum = shift.getDefiningOp<arith::AddIOp>())
    factor =
        std::gcd(getKnownDivisor(sum.getLhs()), getKnownDivisor(sum.getRhs()));
  else if (auto product = shift.getDefiningOp<arith::MulIOp>())
    factor = getKnownDivisor(product.getRhs());
  return std::gcd(factor, vectorBytes);
}

void LoopEmitter::forEachRun(const Access &access, Value shift,
                             const Instances &instances,
                             function_ref<void(size_t, size_t, Value)> visit) {
  Type type = thread.getMemoryType(getScalarType(access.buffer));
  Value base = isa<mlir::BlockArgument>(access.buffer)
                   ? thread.getBuffer(access.buffer)
                   : scratch.at(access.buffer);
  Shape offsets =
      llvm::map_to_vector<4>(instances, [&](const Instance &instance) {
        return resolve(access.offset, instance);
      });
  auto getShift = [&](size_t i) { return instances[i].values.lookup(shift); };

  for (size_t first = 0, count; first < instances.size(); first += count) {
    size_t widest = std::gcd(vectorBytes / getByteWidth(type),
                             dlc::getKnownDivisor(offsets[first]));
    if (shift)
      widest = std::gcd(widest, ::getKnownDivisor(shift));
    for (count = 1; count < widest && first + count < instances.size(); ++count)
      if (offsets[first + count] !=
              offsets[first] + static_cast<int64_t>(count) ||
          getShift(first + count) != getShift(first) ||
          instances[first + count].isActive != instances[first].isActive)
        break;
    count = llvm::bit_floor(count);
    Value address = thread.formulas.emitAddress(base, type, offsets[first]);
    visit(first, count,
          shift ? thread.advance(address, type, getShift(first)) : address);
  }
}

Values LoopEmitter::load(const Access &access, Value shift,
                         const Instances &all) {
  // Neighbours with one element load it once, and so do not break a run.
  Instances instances;
  SmallVector<size_t> sources;
  for (const Instance &instance : all) {
    const Instance *last = instances.empty() ? nullptr : &instances.back();
    if (!last || last->isActive != instance.isActive ||
        last->values.lookup(shift) != instance.values.lookup(shift) ||
        resolve(access.offset, *last) != resolve(access.offset, instance))
      instances.push_back(instance);
    sources.push_back(instances.size() - 1);
  }

  Values values;
  DenseMap<std::pair<Value, size_t>, Values> loaded;
  forEachRun(access, shift, instances,
             [&](size_t first, size_t count, Value address) {
               // A repeat of another thread's work would race with its store.
               Type type = getScalarType(access.buffer);
               if (isWritten(access.buffer))
                 return values.append(thread.formulas.when(
                     instances[first].isActive,
                     Values(count, thread.constant(type, 0)),
                     [&] { return thread.load(address, type, count); }));
               Values &run = loaded[{address, count}];
               if (run.empty())
                 run = thread.load(address, type, count);
               values.append(run);
             });
  return llvm::map_to_vector(sources, [&](size_t i) { return values[i]; });
}

void LoopEmitter::store(StoreOp op, const Instances &instances) {
  forEachRun(getAccesses(op).front(), op.getShift(), instances,
             [&](size_t first, size_t count, Value address) {
               Values values;
               for (const Instance &instance :
                    ArrayRef(instances).slice(first, count))
                 values.push_back(instance.values.at(op.getValue()));
               thread.formulas.when(instances[first].isActive, [&] {
                 if (!op.getAtomic())
                   return thread.store(address, values);
                 for (auto [i, value] : llvm::enumerate(values))
                   thread.combineAtomically(
                       thread.advance(address, value.getType(),
                                      thread.emit(static_cast<int64_t>(i))),
                       value, *op.getAtomic());
               });
             });
}

/// One thread's single element becomes a register. Anything else lies in global
/// memory, for each of the `count` tiles.
void LoopEmitter::allocateScratch(ForOp nest, const Dim &number,
                                  const Dim &count) {
  nest.walk([&](ScratchOp op) {
    Type type = thread.getMemoryType(getScalarType(op.getType()));
    if (op.getSize() == 1 && teamSize == 1)
      scratch[op] = mlir::LLVM::AllocaOp::create(
          thread, thread.getType<mlir::LLVM::LLVMPointerType>(), type,
          thread.emit(1));
    else
      scratch[op] = thread.allocateScratch(
          atFirstIteration(op.getSize()) * getByteWidth(type), number, count);
  });
}
