// A tensor with its elements, as the evaluator takes and gives them.

#include "dlc/Dialect/Graph/Evaluator/Tensor.h"
#include "Scalars.h"
#include "llvm/Support/Format.h"

using namespace dlc;
using namespace dlc::graph;

Tensor::Tensor(Type elementType, ArrayRef<int64_t> shape)
    : Tensor(elementType, shape,
             allocateBlob(llvm::product_of(shape, getByteWidth(elementType)))) {
}

Tensor Tensor::view(ConstantOp constant) {
  TensorType type = constant.getType();
  return {
      type.getElementType(),
      llvm::map_to_vector(type.getShape(), std::mem_fn(&Dim::getConstantTerm)),
      mlir::UnmanagedAsmResourceBlob::allocateWithAlign(
          constant.getBytes(), getByteWidth(type.getElementType()))};
}

Tensor Tensor::clone() const {
  Tensor copy(elementType, shape);
  llvm::copy(getBytes(), copy.getMutableBytes().begin());
  return copy;
}

double Tensor::getAsDouble(int64_t position) const {
  return withElementType(elementType, [&]<typename T>(T) {
    return static_cast<double>(getElements<T>()[position]);
  });
}

void Tensor::setFromDouble(int64_t position, double value) {
  withElementType(elementType, [&]<typename T>(T) {
    getMutableElements<T>()[position] = convertScalar<T>(value);
  });
}

mlir::AsmResourceBlob Tensor::takeBlob() && {
  return blob.isMutable() ? std::move(blob) : clone().blob;
}

llvm::raw_ostream &graph::operator<<(llvm::raw_ostream &os,
                                     const Tensor &tensor) {
  os << tensor.getElementType() << toString(Shape(tensor.getShape()));
  withElementType(tensor.getElementType(), [&]<typename T>(T) {
    for (T element : tensor.getElements<T>()) {
      if constexpr (std::is_integral_v<T>)
        os << ' ' << +element;
      else
        os << llvm::format(" %g", std::isnan(element) ? NAN : element);
    }
  });
  return os;
}
