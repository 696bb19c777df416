// Converts ONNX's element types and tensors.

#ifndef DLC_LIB_FRONTEND_ONNX_TENSORS_H
#define DLC_LIB_FRONTEND_ONNX_TENSORS_H

#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "onnx/onnx_pb.h"
#include "llvm/Support/MemoryBuffer.h"

namespace dlc::onnx_import {

/// `owner` says what has this type, should it be refused.
Type importElementType(int64_t dataType, MLIRContext *context,
                       const Twine &owner);
onnx::TypeProto exportType(graph::TensorType type);
/// As in "float16".
std::string getTypeName(int64_t dataType);

/// Refuses a shape with a negative size, or more bytes than can be addressed.
void checkShape(ArrayRef<Dim> shape, const Twine &owner);

/// Makes constants of a model's tensors without copying their elements.
class TensorReader {
public:
  explicit TensorReader(StringRef modelPath);

  /// Takes the data out of `tensor`.
  Value take(graph::GraphBuilder &b, onnx::TensorProto &tensor);

  /// A string is an `i64`: its position among all of the model's.
  Value encodeText(graph::GraphBuilder &b, ArrayRef<StringRef> texts,
                   ArrayRef<Dim> shape);
  /// All strings so far.
  ArrayRef<StringRef> getVocabulary() const { return vocabulary; }

private:
  mlir::AsmResourceBlob mapExternal(const onnx::TensorProto &tensor,
                                    size_t bytes, size_t alignment);
  std::shared_ptr<llvm::MemoryBuffer> open(StringRef location);

  std::string modelPath;
  llvm::StringMap<int64_t> textNumbers;
  SmallVector<StringRef> vocabulary;
  llvm::StringMap<std::shared_ptr<llvm::MemoryBuffer>> files;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_TENSORS_H
