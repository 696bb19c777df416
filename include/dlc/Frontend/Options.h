// What both front ends can be asked for.

#ifndef DLC_FRONTEND_OPTIONS_H
#define DLC_FRONTEND_OPTIONS_H

#include "dlc/Support/LLVM.h"
#include "llvm/ADT/StringMap.h"

namespace dlc {

struct ImportOptions {
  /// Sizes for named dimensions.
  llvm::StringMap<int64_t> dims;
  /// Shapes for inputs, with -1 for a dynamic size of its own. Where they agree
  /// on a named dimension, they fix it in the other inputs too.
  llvm::StringMap<llvm::SmallVector<int64_t>> shapes;
  /// Initializers of an ONNX model that become inputs, after the others.
  std::vector<std::string> overridden;
  /// Makes each weight that is learnt a `graph.parameter`.
  bool keepsParameters = false;
  /// Makes them `graph.variable`s instead, and gives the model its training
  /// form too.
  bool isTrainable = false;
  /// Glob patterns of the names to keep constant, and of those to train even
  /// so.
  std::vector<std::string> frozen, unfrozen;

  /// The rest is for dlc's own language. Whether to compute the loss that the
  /// `train` block defines.
  bool usesOwnLoss = false;
  /// A safetensors file with the value of each weight.
  std::string weights;
  /// For the weights that start at random.
  std::optional<uint64_t> seed;
  /// Whether weights that nothing will train may be random with no `seed`.
  bool allowsRandomWeights = true;
};

} // namespace dlc

#endif // DLC_FRONTEND_OPTIONS_H
