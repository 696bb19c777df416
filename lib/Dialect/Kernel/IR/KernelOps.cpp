// Builders and verifiers of the kernel dialect.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::kernel;
using mlir::OpBuilder;
using mlir::OperationState;

template <typename Op>
static void addLoops(OpBuilder &builder, OperationState &state,
                     ArrayRef<Loop> loops) {
  SmallVector<int32_t> ids;
  Shape extents;
  for (const Loop &loop : loops) {
    ids.push_back(static_cast<int32_t>(loop.id));
    extents.push_back(loop.extent);
  }
  auto &properties = state.getOrAddProperties<typename Op::Properties>();
  properties.indices = builder.getDenseI32ArrayAttr(ids);
  properties.extents = DimsAttr::get(builder.getContext(), extents);
}

void ForOp::build(OpBuilder &builder, OperationState &state,
                  ArrayRef<Loop> loops) {
  addLoops<ForOp>(builder, state, loops);
  state.addRegion()->emplaceBlock();
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, Type type,
                     Combiner combiner, ArrayRef<Loop> loops) {
  addLoops<ReduceOp>(builder, state, loops);
  state.getOrAddProperties<Properties>().combiner =
      builder.getAttr<CombinerAttr>(combiner);
  state.addTypes(type);
  state.addRegion()->emplaceBlock();
}

void DotOp::build(OpBuilder &builder, OperationState &state, Type accumulator,
                  const Access &lhs, const Access &rhs, ArrayRef<Loop> loops,
                  mlir::TypeAttr precision) {
  build(builder, state, accumulator, lhs.buffer, lhs.offset, rhs.buffer,
        rhs.offset, precision, /*pack=*/nullptr, /*grouped=*/false,
        /*bitFields=*/false, /*streamed=*/false, /*pairSums=*/{}, nullptr,
        nullptr, /*centre=*/nullptr, {}, {},
        /*schedule=*/nullptr);
  addLoops<DotOp>(builder, state, loops);
}

void AttendOp::build(OpBuilder &builder, OperationState &state,
                     Type accumulator, const Access &values, const Loop &key) {
  addLoops<AttendOp>(builder, state, key);
  state.getOrAddProperties<Properties>().offset =
      builder.getAttr<DimAttr>(values.offset);
  state.addOperands(values.buffer);
  state.addTypes(accumulator);
  state.addRegion()->emplaceBlock();
}

void LoadOp::build(OpBuilder &builder, OperationState &state,
                   const Access &access, Value shift) {
  build(builder, state, getScalarType(access.buffer), access.buffer,
        access.offset, shift);
}

Type kernel::getScalarType(Type type) {
  if (auto buffer = dyn_cast<BufferType>(type))
    type = buffer.getElementType();
  if (!type.isUnsignedInteger() && !isStorageOnly(type))
    return type;
  return mlir::IntegerType::get(type.getContext(), 8 * getByteWidth(type));
}

mlir::arith::AtomicRMWKind kernel::getArithKind(Combiner combiner, Type type) {
  using enum mlir::arith::AtomicRMWKind;
  switch (combiner) {
  case Combiner::Sum:
    return type.isFloat() ? addf : addi;
  case Combiner::Prod:
    return type.isFloat() ? mulf : muli;
  case Combiner::Max:
    return type.isFloat() ? maximumf : maxs;
  case Combiner::Min:
    return type.isFloat() ? minimumf : mins;
  case Combiner::UMax:
    return maxu;
  case Combiner::UMin:
    return minu;
  }
}

std::optional<Combiner> kernel::matchCombiner(Operation *op) {
  namespace arith = mlir::arith;
  return llvm::TypeSwitch<Operation *, std::optional<Combiner>>(op)
      .Case<arith::AddFOp, arith::AddIOp>([](auto) { return Combiner::Sum; })
      .Case<arith::MulFOp, arith::MulIOp>([](auto) { return Combiner::Prod; })
      .Case<arith::MaximumFOp, arith::MaxSIOp>(
          [](auto) { return Combiner::Max; })
      .Case<arith::MinimumFOp, arith::MinSIOp>(
          [](auto) { return Combiner::Min; })
      .Case([](arith::MaxUIOp) { return Combiner::UMax; })
      .Case([](arith::MinUIOp) { return Combiner::UMin; })
      .Default(std::nullopt);
}

Value kernel::widenHalf(mlir::ImplicitLocOpBuilder &builder, Value bits,
                        Type half, Type wide) {
  if (auto vector = dyn_cast<mlir::VectorType>(bits.getType())) {
    half = vector.clone(half);
    wide = vector.clone(wide);
  }
  return mlir::arith::ExtFOp::create(
      builder, wide, builder.createOrFold<mlir::arith::BitcastOp>(half, bits));
}

Value kernel::roundToHalf(mlir::ImplicitLocOpBuilder &builder, Value value,
                          Type half) {
  auto widening = value.getDefiningOp<mlir::arith::ExtFOp>();
  Value rounded = widening && widening.getIn().getType() == half
                      ? widening.getIn()
                      : mlir::arith::TruncFOp::create(builder, half, value);
  if (auto fromBits = rounded.getDefiningOp<mlir::arith::BitcastOp>())
    return fromBits.getIn();
  return mlir::arith::BitcastOp::create(builder, builder.getI16Type(), rounded);
}

ForOp FuncOp::getNest() { return cast<ForOp>(getBody()->front()); }

/// Checks that the formulas of `op` itself use only indices that are bound.
static LogicalResult verifyIndicesAreBound(Operation *op) {
  IndexRanges scope = getRanges(getLoopsInScope(op));
  std::optional<unsigned> unbound;
  op->getAttrDictionary().walk([&](DimAttr formula) {
    formula.getValue().forEachVariable([&](const Atom &atom) {
      if (atom.kind == Atom::Kind::Index && !scope.contains(atom.id))
        unbound = atom.id;
    });
  });
  if (unbound)
    return op->emitOpError("uses d") << *unbound << " outside its loop";
  return success();
}

LogicalResult FuncOp::verifyRegions() {
  if (getBody()->empty() || !llvm::all_of(*getBody(), llvm::IsaPred<ForOp>))
    return emitOpError("must hold kernel.for, and nothing else");
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<BufferType>))
    return emitOpError("takes only buffers");
  return failure(walk([](Operation *op) {
                   return mlir::WalkResult(verifyIndicesAreBound(op));
                 }).wasInterrupted());
}

LogicalResult ReduceOp::verifyRegions() {
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getValue().getType() != getType())
    return emitOpError("must yield ") << getType();
  return success();
}

LogicalResult RepeatOp::verifyRegions() {
  if (getBody()->getArgumentTypes() != getOperation()->getOperandTypes() ||
      !isa<ContinueOp>(getBody()->back()))
    return emitOpError("must take a position, and end in kernel.continue");
  return success();
}

LogicalResult ForOp::verifyRegions() {
  if (getShared() && (getBody()->empty() || !isa<ForOp>(getBody()->back()) ||
                      !cast<ForOp>(getBody()->back()).getContraction()))
    return emitOpError("is shared, but does not end in a contraction");
  if (!getContraction())
    return success();
  auto inner = getOps<Nest>();
  if (getIndices().size() < 2 || !llvm::hasSingleElement(inner) ||
      !isa<DotOp, AttendOp>(*inner.begin()))
    return emitOpError("is not M and N loops around one kernel.dot");
  SmallVector<Access, 2> operands = getAccesses(*inner.begin());
  if (operands.back().offset.usesIndex(getIndices().end()[-2]) ||
      (operands.size() == 2 &&
       operands.front().offset.usesIndex(getIndices().back())))
    return emitOpError("has an lhs that varies with N, or an rhs with M");
  return success();
}

/// An operand must extend to the accumulator's type without loss.
static LogicalResult verifyOperand(Operation *op, Value buffer) {
  Type type = getElementType(buffer), accumulator = op->getResult(0).getType();
  if (getScalarType(type) == accumulator ||
      (isHalf(type) && accumulator.isF32()) ||
      (type.isInteger() && !isStorageOnly(type) && accumulator.isInteger() &&
       getByteWidth(type) < getByteWidth(accumulator)))
    return success();
  return op->emitOpError("cannot accumulate ") << type << " in " << accumulator;
}

LogicalResult DotOp::verify() {
  if (getPack() && (*getPack() < 1 || !isInContraction(*this) ||
                    !isa<mlir::BlockArgument>(getRhs())))
    return emitOpError("can pack only a contraction's rhs that is no scratch");
  if (getGrouped() &&
      (getIndices().empty() || !(isInContraction(*this) || getBitFields()) ||
       !getExtents().back().isConstant() ||
       getGroupBits(getRhs()) > getGroupBits() ||
       (getGroupBits() != 32 && (getGroupBits() != 64 || getBitFields())) ||
       getLhsOffset().getStride(getIndices().back()) != 1))
    return emitOpError("has a group that is not 32 or 64 contiguous bits");
  if (getBitFields() &&
      (!getGrouped() || getIndices().size() < 2 ||
       !llvm::is_contained<Dim>({1, 2, 4}, getExtents().end()[-2]) ||
       !getElementType(getRhs()).isUnsignedInteger(8)))
    return emitOpError("needs groups of bytes with 1, 2 or 4 fields each");
  if (isPaired() && (getPairSums().size() != 2 || !getLhsSumOffset() ||
                     !getRhsSumOffset() || getIndices().size() != 2 ||
                     getExtents().back() != 3 || !getType().isF32()))
    return emitOpError(
        "needs two sums, and steps of three floats, to be paired");
  if (mlir::Region &term = getTerm(); !term.empty()) {
    SmallVector<Type> pair(2, getType());
    auto yield =
        term.front().empty() ? nullptr : dyn_cast<YieldOp>(term.front().back());
    if (getPrecision() || !llvm::equal(term.getArgumentTypes(), pair) ||
        !yield || yield.getValue().getType() != getType())
      return emitOpError(
          "needs a term that takes two of its type, and yields one");
  }
  return success(succeeded(verifyOperand(*this, getLhs())) &&
                 succeeded(verifyOperand(*this, getRhs())));
}

DotOp AttendOp::getDot() { return *getOps<DotOp>().begin(); }

LogicalResult AttendOp::verifyRegions() {
  if (getIndices().size() != 1 || !llvm::hasSingleElement(getOps<Nest>()) ||
      getOps<DotOp>().empty() || !isa<YieldOp>(getBody()->back()) ||
      getScore().getType() != getType())
    return emitOpError(
        "needs one loop that yields its type from one kernel.dot");
  return verifyOperand(*this, getValues());
}

LogicalResult kernel::verifyNest(Operation *op) {
  auto nest = cast<Nest>(op);
  int64_t rank = std::ssize(nest.getIndices());
  SmallVector<Loop> scope = getLoopsInScope(op);
  if (rank != std::ssize(nest.getExtents()) ||
      getRanges(scope).size() != scope.size())
    return op->emitOpError("needs one extent for each index, and new indices");

  ScheduleAttr schedule = nest.getScheduleAttr();
  return schedule ? schedule.verifyOn(op) : success();
}
