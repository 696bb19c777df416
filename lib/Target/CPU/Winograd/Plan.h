// Chooses how a convolution is cut into tiles for Winograd's form.
//
// The transforms want a window that slides by one tap. With a stride, the taps
// fall into that many *phases*, each of which is such a filter of its own part
// of the input. Phases are summed as channels are. With a dilation, the outputs
// of a tile lie that far apart. An axis that is left as it is has a phase for
// each tap.

#ifndef DLC_LIB_TARGET_CPU_WINOGRAD_PLAN_H
#define DLC_LIB_TARGET_CPU_WINOGRAD_PLAN_H

#include "Transforms.h"
#include "dlc/Dialect/Kernel/Analysis/Contraction.h"

namespace dlc::cpu::winograd {

struct Axis : kernel::Convolution::Axis, Transform {
  Dim countTiles() const;
  /// The first output of a tile.
  Dim getCorner(const Dim &tile) const;
  /// How many of a tile's outputs exist.
  Dim countOutputs(const Dim &corner) const;
  /// The distance between them.
  int64_t getSpacing() const { return points == 1 ? 1 : dilation; }
  /// Which tap of the whole filter one of a phase is.
  int64_t getTap(int64_t number, int64_t phase) const {
    return number * phases + phase;
  }
  /// Sets the indices with which the convolution reads one of a tile's inputs.
  void locateInput(const Dim &corner, int64_t step, const Dim &phase,
                   IndexMap &indices) const;

  int64_t phases = 1;
};

struct Plan {
  /// The fastest, if it beats the direct form. Given `forcedPoints`, each axis
  /// that can has that many. `transformsFilters` says that each call must.
  static std::optional<Plan> choose(const kernel::Convolution &conv,
                                    bool transformsFilters,
                                    int64_t forcedPoints);

  SmallVector<Transform> getTransforms() const {
    return {axes.begin(), axes.end()};
  }
  /// For a member of `Axis`, its value on each axis.
  SmallVector<int64_t> list(function_ref<int64_t(const Axis &)> get) const {
    return llvm::map_to_vector(axes, get);
  }
  int64_t countPoints() const {
    return llvm::product_of(list(std::mem_fn(&Axis::points)));
  }
  int64_t countPhases() const {
    return llvm::product_of(list(std::mem_fn(&Axis::phases)));
  }
  /// The images, and then the tiles along each axis.
  Shape getTiles() const;

  kernel::Convolution conv;
  /// The channels and features are those of one group.
  int64_t groups, channels, features;
  SmallVector<Axis, 2> axes;
  /// How many tiles go through all steps together, or 0 for separate kernels.
  int64_t blockTiles = 0;
};

} // namespace dlc::cpu::winograd

#endif // DLC_LIB_TARGET_CPU_WINOGRAD_PLAN_H
