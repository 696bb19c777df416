// Builders and verifiers of the kernel dialect.

#include "dlc/Dialect/Kernel/IR/Nests.h"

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

void DotOp::build(OpBuilder &builder, OperationState &state, const Access &lhs,
                  const Access &rhs, ArrayRef<Loop> loops,
                  mlir::TypeAttr precision) {
  build(builder, state,
        precision ? builder.getF32Type() : getElementType(lhs.buffer),
        lhs.buffer, lhs.offset, rhs.buffer, rhs.offset, precision, {}, {},
        /*schedule=*/nullptr);
  addLoops<DotOp>(builder, state, loops);
}

void AttendOp::build(OpBuilder &builder, OperationState &state,
                     const Access &values, const Loop &key, Type precision,
                     bool guarded) {
  addLoops<AttendOp>(builder, state, key);
  auto &properties = state.getOrAddProperties<Properties>();
  properties.offset = builder.getAttr<DimAttr>(values.offset);
  properties.precision = mlir::TypeAttr::get(precision);
  properties.guarded = guarded ? builder.getUnitAttr() : nullptr;
  state.addOperands(values.buffer);
  state.addTypes(builder.getF32Type());
  state.addRegion()->emplaceBlock();
}

void LoadOp::build(OpBuilder &builder, OperationState &state,
                   const Access &access, Value shift) {
  build(builder, state, getElementType(access.buffer), access.buffer,
        access.offset, shift);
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

Value kernel::widenHalf(mlir::ImplicitLocOpBuilder &builder, Value bits,
                        Type half, Type wide) {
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
  if (!llvm::hasSingleElement(*getBody()) || !isa<ForOp>(getBody()->front()))
    return emitOpError("must hold exactly one kernel.for");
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

static LogicalResult verifyFactor(Operation *op, Value buffer, Type precision) {
  Type type = getElementType(buffer);
  if (type == op->getResult(0).getType() ||
      (type.isInteger(16) && precision && !precision.isTF32()))
    return success();
  return op->emitOpError("cannot take factors of ") << type;
}

LogicalResult DotOp::verify() {
  if (mlir::Region &term = getTerm(); !term.empty()) {
    SmallVector<Type> pair(2, getType());
    auto yield =
        term.front().empty() ? nullptr : dyn_cast<YieldOp>(term.front().back());
    if (getPrecision() || !llvm::equal(term.getArgumentTypes(), pair) ||
        !yield || yield.getValue().getType() != getType())
      return emitOpError(
          "needs a term that takes two of its type, and yields one");
  }
  Type precision = getPrecision().value_or(nullptr);
  return success(succeeded(verifyFactor(*this, getLhs(), precision)) &&
                 succeeded(verifyFactor(*this, getRhs(), precision)));
}

DotOp AttendOp::getDot() { return *getOps<DotOp>().begin(); }

LogicalResult AttendOp::verifyRegions() {
  if (getIndices().size() != 1 || !llvm::hasSingleElement(getOps<Nest>()) ||
      getOps<DotOp>().empty() || !isa<YieldOp>(getBody()->back()) ||
      !getScore().getType().isF32())
    return emitOpError("needs one loop that yields f32 from one kernel.dot");
  return verifyFactor(*this, getValues(), getPrecision());
}

static LogicalResult verifyContraction(Nest nest, ScheduleAttr schedule) {
  auto loops = dyn_cast<ForOp>(*nest);
  int64_t rank = std::ssize(nest.getIndices());
  if (!loops || rank < 2 || !llvm::hasSingleElement(loops.getOps<Nest>()) ||
      !isa<DotOp, AttendOp>(*loops.getOps<Nest>().begin()))
    return nest.emitOpError("is not rows and columns around one kernel.dot");
  ArrayRef<int64_t> tile = schedule.getTile();
  if (schedule.getVector() != rank - 1 ||
      llvm::count(tile.drop_back(2), 1) != rank - 2)
    return nest.emitOpError("may tile only rows, and vectorise only columns");
  if (schedule.getRowBlock() % tile[rank - 2] != 0)
    return nest.emitOpError("has a block that is not whole tiles");
  return success();
}

LogicalResult kernel::verifyNest(Operation *op) {
  auto nest = cast<Nest>(op);
  int64_t rank = std::ssize(nest.getIndices());
  SmallVector<Loop> scope = getLoopsInScope(op);
  if (rank != std::ssize(nest.getExtents()) ||
      getRanges(scope).size() != scope.size())
    return op->emitOpError("needs one extent for each index, and new indices");

  ScheduleAttr schedule = nest.getScheduleAttr();
  if (!schedule)
    return success();
  ArrayRef<int64_t> tile = schedule.getTile();
  if (std::ssize(tile) != rank || schedule.getTasks() > rank ||
      llvm::any_of(tile, [](int64_t size) { return size < 1; }))
    return op->emitOpError("needs a positive tile for each of its loops");
  if (isOrdered(nest) && (llvm::product_of(tile) != 1 || schedule.getTasks()))
    return op->emitOpError("is ordered, but has tiles or tasks");
  if (int64_t width = schedule.getWidth(); width != 1) {
    if (!llvm::isPowerOf2_64(width) ||
        !llvm::is_contained(llvm::seq(rank), schedule.getVector()) ||
        tile[schedule.getVector()] % width != 0)
      return op->emitOpError("has a tile that is not whole vectors");
    auto vectorisesInside = [&](Operation *inner) {
      auto innerNest = dyn_cast<Nest>(inner);
      bool isVector = innerNest && innerNest.getScheduleAttr() &&
                      innerNest.getScheduleAttr().getWidth() != 1;
      return inner != op && (isVector || isa<IfOp, ScratchOp>(inner))
                 ? mlir::WalkResult::interrupt()
                 : mlir::WalkResult::advance();
    };
    if (op->walk(vectorisesInside).wasInterrupted())
      return op->emitOpError("has vectors around vectors, scratch or a branch");
  }
  return schedule.isContraction() ? verifyContraction(nest, schedule)
                                  : success();
}
