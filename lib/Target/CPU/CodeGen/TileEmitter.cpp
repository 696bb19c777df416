// Lowers each operation of a kernel for all instances of a tile.

#include "TileEmitter.h"
#include "DotInstructions.h"
#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "dlc/Target/Common/DotStep.h"
#include "dlc/Target/Common/Repeat.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
namespace arith = mlir::arith;
namespace vector = mlir::vector;
using mlir::VectorType;

void TileEmitter::emitOp(Operation *op, Tile &tile) {
  auto define = [&](ValueRange values) {
    for (auto [instance, value] : llvm::zip_equal(tile.instances, values))
      instance.values[op->getResult(0)] = value;
  };
  if (auto nest = dyn_cast<ForOp>(op))
    return emitFor(nest, tile);
  if (auto nest = dyn_cast<Nest>(op))
    return emitReduction(nest, tile);
  if (auto branch = dyn_cast<IfOp>(op))
    return emitIf(branch, tile);
  if (auto steps = dyn_cast<RepeatOp>(op))
    return emitRepeat(steps, tile.instances, formulas, [&] {
      for (Operation &inner : steps.getBody()->without_terminator())
        emitOp(&inner, tile);
    });
  if (auto store = dyn_cast<StoreOp>(op))
    return storeAll(store, tile);
  if (auto load = dyn_cast<LoadOp>(op))
    return define(loadAll(getAccesses(op).front(), load.getShift(), tile));

  for (Instance &instance : tile.instances)
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](ScratchOp op) {
          instance.values[op] =
              op.getSize() == 1
                  ? allocateRegister(getScalarType(op))
                  : allocateScratch(op.getSize() *
                                    getByteWidth(getElementType(op)));
        })
        .Case([&](SortOp op) {
          emitRuntimeCall(builder, "dlc_rt_sort", nullptr,
                          {instance.values.at(op.getKeys()),
                           instance.values.at(op.getOrder()),
                           formulas.emit(resolve(op.getSize(), instance)),
                           formulas.emit(resolve(op.getCount(), instance))});
        })
        .Case([&](EvalOp op) {
          instance.values[op] =
              formulas.emit(resolve(op.getFormula(), instance));
        })
        .Case([&](CheckOp op) { emitCheck(op, instance); })
        .Default([&](Operation *op) { emitScalarOp(op, instance); });
}

Dim TileEmitter::resolve(const Dim &formula, const Instance &instance) {
  return substituteIndices(formula, instance.indices, formulas.getRanges());
}

Type TileEmitter::getTileType(Type scalar, Lanes lanes) {
  return lanes.width == 1 ? scalar : VectorType::get(lanes.width, scalar);
}

Value TileEmitter::allocateScratch(const Dim &bytes) {
  Value start = formulas.emitAddress(scratch, builder.getI8Type(), scratchUsed);
  scratchUsed += program::alignBytes(bytes);
  scratchPeak = max(scratchPeak, scratchUsed);
  return start;
}

void TileEmitter::emitScalarOp(Operation *op, Instance &instance) {
  Values operands;
  VectorType vectorType;
  for (Value operand : op->getOperands()) {
    operands.push_back(instance.values.at(operand));
    if (auto type = dyn_cast<VectorType>(operands.back().getType()))
      vectorType = type;
  }
  Operation *copy = builder.clone(*op);
  mlir::OpResult result = copy->getResult(0);
  if (vectorType) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(copy);
    for (Value &operand : operands)
      operand = broadcastLike(builder, operand, vectorType);
    result.setType(vectorType.clone(result.getType()));
  }
  copy->setOperands(operands);
  instance.values[op->getResult(0)] = result;
}

void TileEmitter::emitIf(IfOp op, const Tile &tile) {
  for (const Instance &instance : tile.instances) {
    Value holds = arith::ExtUIOp::create(builder, builder.getI64Type(),
                                         instance.values.at(op.getCondition()));
    formulas.when(formulas.bindIndex(holds), [&] {
      Tile single{{instance}};
      for (Operation &inner : *op.getBody())
        emitOp(&inner, single);
    });
  }
}

void TileEmitter::emitCheck(CheckOp op, const Instance &instance) {
  Value holds = instance.values.at(op.getCondition());
  Value value = instance.values.at(op.getValue());
  if (instance.mask)
    holds = broadcastLike(builder, holds, instance.mask.getType());
  holds = broadcastLike(builder, holds, value.getType());
  value = broadcastLike(builder, value, holds.getType());
  auto constantLike = [&](Value like, int64_t number) {
    Type type = mlir::getElementTypeOrSelf(like);
    return broadcastLike(builder,
                         arith::ConstantIntOp::create(builder, type, number),
                         like.getType());
  };

  Value fails = arith::XOrIOp::create(builder, holds, constantLike(holds, -1));
  if (instance.mask)
    fails = arith::AndIOp::create(builder, fails, instance.mask);
  bool isVector = isa<VectorType>(fails.getType());
  Value limit = formulas.emit(resolve(op.getLimit(), instance));
  Value message = formulas.emit(getMessageSymbol(op));
  auto branch = mlir::scf::IfOp::create(
      builder, isVector ? vector::ReductionOp::create(
                              builder, vector::CombiningKind::OR, fails)
                        : fails);

  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  if (isVector)
    value = vector::ReductionOp::create(
        builder, vector::CombiningKind::MAXSI,
        arith::SelectOp::create(builder, fails, value,
                                constantLike(value, INT64_MIN)));
  mlir::StringAttr callee = builder.getStringAttr("dlc_rt_fail_check");
  emitRuntimeCall(builder, callee, nullptr, {call, message, value, limit});
  // Otherwise the loop would spill its registers for the call.
  mlir::SymbolTable::lookupNearestSymbolFrom<mlir::LLVM::LLVMFuncOp>(branch,
                                                                     callee)
      .setPassthroughAttr(builder.getStrArrayAttr({"cold"}));
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

Value TileEmitter::add(Value lhs, Value rhs) {
  return arith::getReductionOp(
      getArithKind(Combiner::Sum, mlir::getElementTypeOrSelf(lhs)), builder,
      builder.getLoc(), lhs, rhs);
}

Value TileEmitter::addTerm(Value sum, mlir::Block &term, ValueRange operands) {
  Instance instance;
  for (auto [argument, operand] :
       llvm::zip_equal(term.getArguments(), operands))
    instance.values[argument] = operand;
  for (Operation &op : term.without_terminator())
    emitScalarOp(&op, instance);
  auto get = [&](Value value) {
    return broadcastLike(builder, instance.values.at(value), sum.getType());
  };
  Value result = term.getTerminator()->getOperand(0);
  if (auto product = result.getDefiningOp<arith::MulFOp>()) {
    Value lhs = get(product.getLhs());
    return emitMultiplyAdd(builder, lhs, get(product.getRhs()), sum);
  }
  return add(sum, get(result));
}

Values TileEmitter::accumulateProducts(DotOp dot, const Tile &tile,
                                       ValueRange accumulators,
                                       function_ref<size_t(size_t)> getSum) {
  Values results = accumulators;

  // Each operand is loaded just before its first product, to spare registers.
  DenseMap<std::pair<Value, Value>, std::map<Dim, Value, DimLess>> loaded;
  // Unrolled groups go step by step through all accumulators, for the same
  // reason.
  size_t count = dot.getGrouped() ? accumulators.size() : 1;
  for (size_t turn : llvm::seq(tile.instances.size())) {
    size_t number =
        turn % count * (tile.instances.size() / count) + turn / count;
    const Instance &instance = tile.instances[number];
    Value &sum = results[getSum(number)];
    Values operands;
    for (const Access &access : getAccesses(dot)) {
      Place place = locate(access, nullptr, tile, instance);
      Dim key = resolve(access.offset, instance);
      Value &operand = loaded[{place.buffer, place.mask}][key];
      if (!operand && dot.getGrouped())
        operand =
            loadGroups(place, dot.getGroupBits(access.buffer), tile.lanes);
      if (!operand)
        operand = broadcastLike(builder,
                                extendOperand(builder, load(place, tile.lanes),
                                              access.buffer, dot.getType()),
                                sum.getType());
      operands.push_back(operand);
    }
    if (dot.getBitFields())
      operands[1] = extractFields(
          builder, operands[1], dot.getFieldBits(),
          instance.indices.at(dot.getIndices().end()[-2]).getConstantTerm());

    Value next = dot.getGrouped() ? emitGroupedStep(builder, dot, operands[0],
                                                    operands[1], sum)
                 : dot.getTerm().empty()
                     ? emitMultiplyAdd(builder, operands[0], operands[1], sum)
                     : addTerm(sum, dot.getTerm().front(), operands);
    if (instance.mask && getLanes(dot).width != 1)
      next = arith::SelectOp::create(builder, instance.mask, next, sum);
    sum = next;
  }
  return results;
}

/// A reduction along its own vectors keeps one partial result for each vector
/// of its tile, and combines them and their lanes at the end.
void TileEmitter::emitReduction(Nest nest, Tile &tile) {
  Value result = nest->getResult(0);
  auto reduce = dyn_cast<ReduceOp>(*nest);
  arith::AtomicRMWKind kind = getArithKind(
      reduce ? reduce.getCombiner() : Combiner::Sum, result.getType());
  auto combine = [&](Value lhs, Value rhs) {
    return arith::getReductionOp(kind, builder, builder.getLoc(), lhs, rhs);
  };

  Lanes own = getLanes(nest);
  bool isAlongVectors = own.width != 1;
  LoopsAttr schedule = getLoopsSchedule(nest);
  size_t partials =
      isAlongVectors ? schedule.getTile()[schedule.getVector()] / own.width : 1;
  Type type = getTileType(result.getType(), isAlongVectors ? own : tile.lanes);
  Value identity =
      broadcastLike(builder,
                    arith::getIdentityValue(kind, result.getType(), builder,
                                            builder.getLoc()),
                    type);

  Values accumulators = emitLoops(
      nest, 0, tile, std::nullopt,
      Values(tile.instances.size() * partials, identity),
      [&](Tile &inner, ValueRange carried) {
        size_t copies = inner.instances.size() / tile.instances.size();
        auto getSum = [&](size_t number) {
          return number / copies * partials + number % copies % partials;
        };
        if (auto dot = dyn_cast<DotOp>(*nest)) {
          if (dot.getStreamed())
            prefetchStream(dot, inner);
          return accumulateProducts(dot, inner, carried, getSum);
        }

        for (Operation &op : reduce.getBody()->without_terminator())
          emitOp(&op, inner);
        Values next = carried;
        for (auto [number, instance] : llvm::enumerate(inner.instances)) {
          Value term = broadcastLike(
              builder, instance.values.at(reduce.getYielded()), type);
          if (auto product = term.getDefiningOp<arith::MulFOp>();
              product && kind == arith::AtomicRMWKind::addf &&
              !isAlongVectors) {
            next[getSum(number)] =
                emitMultiplyAdd(builder, product.getLhs(), product.getRhs(),
                                next[getSum(number)]);
            continue;
          }
          if (instance.mask && isAlongVectors)
            term =
                arith::SelectOp::create(builder, instance.mask, term, identity);
          next[getSum(number)] = combine(next[getSum(number)], term);
        }
        return next;
      });

  for (auto [number, instance] : llvm::enumerate(tile.instances)) {
    Values parts(ArrayRef(accumulators).slice(number * partials, partials));
    while (parts.size() > 1) {
      Value last = parts.pop_back_val();
      parts.insert(parts.begin(), combine(parts.pop_back_val(), last));
    }
    Value total = parts.front();
    for (int64_t half = own.width / 2; half > 0; half /= 2) {
      auto take = [&](int64_t first) -> Value {
        return vector::ShuffleOp::create(
            builder, total, total,
            llvm::to_vector(llvm::seq(first, first + half)));
      };
      Value low = take(0);
      total = combine(low, take(half));
    }
    instance.values[result] =
        isAlongVectors ? vector::ExtractOp::create(builder, total, 0) : total;
  }
}
