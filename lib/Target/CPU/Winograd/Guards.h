// Finds where Winograd's form would be less right than the direct one.
//
// Its transforms mix all inputs of a tile, so each output gets a rounding error
// in proportion to the tile's largest. That is harmless while the pixels of a
// tile are of one magnitude. It is not beside a NaN, an infinity or a no-data
// marker, or where a window holds only zeros. All of those show in the outputs:
// some pixel is far smaller than the others, or is not finite. Such a tile is
// computed again directly.
//
// The transforms also divide, so counts come out inexact. Filters that may be
// meant to count are recognised by their weights.

#ifndef DLC_LIB_TARGET_CPU_WINOGRAD_GUARDS_H
#define DLC_LIB_TARGET_CPU_WINOGRAD_GUARDS_H

#include "dlc/Dialect/Kernel/IR/Nests.h"

namespace dlc::cpu::winograd {

/// Whether any feature's filter is designed and not learnt: for half of the
/// channels or more, its weights are short fractions, zeros or of one
/// magnitude. `filters` is [taps][channels][features].
bool hasDesignedFilter(ArrayRef<float> filters, int64_t channels,
                       int64_t features);

/// The same test for one feature, when the weights are not yet known.
/// `loadTaps` gives those of the current channel.
Value emitIsDesigned(mlir::ImplicitLocOpBuilder &builder,
                     const kernel::Loop &channel,
                     function_ref<SmallVector<Value>()> loadTaps);

/// Whether a tile must be computed again. `outputs` is its current pixel and
/// feature, in the loops `pixels` and `feature`.
Value emitIsSpoilt(mlir::ImplicitLocOpBuilder &builder,
                   const kernel::Access &outputs, ArrayRef<kernel::Loop> pixels,
                   const kernel::Loop &feature);

} // namespace dlc::cpu::winograd

#endif // DLC_LIB_TARGET_CPU_WINOGRAD_GUARDS_H
