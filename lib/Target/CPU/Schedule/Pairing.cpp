// Rewrites a contraction so that its products can be paired.

#include "Pairing.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Kernel/IR/ScalarBuilder.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
using program::Launch;
namespace arith = mlir::arith;
using arith::CmpFPredicate;

namespace {
/// The rhs, with one loop for all of K.
struct Matrix {
  explicit Matrix(const Contraction &contraction)
      : k{getFreshIndex(contraction.nest), getTripCount(contraction.k)},
        n(contraction.n),
        kIndex(linearize(getIndices(contraction.k), getExtents(contraction.k))),
        offset(substituteIndices(contraction.rhs.offset,
                                 expressInOneLoop(contraction.k, k),
                                 getRanges(k))) {}

  Loop k, n;
  /// The index of `k` in the contraction's terms.
  Dim kIndex;
  Dim offset;
};
} // namespace

//===----------------------------------------------------------------------===//
// The weights
//===----------------------------------------------------------------------===//

/// A table that is also gathered from would have to be kept twice.
static bool isGatheredFrom(Value buffer, mlir::SymbolTable &symbols) {
  return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
    auto op = dyn_cast<program::LaunchOp>(user);
    return op && llvm::any_of(Launch{op, symbols.lookup<FuncOp>(op.getKernel())}
                                  .getArgument(buffer)
                                  .getUsers(),
                              llvm::IsaPred<LoadOp>);
  });
}

/// The `f32` constant that a buffer is, or that it holds exactly in 16 bits.
static program::ConstantOp findFloats(Value buffer) {
  auto fold = buffer ? buffer.getDefiningOp<program::FoldOp>() : nullptr;
  if (fold && fold->getNumOperands() == 1 && isHalf(getElementType(buffer))) {
    mlir::Block *copy = fold.getKernel().getNest().getBody();
    if (llvm::all_of(*copy, llvm::IsaPred<LoadOp, arith::TruncFOp,
                                          arith::BitcastOp, StoreOp>) &&
        getAccesses(&copy->front()).front().offset ==
            getAccesses(&copy->back()).front().offset)
      buffer = fold->getOperand(0);
  }
  return buffer && getElementType(buffer).isF32()
             ? buffer.getDefiningOp<program::ConstantOp>()
             : nullptr;
}

Pairing::Weights *Pairing::findWeights(const Contraction &contraction,
                                       Launch launch,
                                       mlir::SymbolTable &symbols) {
  DotOp dot = contraction.getDot();
  Value buffer = launch.getBuffer(contraction.rhs.buffer);
  program::ConstantOp constant = findFloats(buffer);
  Matrix rhs(contraction);
  Dim rowStride = rhs.offset.getStride(rhs.k.id).value_or(0),
      columnStride = rhs.offset.getStride(rhs.n.id).value_or(0);
  auto layout = asConstants(
      {rhs.offset - rowStride * rhs.k.index() - columnStride * rhs.n.index(),
       rhs.k.extent, rhs.n.extent, rowStride, columnStride});
  if (!constant || !layout || !dot.getTerm().empty() || dot.getPrecision() ||
      contraction.rhs.buffer != dot.getRhs() ||
      !getElementType(dot.getLhs()).isF32() || !dot.getType().isF32() ||
      contraction.lhs.offset.getStride(contraction.k.back().id) != 1 ||
      isGatheredFrom(buffer, symbols))
    return nullptr;

  auto [entry, isNew] = known.try_emplace({constant, *layout});
  if (isNew) {
    int64_t rows = (*layout)[1], columns = (*layout)[2];
    ArrayRef elements(
        reinterpret_cast<const float *>(constant.getBytes().data()) +
            layout->front(),
        rows * columns);
    std::vector<float> dense;
    if (rowStride != columns || columnStride != 1) {
      for (int64_t k : llvm::seq(rows))
        for (int64_t n : llvm::seq(columns))
          dense.push_back(elements.data()[k * (*layout)[3] + n * (*layout)[4]]);
      elements = dense;
    }
    // An fp16 that is scaled down may lose digits.
    std::optional<Balance> balance = Balance::find(elements, columns);
    if (balance && !(getElementType(buffer).isF16() &&
                     *llvm::max_element(balance->columnScales) > 1))
      entry->second = {std::move(*balance)};
  }
  return entry->second ? &*entry->second : nullptr;
}

static Value makeConstant(mlir::ImplicitLocOpBuilder &builder,
                          ArrayRef<float> values, bool inverts = false) {
  mlir::AsmResourceBlob blob =
      graph::allocateBlob(values.size() * sizeof(float));
  llvm::transform(values,
                  reinterpret_cast<float *>(blob.getMutableData().data()),
                  [&](float x) { return inverts && x != 0 ? 1 / x : x; });
  Type type = builder.getF32Type();
  return program::ConstantOp::create(
      builder, BufferType::get(type),
      graph::getConstantAttr(type, std::move(blob)), /*offset=*/nullptr);
}

/// The panels are [panel][step][third][column in panel].
static Dim locateInPanels(const Matrix &rhs, int64_t nr, const Dim &step,
                          const Dim &third) {
  return linearize(
      {floorDiv(rhs.n.index(), nr), step, third, mod(rhs.n.index(), nr)},
      {ceilDiv(rhs.n.extent, nr), ceilDiv(rhs.k.extent, 3), 3, nr});
}

static void makeBuffers(Pairing::Weights &weights, const Matrix &rhs,
                        Value buffer, int64_t nr, mlir::SymbolTable &symbols) {
  Value source = findFloats(buffer);
  const Balance &balance = weights.balance;
  ScalarBuilder b(source.getDefiningOp()->getNextNode(),
                  getElementType(source));
  b.setLoc(source.getLoc());
  weights.nr = nr;
  weights.rowScales = makeConstant(b, balance.rowScales);
  weights.columnScales = makeConstant(b, balance.columnScales);
  weights.pairSums = makeConstant(b, balance.pairSums);
  Value rowInverses = makeConstant(b, balance.rowScales, /*inverts=*/true);
  Value columnInverses =
      makeConstant(b, balance.columnScales, /*inverts=*/true);

  Dim steps = ceilDiv(rhs.k.extent, 3), k = rhs.k.index();
  Value panels = program::AllocOp::create(
      b, buffer.getType(), ceilDiv(rhs.n.extent, nr) * steps * 3 * nr, {});
  Launch pack = Launch::create(b, b.getLoc(), symbols, "pack");
  pack.enterLoops(b, {rhs.k, rhs.n});
  Value weight = b.load({pack.getArgument(source), rhs.offset});
  weight =
      b.mul(weight, b.load({pack.getArgument(columnInverses), rhs.n.index()}));
  weight = b.mul(weight, b.load({pack.getArgument(rowInverses), k}));
  if (Type stored = getElementType(buffer); isHalf(stored))
    weight = roundToHalf(b, weight, stored);
  b.store(weight, {pack.getArgument(panels),
                   locateInPanels(rhs, nr, mod(k, steps), floorDiv(k, steps))});
  weights.panels = pack.foldIfKnown(symbols);
}

//===----------------------------------------------------------------------===//
// The rows
//===----------------------------------------------------------------------===//

/// A power of two near the root of `square`, and its inverse.
static std::pair<Value, Value> emitScales(ScalarBuilder &b, Value square) {
  auto word = [&](int64_t value) {
    return arith::ConstantIntOp::create(b, value, 32);
  };
  constexpr int64_t fractionBits = 23, bias = 127;
  Value bits = arith::BitcastOp::create(b, b.getI32Type(), square);
  Value exponent = arith::ShRUIOp::create(
      b, arith::AddIOp::create(b, bits, word((bias + 1) << fractionBits)),
      word(fractionBits + 1));
  auto toFloat = [&](Value biased) -> Value {
    return arith::BitcastOp::create(
        b, b.getF32Type(),
        arith::ShLIOp::create(b, biased, word(fractionBits)));
  };
  return {toFloat(exponent),
          toFloat(arith::SubIOp::create(b, word(2 * bias), exponent))};
}

namespace {
/// The scratch of one row.
struct Row {
  /// The start of its copy.
  Access copy;
  Access scale, pairSum;
};
} // namespace

/// `load` gives the element for the loops `k`, times the weights' scale for it.
static void emitCopy(ScalarBuilder &b, const Row &row, const Matrix &rhs,
                     ArrayRef<Loop> k, function_ref<Value()> load) {
  Value squares = b.reduce(Combiner::Sum, k, [&] {
    Value element = load();
    return b.mul(element, element);
  });
  Value sizes = b.reduce(Combiner::Sum, k, [&]() -> Value {
    return mlir::math::AbsFOp::create(b, load());
  });
  // In this range no square of importance has underflowed, and no sum can
  // overflow.
  Value bounded = arith::MinNumFOp::create(
      b, arith::MaxNumFOp::create(b, squares, b.constant(0x1p-80)),
      b.constant(0x1p100));
  auto depth = static_cast<double>(rhs.k.extent.getConstantTerm());
  auto [scale, inverse] = emitScales(b, b.mul(bounded, b.constant(1 / depth)));

  auto at = [&](const Dim &position) {
    return Access{row.copy.buffer, row.copy.offset + position};
  };
  b.forEach(k, [&, inverse = inverse] {
    b.store(b.mul(load(), inverse), at(rhs.kIndex));
  });
  Loop step{rhs.k.id, ceilDiv(rhs.k.extent, 3)};
  for (int64_t i :
       llvm::seq((3 * step.extent - rhs.k.extent).getConstantTerm()))
    b.store(b.constant(0), at(rhs.k.extent + i));
  Value pairSum = b.dot(at(step.index()), at(step.index() + step.extent), step);

  // With fewer than about four elements that count, the plain sum is nearly
  // exact.
  Value isZero = b.compare(CmpFPredicate::OEQ, sizes, b.constant(0));
  Value isDense = b.compare(CmpFPredicate::OGE, b.mul(sizes, sizes),
                            b.mul(squares, b.constant(4)));
  Value mayPair = arith::AndIOp::create(
      b, isDense, b.compare(CmpFPredicate::OEQ, squares, bounded));
  b.store(b.select(arith::OrIOp::create(b, isZero, mayPair), pairSum,
                   b.constant(NAN)),
          row.pairSum);
  b.store(b.select(isZero, b.constant(0), scale), row.scale);
}

void Pairing::rewrite(const Contraction &contraction, Launch launch,
                      Weights &weights, mlir::SymbolTable &symbols) {
  ForOp nest = contraction.nest;
  DotOp dot = contraction.getDot();
  MatmulAttr schedule = getMatmulSchedule(nest);
  Matrix rhs(contraction);
  if (weights.nr != schedule.getNr())
    makeBuffers(weights, rhs, launch.getBuffer(dot.getRhs()), schedule.getNr(),
                symbols);

  const Loop &m = contraction.m.front();
  int64_t room = schedule.getMc();
  Loop block{rhs.k.id + 1, ceilDiv(m.extent, room)}, third{block.id + 1, 3};
  Dim first = getIndices(block).front() * room;
  Loop row{m.id, mod(m.extent, room) == 0 ? room : min(m.extent - first, room)};

  ScalarBuilder b(nest, dot.getType());
  b.enter(block).setShared(true);
  // An odd number of cache lines spreads the rows over the cache's sets.
  Dim steps = ceilDiv(rhs.k.extent, 3);
  int64_t line = cacheLineBytes / 4;
  Dim pitch = (ceilDiv(3 * steps, line).getConstantTerm() | 1) * line;
  Row scratch{b.allocate({row.index(), 0}, {room, pitch}),
              b.allocate(row.index(), Dim(room)),
              b.allocate(row.index(), Dim(room))};
  IndexMap inBlock = {{m.id, first + row.index()}};
  Access source{dot.getLhs(), substituteIndices(dot.getLhsOffset(), inBlock)};
  Access rowScale{launch.getArgument(weights.rowScales), rhs.kIndex};
  b.forEach(row, [&] {
    emitCopy(b, scratch, rhs, contraction.k,
             [&] { return b.mul(b.load(source), b.load(rowScale)); });
  });

  nest->moveBefore(b.getBlock(), b.getBlock()->end());
  substituteIndices(nest, inBlock);
  setLoops(nest, {row, contraction.n});
  Loop step{rhs.k.id, steps};
  Dim column = rhs.n.index();
  setLoops(dot, {step, third});
  dot->setOperands({scratch.copy.buffer, launch.getArgument(weights.panels),
                    scratch.pairSum.buffer,
                    launch.getArgument(weights.pairSums)});
  dot.setLhsOffset(scratch.copy.offset + third.index() * steps + step.index());
  dot.setRhsOffset(
      locateInPanels(rhs, weights.nr, step.index(), third.index()));
  dot.setLhsSumOffsetAttr(b.getAttr<DimAttr>(scratch.pairSum.offset));
  dot.setRhsSumOffsetAttr(b.getAttr<DimAttr>(column));

  // Adding 0 gives a row of zeros the sign that it has in the plain sum.
  b.setInsertionPointAfter(dot);
  Value scaled =
      b.mul(dot, b.load({launch.getArgument(weights.columnScales), column}));
  dot.getResult().replaceAllUsesExcept(
      b.add(b.mul(scaled, b.load(scratch.scale)), b.constant(0)),
      scaled.getDefiningOp());
  launch.dropUnusedArguments();
}
