// A tensor with its elements, as the evaluator takes and gives them.

#ifndef DLC_DIALECT_GRAPH_EVALUATOR_TENSOR_H
#define DLC_DIALECT_GRAPH_EVALUATOR_TENSOR_H

#include "dlc/Dialect/Graph/IR/Constants.h"

namespace dlc::graph {

/// Calls `visit` with a zero of the C++ type that holds such an element, or the
/// bits of a narrow one.
template <typename Visit>
auto withElementType(Type type, Visit &&visit) {
  if (type.isF32() || type.isF64())
    return type.isF32() ? visit(float()) : visit(double());
  if (type.isInteger(1))
    return visit(bool());
  bool isUnsigned = type.isUnsignedInteger() || isStorageOnly(type);
  switch (8 * getByteWidth(type)) {
  case 8:
    return isUnsigned ? visit(uint8_t()) : visit(int8_t());
  case 16:
    return isUnsigned ? visit(uint16_t()) : visit(int16_t());
  case 32:
    return isUnsigned ? visit(uint32_t()) : visit(int32_t());
  default:
    return isUnsigned ? visit(uint64_t()) : visit(int64_t());
  }
}

/// Elements are in row-major order, and aligned.
class Tensor {
public:
  /// All zero.
  Tensor(Type elementType, ArrayRef<int64_t> shape);
  /// Read-only, and valid until the constant is released.
  static Tensor view(ConstantOp constant);
  Tensor clone() const;

  Type getElementType() const { return elementType; }
  ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getNumElements() const { return llvm::product_of(shape); }

  ArrayRef<char> getBytes() const { return blob.getData(); }
  llvm::MutableArrayRef<char> getMutableBytes() {
    return blob.getMutableData();
  }

  template <typename T>
  ArrayRef<T> getElements() const {
    return blob.getDataAs<T>();
  }
  template <typename T>
  llvm::MutableArrayRef<T> getMutableElements() {
    return {reinterpret_cast<T *>(getMutableBytes().data()),
            getBytes().size() / sizeof(T)};
  }

  double getAsDouble(int64_t position) const;
  /// Converts as `cast` does.
  void setFromDouble(int64_t position, double value);

  /// The blob owns its memory, so that of a view is a copy.
  mlir::AsmResourceBlob takeBlob() &&;

private:
  Tensor(Type elementType, ArrayRef<int64_t> shape, mlir::AsmResourceBlob blob)
      : elementType(elementType), shape(shape), blob(std::move(blob)) {}

  Type elementType;
  SmallVector<int64_t, 4> shape;
  mlir::AsmResourceBlob blob;
};

/// As in "f32[2, 1] 0.5 nan", with six significant digits.
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Tensor &tensor);

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_EVALUATOR_TENSOR_H
