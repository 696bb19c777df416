// The loops around the register tile of a contraction.
//
//   for each batch
//     for each block of rows, or else those two the other way round
//       for each panel of columns
//         for each block of K
//           for each tile of rows in the block
//             sum the products; after the last block, run the epilogue
//
// A task is one tile of rows against one panel, so that any number of threads
// gets even shares, while neighbouring tasks still share a panel.

#ifndef DLC_LIB_TARGET_CPU_CODEGEN_CONTRACTIONEMITTER_H
#define DLC_LIB_TARGET_CPU_CODEGEN_CONTRACTIONEMITTER_H

#include "TileEmitter.h"
#include "dlc/Dialect/Kernel/Analysis/Contraction.h"

namespace dlc::cpu {

class ContractionEmitter {
public:
  ContractionEmitter(TileEmitter &emitter, kernel::ForOp nest,
                     const Instance &outer);

  void emit(std::optional<Range> tasks);
  static Dim countTasks(kernel::ForOp nest);

private:
  /// The tiles of one block of rows that meet one panel.
  struct Strip {
    Tile batch;
    ArrayRef<Slot> columns;
    Dim firstTile;
    Range tiles;
  };

  void emitLevel(size_t level, const Tile &batch, std::optional<Range> tasks,
                 const Dim &block);
  void emitStrip(const Strip &strip);
  Values emitProducts(const Strip &strip, const Dim &number,
                      ArrayRef<Slot> rows, const Dim &kBlock, const Dim &run,
                      Values accumulators);
  Values emitPairedProducts(const Strip &strip, const Dim &number,
                            ArrayRef<Slot> rows, const Dim &kBlock,
                            Values zeros);
  Values emitRowPairs(const Tile &step, Values accumulators, size_t columns);
  void emitPrefetch(const Strip &strip, const Dim &number, const Tile &step,
                    const Dim &kBlock);
  void prefetchResiduals(const Strip &strip, const Dim &firstRow);
  void emitEpilogue(const Strip &strip, ArrayRef<Slot> rows,
                    ValueRange accumulators);
  void emitEpilogueRow(const Strip &strip, const Dim &position,
                       ValueRange accumulators);
  Tile makeTile(const Strip &strip, ArrayRef<Slot> rows);
  void spill(Value buffer, const Dim &firstRow, ValueRange accumulators,
             size_t columns);
  Values reload(Value buffer, const Dim &firstRow, size_t rows, size_t columns);
  TileEmitter::Place getAccumulatorPlace(Value buffer, const Dim &firstRow,
                                         size_t number, size_t columns);

  TileEmitter &emitter;
  kernel::FormulaEmitter &formulas;
  kernel::Contraction contraction;
  kernel::DotOp dot;
  MatmulAttr schedule;
  Instance outer;
  /// These have the extents that they have in `outer`.
  SmallVector<kernel::Loop> batchLoops;
  kernel::Loop m, n;
  int64_t mr, nr;
  Lanes lanes;
  /// The steps of each level: batch loops, blocks, panels, and tiles.
  Shape steps;
  Dim kBlocks = 1;
  /// Blocks are cut from the first K loop. If the last is long too, each
  /// is divided into this many runs of it.
  Dim runs = 1;
  /// Scratch for the accumulators of a block between blocks of K, and of a
  /// tile.
  Value blockAccumulators;
  Value tileAccumulators;
};

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_CODEGEN_CONTRACTIONEMITTER_H
