// One operand of a product, brought to shared memory a tile at a time.
//
// An operand is a matrix whose axes are a *side*, the rows or the columns, and
// the *depth*. Its offset is any formula of those, which is all that makes a
// convolution differ from a matrix product. Whichever axis is contiguous in
// global memory is so in the tile too, and the warps read it either way.
//
// A line of the tile is chunks of 16 bytes. Eight lanes that read one chunk
// from each of eight lines would all hit the same banks, so the lines permute
// their chunks by an exclusive or:
//
//     line 0:  0 1 2 3 4 5 6 7
//     line 1:  1 0 3 2 5 4 7 6
//     line 2:  2 3 0 1 6 7 4 5   ...
//
// Lines of more than eight chunks are cut into *strips* of eight, which lie one
// after another. These are also the layouts that `wgmma` knows.

#ifndef DLC_LIB_TARGET_CUDA_CODEGEN_SHAREDTILE_H
#define DLC_LIB_TARGET_CUDA_CODEGEN_SHAREDTILE_H

#include "LoopEmitter.h"
#include "dlc/Target/Common/DotStep.h"

namespace dlc::cuda {

class SharedTile {
public:
  struct Axis {
    kernel::Loop loop;
    /// A power of two, or whole strips.
    int64_t tile;
  };

  /// `precision` is what tensor cores are to take, or null. `outer` gives the
  /// indices of the batch loops.
  SharedTile(Thread &thread, const kernel::Access &operand, Type precision,
             Axis side, Axis depth, int64_t stages, const IndexMap &outer);

  /// Starts filling a stage with the tile at a corner. What lies beyond the end
  /// of the depth is zero, and beyond that of the side is of no meaning.
  void fetch(const Dim &stage, const Dim &sideStart, const Dim &depthStart);

  /// Has the first lines of all the tiles from `sideStart` brought into the L2
  /// cache. Of the `blocks` that will read them, this is number `rank`.
  void prefetch(const Dim &sideStart, const Dim &rank, const Dim &blocks);

  Value getAddress(const Dim &stage, const Dim &side, const Dim &depth);
  /// The part from a corner, for `wgmma`.
  Thread::SharedMatrix describe(const Dim &stage, const Dim &side,
                                const Dim &depth);

  /// fp16 and bf16 are `i16`.
  Type getElementType() const { return type; }
  /// An element that was loaded from it, as the accumulator's type.
  Value extend(Value element, Type accumulator) {
    return kernel::extendOperand(thread, element, operand.buffer, accumulator);
  }
  bool isContiguousInDepth() const { return linesRunInDepth; }

private:
  int64_t countLines() const { return (linesRunInDepth ? side : depth).tile; }
  Dim getPermutation(const Dim &line) const;
  Dim getPlainOffset(const Dim &stage, const Dim &line,
                     const Dim &position) const;
  Value getSource(const Dim &sideIndex, const Dim &depthIndex);

  Thread &thread;
  kernel::Access operand;
  Type precision;
  Type type;
  int64_t elementBytes;
  Axis side, depth;
  IndexMap outer;
  bool linesRunInDepth;
  /// The elements of one copy.
  int64_t run;
  /// The elements of a line in one strip.
  int64_t stripWidth;
  Value memory;
};

} // namespace dlc::cuda

#endif // DLC_LIB_TARGET_CUDA_CODEGEN_SHAREDTILE_H
