// Arranges a matmul whose weights are decoded from codes.

#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_DECODEWEIGHTSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;
namespace arith = mlir::arith;

/// A row of a panel of bytes is one cache line.
static constexpr int64_t panelWidth = 64;
/// Up to this many rows, decoding for each is quicker than going through
/// scratch.
static constexpr int64_t fewRows = 2;
/// How many rows meet a panel each time that it is decoded.
static constexpr int64_t blockRows = 512;
/// A longer running sum would lose digits.
static constexpr int64_t maxRegisterTerms = 8 * maxRunningTerms;

namespace {
/// `for [m..., n] { reduce sum [k] { yield load(lhs) * weight } ... }`
struct DecodingMatmul {
  static std::optional<DecodingMatmul> match(Launch launch);

  /// Whether a vector of columns then reads each of its buffers contiguously.
  bool pack(LoadOp load, mlir::SymbolTable &symbols);
  void scheduleInRegisters();
  void decodeByPanel();

  Launch launch;
  ForOp nest;
  ReduceOp sum;
  LoadOp lhs;
  Value weight;
  Loop k, n;
};
} // namespace

std::optional<DecodingMatmul> DecodingMatmul::match(Launch launch) {
  ForOp nest = launch.function.getNest();
  auto sum = dyn_cast<ReduceOp>(nest.getBody()->front());
  if (!sum || sum.getCombiner() != Combiner::Sum ||
      sum.getIndices().size() != 1 || nest.getIndices().size() < 2 ||
      !sum.getOps<Nest>().empty() ||
      !llvm::hasSingleElement(nest.getOps<Nest>()))
    return std::nullopt;
  auto product = sum.getYielded().getDefiningOp<arith::MulFOp>();
  auto lhs = dyn_cast<LoadOp>(sum.getBody()->front());
  SmallVector<Loop> rows = getLoops(nest);
  Loop n = rows.pop_back_val(), k = getLoops(sum).front();
  if (!product || !lhs || product.getLhs() != lhs || !lhs->hasOneUse() ||
      lhs.getOffset().usesIndex(n.id) || !asConstants({k.extent, n.extent}) ||
      llvm::none_of(sum.getOps<LoadOp>(),
                    [](LoadOp load) { return load.getType().isInteger(8); }))
    return std::nullopt;
  bool usesRows = false;
  for (Operation &op : llvm::drop_begin(*sum.getBody()))
    forEachFormula(&op, [&](const Dim &formula) {
      for (const Loop &row : rows)
        usesRows |= formula.usesIndex(row.id);
    });
  if (usesRows)
    return std::nullopt;
  return DecodingMatmul{launch, nest, sum, lhs, product.getRhs(), k, n};
}

/// How many steps of a loop share an element: the `d` of an offset that is
/// affine in `index / d`.
static std::optional<int64_t> findSharing(const Dim &offset, const Loop &loop) {
  int64_t sharing = 1;
  for (const Term &term : offset.getTerms())
    for (const auto &atom : term.factors)
      if (atom->kind == Atom::Kind::FloorDiv &&
          atom->operands[0] == loop.index())
        sharing = atom->operands[1].asConstant().value_or(1);
  Dim first = substituteIndices(offset, {{loop.id, loop.index() * sharing}});
  if (!first.getStride(loop.id) ||
      substituteIndices(first, {{loop.id, floorDiv(loop.index(), sharing)}}) !=
          offset)
    return std::nullopt;
  return sharing;
}

bool DecodingMatmul::pack(LoadOp load, mlir::SymbolTable &symbols) {
  Dim offset = load.getOffset();
  // A table of values is small, and a column's own scale is contiguous already.
  if (load.getShift() || !offset.usesIndex(n.id) ||
      (!offset.usesIndex(k.id) && offset.getStride(n.id) == 1))
    return true;
  std::optional<int64_t> sharing = findSharing(offset, k);
  Value buffer = launch.getBuffer(load.getBuffer());
  if (!sharing || !offset.getStride(n.id) || !program::isKnown(buffer))
    return false;
  Loop row{k.id, offset.usesIndex(k.id) ? ceilDiv(k.extent, *sharing) : 1};
  auto locate = [&](const Dim &index) {
    return (floorDiv(n.index(), panelWidth) * row.extent +
            (row.extent == 1 ? 0 : index)) *
               panelWidth +
           mod(n.index(), panelWidth);
  };
  program::Copy copy{
      {buffer, substituteIndices(offset, {{k.id, k.index() * *sharing}})},
      {row, n},
      locate(k.index()),
      ceilDiv(n.extent, panelWidth) * panelWidth * row.extent};
  mlir::ImplicitLocOpBuilder builder(load.getLoc(), launch.op);
  load.getBufferMutable().assign(
      launch.getArgument(copy.create(builder, symbols, "pack")));
  load.setOffset(locate(floorDiv(k.index(), *sharing)));
  return true;
}

/// Four steps of K at once, so that the place of each code in its byte is
/// known.
void DecodingMatmul::scheduleInRegisters() {
  int64_t width = cpu::getTarget(nest).getVectorBytes() / 4;
  int64_t steps = mod(k.extent, 4) == 0 ? 4 : 2;
  mlir::Builder b(nest);
  nest.setScheduleAttr(
      b.getAttr<cpu::LoopsAttr>(b.getDenseI64ArrayAttr({1, 4 * width}), width,
                                /*vector=*/1, /*tasks=*/2));
  sum.setScheduleAttr(
      b.getAttr<cpu::LoopsAttr>(b.getDenseI64ArrayAttr(steps), 1, 0, 0));
}

void DecodingMatmul::decodeByPanel() {
  Loop m = getLoops(nest).front();
  unsigned fresh = getFreshIndex(nest);
  Loop block{fresh, ceilDiv(m.extent, blockRows)},
      panel{fresh + 1, ceilDiv(n.extent, panelWidth)};
  Dim firstRow = getIndices(block).front() * blockRows,
      firstColumn = getIndices(panel).front() * panelWidth;
  Loop row{fresh + 2, min(m.extent - firstRow, blockRows, getRanges(block))},
      column{fresh + 3,
             min(n.extent - firstColumn, panelWidth, getRanges(panel))};

  mlir::ImplicitLocOpBuilder b(nest.getLoc(), nest);
  auto panels = ForOp::create(b, {block, panel});
  b.setInsertionPointToStart(panels.getBody());
  Access decoded{ScratchOp::create(b, BufferType::get(sum.getType()),
                                   k.extent * panelWidth),
                 k.index() * panelWidth + getIndices(column).front()};
  b.setInsertionPointToStart(ForOp::create(b, {k, column}).getBody());
  mlir::IRMapping copies;
  for (Operation &op : llvm::drop_begin(sum.getBody()->without_terminator()))
    if (&op != sum.getYielded().getDefiningOp())
      b.clone(op, copies);
  StoreOp::create(b, copies.lookup(weight), decoded.buffer, decoded.offset);

  nest->moveBefore(panels.getBody(), panels.getBody()->end());
  setLoops(nest, {row, column});
  b.setInsertionPoint(sum);
  sum->replaceAllUsesWith(
      DotOp::create(b, sum.getType(), getAccesses(lhs).front(), decoded, k));
  sum.erase();
  substituteIndices(panels, {{m.id, firstRow + getIndices(row).front()},
                             {n.id, firstColumn + getIndices(column).front()}});
}

static void arrange(Launch launch, mlir::SymbolTable &symbols) {
  std::optional<DecodingMatmul> matmul = DecodingMatmul::match(launch);
  if (!matmul)
    return;
  mergeLoops(matmul->nest, ArrayRef<Loop>(getLoops(matmul->nest)).drop_back(),
             0);
  bool suitsRegisters = provablyLessEqual(matmul->k.extent, maxRegisterTerms);
  for (LoadOp load : llvm::drop_begin(matmul->sum.getOps<LoadOp>()))
    suitsRegisters &= matmul->pack(load, symbols);
  launch.dropUnusedArguments();

  Dim rows = matmul->nest.getExtents().front();
  if (suitsRegisters && provablyLessEqual(rows, fewRows))
    return matmul->scheduleInRegisters();
  if (suitsRegisters && !provablyLessEqual(fewRows + 1, rows)) {
    Launch few = launch.clone(symbols);
    few.op.setCondition(fewRows + 1 - rows);
    launch.op.setCondition(rows - fewRows);
    DecodingMatmul::match(few)->scheduleInRegisters();
  }
  matmul->decodeByPanel();
}

namespace {
struct DecodeWeightsPass : cpu::impl::DecodeWeightsPassBase<DecodeWeightsPass> {
  void runOnOperation() override {
    if (failed(program::forEachLaunch(getOperation(), arrange)))
      signalPassFailure();
  }
};
} // namespace
