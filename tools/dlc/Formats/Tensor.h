// Tensors in memory and in files.

#ifndef DLC_TOOLS_DLC_FORMATS_TENSOR_H
#define DLC_TOOLS_DLC_FORMATS_TENSOR_H

#include "Refuse.h"
#include "dlc/Runtime/ElementTypes.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringMap.h"

namespace dlc::tool {

/// Dense, row-major and little-endian.
struct Tensor {
  /// Leaves `bytes` empty. Refuses a shape that the C API cannot take.
  Tensor(dlc_type type, llvm::ArrayRef<int64_t> shape);

  size_t countBytes() const;
  dlc_input asInput() const;

  dlc_type type;
  llvm::SmallVector<int64_t> shape;
  std::vector<char> bytes;
};

/// Reads a .npy file, or an ONNX TensorProto from a .pb file. NumPy saves
/// the types that it lacks as raw bytes, which are taken to be `expected`.
Tensor readTensor(llvm::StringRef path, dlc_type expected);

Tensor parseNpy(llvm::StringRef file, dlc_type expected);
/// The .npy files in a .npz archive, by the names of their arrays.
llvm::StringMap<std::string> readNpz(const std::string &path);
Tensor parseTensorProto(llvm::StringRef file);
void writeNpy(const dlc_output &tensor, llvm::raw_ostream &os);

/// Null unless `type` is a float.
const llvm::fltSemantics *getFloatSemantics(dlc_type type);
double getElement(const dlc_output &tensor, size_t index);
/// Exact for integers, as `getElement` is not.
std::string formatElement(const dlc_output &tensor, size_t index);

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_FORMATS_TENSOR_H
