// Lowers a kernel's scalar code for many iterations at once.
//
// A schedule asks for several iterations side by side, some of them as lanes of
// a vector. Each copy of the body is an *instance*, which knows its indices as
// formulas of the emitted loops. With tile [2, 32] and width 16, the nest
// `[d0 to m, d1 to n]` runs the loops t0 and t1 over four instances:
//
//     d0 = 2 * t0       d1 = 32 * t1 + lane
//     d0 = 2 * t0       d1 = 32 * t1 + 16 + lane
//     d0 = 2 * t0 + 1   d1 = 32 * t1 + lane
//     d0 = 2 * t0 + 1   d1 = 32 * t1 + 16 + lane
//
// Putting those into an offset tells what kind of access it is: without `lane`
// a scalar, with `lane` at stride 1 a vector, and otherwise a gather. Instances
// with equal offsets share one load. An inner nest multiplies the instances,
// and its loops are emitted once for them all.
//
// That is all there is to a matrix product's register tile, a depthwise
// convolution's sliding window and an unrolled sum.

#ifndef DLC_LIB_TARGET_CPU_CODEGEN_TILEEMITTER_H
#define DLC_LIB_TARGET_CPU_CODEGEN_TILEEMITTER_H

#include "Schedule/CostModel.h"
#include "dlc/Target/Common/FormulaEmitter.h"

namespace dlc::cpu {

using kernel::Values;

struct Instance {
  IndexMap indices;
  /// The emitted value for each of the kernel's. It is a scalar wherever all
  /// lanes would agree.
  DenseMap<Value, Value> values;
  /// The lanes that are within their loop; null if all are.
  Value mask;
};

struct Tile {
  SmallVector<Instance, 1> instances;
  Lanes lanes;
};

/// One loop's part of an instance.
struct Slot {
  Dim position;
  Value mask;
};

/// A range of tiles, or of tasks.
struct Range {
  Dim begin;
  Dim end;
};

class TileEmitter {
public:
  TileEmitter(mlir::ImplicitLocOpBuilder &builder,
              kernel::FormulaEmitter &formulas, TargetAttr target, Value call,
              Value scratch, Value memo)
      : builder(builder), formulas(formulas), target(target), call(call),
        scratch(scratch), memo(memo) {}

  /// Emits some of the tasks that `countTasks` counts, or else the whole nest.
  void emitFor(kernel::ForOp nest, const Tile &tile,
               std::optional<Range> tasks = std::nullopt);

  static Dim countTasks(kernel::ForOp nest);
  const Dim &getScratchBytes() const { return scratchPeak; }

private:
  friend class ContractionEmitter;

  // Loops: TileLoops.cpp
  using TileBody = function_ref<Values(Tile &, ValueRange)>;
  using SlotBody =
      function_ref<Values(const Dim &number, ArrayRef<Slot>, ValueRange)>;
  /// `lastTiles` restricts the last loop, as `tasks` do the first ones.
  Values emitLoops(kernel::Nest nest, size_t position, const Tile &tile,
                   std::optional<Range> tasks, ValueRange carried,
                   TileBody body,
                   std::optional<Range> lastTiles = std::nullopt);
  void emitShared(kernel::ForOp nest, const Instance &outer,
                  const Range &tasks);
  Values forEachTile(const Dim &extent, int64_t size, int64_t width,
                     std::optional<Range> tiles, ValueRange carried,
                     SlotBody body);
  SmallVector<Slot> makeSlots(const Dim &start, int64_t count, int64_t width,
                              const Dim &remaining);
  static Tile expand(const Tile &tile, const kernel::Loop &loop,
                     ArrayRef<Slot> slots, int64_t width);
  static Range cover(const Range &tasks, const Dim &tasksPerStep);
  Range clip(const Range &tasks, const Dim &step, const Dim &tasksPerStep);

  // Operations: TileEmitter.cpp
  void emitOp(Operation *op, Tile &tile);
  void emitScalarOp(Operation *op, Instance &instance);
  void emitIf(kernel::IfOp op, const Tile &tile);
  Value add(Value lhs, Value rhs);
  Value addTerm(Value sum, mlir::Block &term, ValueRange operands);
  void emitCheck(kernel::CheckOp op, const Instance &instance);
  void emitReduction(kernel::Nest nest, Tile &tile);
  /// For each instance, the product that it adds to one of `accumulators`.
  Values accumulateProducts(kernel::DotOp dot, const Tile &tile,
                            ValueRange accumulators,
                            function_ref<size_t(size_t)> getSum);
  Value allocateScratch(const Dim &bytes);
  Dim resolve(const Dim &formula, const Instance &instance);
  Type getTileType(Type scalar, Lanes lanes);

  // Memory: TileMemory.cpp and TileShuffles.cpp
  /// Where the lanes of an instance find their elements.
  struct Place {
    Value buffer;
    Type elementType;
    /// What all lanes share.
    Dim offset;
    /// Between lanes, if they are evenly spaced.
    std::optional<Dim> stride;
    Value shift;
    Value mask;
    /// Without a stride, what each lane adds to `offset`.
    Dim spread;

    bool isScattered() const { return stride != 0 && stride != 1; }
    bool shiftVaries() const {
      return shift && isa<mlir::VectorType>(shift.getType());
    }
  };
  Value allocateRegister(Type type);
  Place locate(const kernel::Access &access, Value shift, const Tile &tile,
               const Instance &instance);
  Values loadAll(const kernel::Access &access, Value shift, const Tile &tile);
  void storeAll(kernel::StoreOp op, const Tile &tile);
  Value load(const Place &place, Lanes lanes);
  Value gather(const Place &place, Lanes lanes);
  Value loadEachLane(Value address, const Place &place, Value offsets);
  Value loadAndShuffle(const Place &place, Lanes lanes);
  /// A vector with the bits that start at each lane's element.
  Value loadGroups(Place place, int64_t bits, Lanes lanes);
  void prefetchStream(kernel::DotOp dot, const Tile &tile);
  /// Fetches what a stream will reach a little after `place`.
  void prefetchAhead(const Place &place, int64_t elements);
  /// Finds the places of one access that start an element after each other.
  class Runs;
  Place widen(Place first, Lanes lanes);
  Values loadInterleaved(const Place &first, Lanes lanes);
  void storeInterleaved(ValueRange values, const Place &first, Lanes lanes);
  Values loadTransposed(Place corner, int64_t count, Lanes lanes);
  void store(Value value, const Place &place, Lanes lanes);
  Value emitAddress(const Place &place);
  Value emitOffsets(const Place &place, Lanes lanes);
  Value advance(Value address, const Place &place, Value elements);
  Value getMask(const Place &place, Lanes lanes);

  mlir::ImplicitLocOpBuilder &builder;
  kernel::FormulaEmitter &formulas;
  TargetAttr target;
  Value call;
  Value scratch;
  Value memo;
  Dim scratchUsed;
  Dim scratchPeak;
};

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_CODEGEN_TILEEMITTER_H
