// The data of constants: storing it, reading it and letting go of it.

#include "dlc/Dialect/Graph/IR/Constants.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"

#include <sys/mman.h>

using namespace dlc;
using namespace dlc::graph;

/// Up to this size a constant is uniqued and printed in line.
static constexpr size_t maxInlineBytes = 256;

mlir::AsmResourceBlob graph::allocateBlob(size_t bytes) {
  auto *data = static_cast<char *>(llvm::safe_calloc(bytes, 1));
  // Or else page faults would take longer than filling it.
  if (constexpr size_t hugePage = 2 << 20; bytes >= 2 * hugePage) {
    size_t skipped = llvm::offsetToAlignedAddr(data, llvm::Align(hugePage));
    madvise(data + skipped, llvm::alignDown(bytes - skipped, hugePage),
            MADV_HUGEPAGE);
  }
  return {ArrayRef(data, bytes), alignof(std::max_align_t),
          [](void *memory, size_t, size_t) { std::free(memory); },
          /*dataIsMutable=*/true};
}

Attribute graph::getConstantAttr(Type elementType, mlir::AsmResourceBlob blob) {
  ArrayRef<char> bytes = blob.getData();
  int64_t count = std::ssize(bytes) / getByteWidth(elementType);
  if (bytes.size() <= maxInlineBytes)
    return mlir::DenseArrayAttr::get(elementType, count, bytes);

  // MLIR makes a name unique by trying suffixes from 1 up, which is quadratic
  // unless the names mostly differ already.
  auto &manager = mlir::DenseResourceElementsHandle::getManagerInterface(
      elementType.getContext());
  size_t serial = 0;
  manager.getBlobManager().getBlobMap(
      [&](const auto &blobs) { serial = blobs.size(); });
  return mlir::DenseResourceElementsAttr::get(
      mlir::RankedTensorType::get({count}, elementType),
      ("weight" + Twine(serial)).str(), std::move(blob));
}

Attribute graph::shareConstant(Attribute value) {
  auto resource = dyn_cast<mlir::DenseResourceElementsAttr>(value);
  if (!resource)
    return value;
  mlir::AsmResourceBlob &original = *resource.getRawHandle().getBlob();
  auto owner = std::make_shared<mlir::AsmResourceBlob>(std::move(original));
  auto borrow = [&] {
    return mlir::AsmResourceBlob(
        owner->getData(), owner->getDataAlignment(),
        [owner](void *, size_t, size_t) {},
        /*dataIsMutable=*/false);
  };
  original = borrow();
  return getConstantAttr(resource.getElementType(), borrow());
}

void graph::releaseConstant(Attribute value) {
  if (auto resource = dyn_cast<mlir::DenseResourceElementsAttr>(value))
    if (mlir::AsmResourceBlob *blob = resource.getRawHandle().getBlob())
      *blob = {};
}

std::optional<double> graph::matchSplat(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<BroadcastOp, ReshapeOp, TransposeOp, SliceOp>(op))
    return matchSplat(op->getOperand(0));
  auto constant = dyn_cast_if_present<ConstantOp>(op);
  if (!constant || constant.getBytes().empty() ||
      (isStorageOnly(getElementType(value)) && !isHalf(getElementType(value))))
    return std::nullopt;

  Type type = getElementType(value);
  ArrayRef<char> bytes = constant.getBytes();
  int64_t width = getByteWidth(type);
  if (bytes.drop_front(width) != bytes.drop_back(width))
    return std::nullopt;

  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), width);
  llvm::APInt bits(width * 8, word);
  if (auto floating = dyn_cast<mlir::FloatType>(type))
    return llvm::APFloat(floating.getFloatSemantics(), bits).convertToDouble();
  return bits.roundToDouble(!type.isUnsignedInteger());
}
