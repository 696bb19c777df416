// A matmul whose weights are computed from their codes as they are needed.

#include "DecodingMatmul.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"

using namespace dlc;
using namespace dlc::kernel;
using cpu::DecodingMatmul;
using program::Launch;

std::optional<DecodingMatmul> DecodingMatmul::match(Launch launch) {
  if (std::optional<DecodingSum> found =
          DecodingSum::match(launch.function.getNest()))
    return DecodingMatmul{*found, launch};
  return std::nullopt;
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

bool DecodingMatmul::pack(LoadOp load, int64_t width,
                          mlir::SymbolTable &symbols) {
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
    return (floorDiv(n.index(), width) * row.extent +
            (row.extent == 1 ? 0 : index)) *
               width +
           mod(n.index(), width);
  };
  program::Copy copy{
      {buffer, substituteIndices(offset, {{k.id, k.index() * *sharing}})},
      {row, n},
      locate(k.index()),
      ceilDiv(n.extent, width) * width * row.extent};
  copy.half = program::findExactHalf(buffer);
  mlir::ImplicitLocOpBuilder builder(load.getLoc(), launch.op);
  load.getBufferMutable().assign(
      launch.getArgument(copy.create(builder, symbols, "pack")));
  load.setOffset(locate(floorDiv(k.index(), *sharing)));
  if (copy.half)
    widenLoadedHalf(load);
  return true;
}

std::pair<ForOp, IndexMap> DecodingMatmul::cutIntoPanels(int64_t rows,
                                                         int64_t width) {
  Loop m = getLoops(nest).front();
  unsigned fresh = getFreshIndex(nest);
  Loop block{fresh, ceilDiv(m.extent, rows)},
      panel{fresh + 1, ceilDiv(n.extent, width)};
  Dim firstRow = getIndices(block).front() * rows,
      firstColumn = getIndices(panel).front() * width;
  Loop row{fresh + 2, min(m.extent - firstRow, rows, getRanges(block))},
      column{fresh + 3, min(n.extent - firstColumn, width, getRanges(panel))};

  mlir::ImplicitLocOpBuilder b(nest.getLoc(), nest);
  auto panels = ForOp::create(b, {block, panel});
  nest->moveBefore(panels.getBody(), panels.getBody()->end());
  setLoops(nest, {row, column});
  return {panels,
          {{m.id, firstRow + getIndices(row).front()},
           {n.id, firstColumn + getIndices(column).front()}}};
}
