// What the compiler hands over to be packaged as a library.

#ifndef DLC_DRIVER_COMPILEDPROGRAM_H
#define DLC_DRIVER_COMPILEDPROGRAM_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Target/Common/Host.h"
#include "mlir/IR/Types.h"
#include "llvm/ADT/ArrayRef.h"

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace dlc {

/// An input or output of a model.
struct TensorSignature {
  /// A fixed size, or a name. Among inputs, equal names mean equal sizes. For
  /// an output the name may be a formula, such as "past + 1".
  using Dimension = std::variant<int64_t, std::string>;

  std::string name;
  mlir::Type elementType;
  std::vector<Dimension> shape;
  /// The names of a classifier's classes.
  std::vector<std::string> labels;
};

/// Of one function.
struct Signature {
  std::string name;
  std::vector<TensorSignature> inputs;
  std::vector<TensorSignature> outputs;
};

/// One kernel launch in the program.
struct LaunchInfo {
  std::string kernel;
  /// The model's nodes that it computes.
  std::vector<std::string> nodes;
  /// As in Manifest.fbs.
  uint8_t group = 1;
};

/// Bytes that belong at `offset` from `dlc_weights`.
struct WeightChunk {
  uint64_t offset;
  uint64_t size;
  /// May compute them. They last until the next chunk's are asked for.
  std::function<llvm::ArrayRef<char>()> getBytes;
};

/// A weight that a context loads, and its value in the file that dlc writes.
struct Parameter {
  TensorSignature tensor;
  llvm::ArrayRef<char> bytes;
};

/// A tensor in a context's state that calls may change.
struct Variable {
  /// As users see it.
  TensorSignature tensor;
  /// Its axes in the order in which they are stored; empty if that is the same.
  std::vector<int64_t> order;
  uint64_t offset;
  /// Where among the weights its first value is, unless that is zero.
  std::optional<uint64_t> valueOffset;
};

/// What generating text takes beside the model itself, as in Manifest.fbs.
struct Generation {
  int64_t contextLength = 0;
  std::vector<int64_t> endTokens;
  std::map<std::string, std::string> files;
};

struct CompiledProgram {
  /// The first is the model itself.
  std::vector<Signature> functions;
  std::vector<LaunchInfo> launches;
  /// In ascending order of offset.
  std::vector<WeightChunk> weights;
  /// The processors that have code of their own, the most capable first.
  std::vector<Host> hosts;
  /// The GPU's compute capability, as in 80; 0 if kernels run on the processor.
  uint32_t gpu = 0;
  bool needsExactGPU = false;
  /// Sorted by name.
  std::vector<Parameter> parameters;
  std::vector<Variable> variables;
  /// Fingerprints of the weights that are neither, if any are.
  std::map<std::string, uint64_t> builtIn;
  uint64_t stateBytes = 0;
  /// Manifest.fbs lists the keys.
  std::map<std::string, std::string> metadata;
  /// Sorted by output.
  llvm::SmallVector<graph::StateAttr> states;
  Generation generation;
};

} // namespace dlc

#endif // DLC_DRIVER_COMPILEDPROGRAM_H
