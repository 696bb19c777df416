// The three transforms of Winograd's minimal filtering F(m, 3), after Lavin and
// Gray, "Fast Algorithms for Convolutional Neural Networks".
//
// m outputs of a 3-tap filter take m + 2 inputs. Read the filter as a
// polynomial and evaluate it at m + 2 points; transform the inputs to match;
// multiply point by point; and transform back. The points are 0, some pairs
// +p and -p, and infinity, in that order. In two dimensions each transform is
// applied to the columns and then to the rows.
//
// The weakness is rounding, which grows with m and spreads over the whole tile.
// WinogradGuards.h says what is done about that.

#ifndef DLC_LIB_TARGET_CPU_TRANSFORMS_WINOGRADTRANSFORMS_H
#define DLC_LIB_TARGET_CPU_TRANSFORMS_WINOGRADTRANSFORMS_H

#include "dlc/Support/LLVM.h"
#include "mlir/IR/Builders.h"

namespace dlc::cpu {

class WinogradTransforms {
public:
  /// `outputs` is 2 or 4.
  explicit WinogradTransforms(int64_t outputs);

  /// The sides of a tile of outputs and of inputs.
  int64_t getOutputs() const { return getPoints() - 2; }
  int64_t getPoints() const { return 2 * std::ssize(pairs) + 2; }

  /// These take and give squares in row-major order.
  SmallVector<Value> transformInput(mlir::ImplicitLocOpBuilder &builder,
                                    ArrayRef<Value> tile) const;
  SmallVector<Value> transformOutput(mlir::ImplicitLocOpBuilder &builder,
                                     ArrayRef<Value> tile) const;
  SmallVector<Value> transformFilter(mlir::ImplicitLocOpBuilder &builder,
                                     ArrayRef<Value> taps) const;

private:
  SmallVector<double> getVanishingPolynomial(double except) const;
  SmallVector<std::array<double, 3>> getFilterMatrix() const;

  /// The positive point of each pair.
  SmallVector<double, 2> pairs;
};

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_TRANSFORMS_WINOGRADTRANSFORMS_H
