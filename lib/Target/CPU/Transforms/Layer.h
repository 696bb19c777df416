// Finds which rows of an image a kernel writes, and which the next one reads.

#ifndef DLC_LIB_TARGET_CPU_TRANSFORMS_LAYER_H
#define DLC_LIB_TARGET_CPU_TRANSFORMS_LAYER_H

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"

namespace dlc::cpu {

/// The rows of a result that one access touches: `window` from `first + y *
/// stride` on.
struct Rows {
  Dim first;
  int64_t stride, window;
};

/// A kernel over [image, row, ...], with the one that fills its result's
/// border.
struct Layer {
  static std::optional<Layer> match(program::Launch launch);

  kernel::Loop getImage() { return getLoops(launch.function.getNest())[0]; }
  kernel::Loop getRow() { return getLoops(launch.function.getNest())[1]; }
  kernel::Nest getReduction() {
    return *launch.function.getNest().getOps<kernel::Nest>().begin();
  }
  /// Its own first, and then those of the border.
  SmallVector<kernel::StoreOp> getStores();
  /// The loop of a store over rows. A slab of a single row has none, and gets
  /// one.
  kernel::Loop findRowLoop(kernel::StoreOp store) const;
  /// For an access to the result, as the kernel's `argument`. The first loop in
  /// scope must be that of the image.
  std::optional<Rows> findRows(Operation *user, Value argument,
                               const kernel::Loop &row) const;
  /// Whether it alone reads the result of `last`, through a window that it then
  /// notes.
  bool linkTo(Layer &last);

  program::Launch launch, border;
  Value result;
  /// How far apart the result's images and rows are.
  Dim imageSize, rowSize;
  /// Its row `y` reads `window` rows of the last layer's result, from `y *
  /// stride` on.
  int64_t stride = 1, window = 1;
};

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_TRANSFORMS_LAYER_H
