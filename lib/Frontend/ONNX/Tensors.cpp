// Converts ONNX's element types and tensors.

#include "Tensors.h"
#include "Refusal.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Evaluator/Tensor.h"
#include "dlc/Support/ElementTypes.h"
#include "dlc/Support/InputFiles.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

#include <filesystem>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;
using onnx::TensorProto;

namespace fs = std::filesystem;

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

std::string onnx_import::getTypeName(int64_t dataType) {
  if (!llvm::isInt<32>(dataType) ||
      !TensorProto::DataType_IsValid(static_cast<int>(dataType)))
    return std::to_string(dataType);
  return StringRef(TensorProto::DataType_Name(static_cast<int>(dataType)))
      .lower();
}

Type onnx_import::importElementType(int64_t dataType, MLIRContext *context,
                                    const Twine &owner) {
  if (Type type = getNumberedType(dataType, context))
    return type;
  refuse(owner + " has element type " + getTypeName(dataType) +
         ", which is not supported");
}

onnx::TypeProto onnx_import::exportType(TensorType type) {
  onnx::TypeProto proto;
  onnx::TypeProto::Tensor &tensor = *proto.mutable_tensor_type();
  tensor.set_elem_type(*getTypeNumber(type.getElementType()));
  onnx::TensorShapeProto &shape = *tensor.mutable_shape();
  for (const Dim &size : type.getShape()) {
    onnx::TensorShapeProto::Dimension &dim = *shape.add_dim();
    if (size.isConstant())
      dim.set_dim_value(size.getConstantTerm());
  }
  return proto;
}

void onnx_import::checkShape(ArrayRef<Dim> shape, const Twine &owner) {
  uint64_t count = 1;
  for (const Dim &dim : shape) {
    int64_t size = dim.asConstant().value_or(1);
    if (size < 0)
      refuse(owner + " has a negative size: " + toString(shape));
    count = llvm::SaturatingMultiply<uint64_t>(count, size ? size : 1);
  }
  if (!llvm::isUInt<56>(count))
    refuse(owner + " is too large: " + toString(shape));
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

/// A blob that keeps `owner` alive. The format does not align elements, so the
/// odd tensor has to be copied after all.
static mlir::AsmResourceBlob share(StringRef bytes, size_t alignment,
                                   std::shared_ptr<void> owner) {
  ArrayRef<char> data(bytes.data(), bytes.size());
  if (!llvm::isAddrAligned(llvm::Align(alignment), data.data()))
    return mlir::HeapAsmResourceBlob::allocateAndCopyWithAlign(data, alignment);
  return mlir::UnmanagedAsmResourceBlob::allocateWithAlign(
      data, alignment, [owner = std::move(owner)](void *, size_t, size_t) {});
}

/// Reads the elements that are listed as numbers rather than as bytes.
static mlir::AsmResourceBlob readListed(const TensorProto &proto, Type type,
                                        int64_t count) {
  return withElementType(type, [&]<typename T>(T) {
    auto read = [&](const auto &field) {
      if (field.size() != count)
        refuseModel(
            llvm::formatv("tensor '{0}' has {1} elements, but its shape "
                          "takes {2}",
                          proto.name(), field.size(), count));
      Tensor tensor(type, count);
      llvm::copy(field, tensor.getMutableElements<T>().begin());
      return std::move(tensor).takeBlob();
    };
    if constexpr (std::is_same_v<T, float>)
      return read(proto.float_data());
    else if constexpr (std::is_same_v<T, double>)
      return read(proto.double_data());
    else if constexpr (std::is_same_v<T, int64_t>)
      return read(proto.int64_data());
    else if constexpr (std::is_unsigned_v<T> && sizeof(T) >= 4)
      return read(proto.uint64_data());
    else
      return read(proto.int32_data());
  });
}

TensorReader::TensorReader(StringRef modelPath) : modelPath(modelPath) {}

Value TensorReader::encodeText(GraphBuilder &b, ArrayRef<StringRef> texts,
                               ArrayRef<Dim> shape) {
  if (product(shape) != std::ssize(texts))
    refuseModel(llvm::formatv("{0} strings do not fill the shape {1}",
                              texts.size(), toString(shape)));
  Tensor numbers(b.getI64Type(), std::ssize(texts));
  for (auto [text, number] :
       llvm::zip(texts, numbers.getMutableElements<int64_t>())) {
    auto [entry, isNew] = textNumbers.try_emplace(text, vocabulary.size());
    if (isNew)
      vocabulary.push_back(entry->getKey());
    number = entry->getValue();
  }
  return b.constant(TensorType::get(shape, b.getI64Type()),
                    std::move(numbers).takeBlob());
}

/// Four fields of 6 bits from each three bytes, lowest first.
static Value unpackSixes(GraphBuilder &b, Value bytes) {
  Dim groups = ceilDiv(getShape(bytes).front(), 3);
  Expr triples = Expr(b, padTo(b, bytes, Dim(0), groups * 3))
                     .toIndex()
                     .reshape({groups, 3});
  Expr words = triples.apply(Fn::Shl, Expr(b, b.iota(3)) * 8).sum(1);
  return flatten(b, words.apply(Fn::Shr, Expr(b, b.iota(4)) * 6) & 63);
}

Value TensorReader::take(GraphBuilder &b, TensorProto &tensor) {
  std::string owner = "tensor '" + tensor.name() + "'";
  Shape shape(tensor.dims().begin(), tensor.dims().end());
  checkShape(shape, owner);
  if (tensor.data_type() == TensorProto::STRING)
    return encodeText(b, llvm::to_vector_of<StringRef>(tensor.string_data()),
                      shape);
  Type type = importElementType(tensor.data_type(), b.getContext(), owner);
  int64_t elements = product(shape).getConstantTerm();

  // Elements of fewer than 8 bits share bytes, but for a list of 6-bit ones.
  int64_t bits = type.getIntOrFloatBitWidth();
  bool isPacked = isStorageOnly(type) && bits < 8 &&
                  (bits != 6 || tensor.int32_data().empty());
  int64_t count = isPacked ? llvm::divideCeil(elements * bits, 8) : elements;
  size_t width = getByteWidth(type);

  mlir::AsmResourceBlob blob;
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    blob = mapExternal(tensor, count * width, width);
  } else if (tensor.has_raw_data()) {
    std::shared_ptr<std::string> bytes(tensor.release_raw_data());
    if (bytes->size() != count * width)
      refuseModel(llvm::formatv("{0} has {1} bytes, but its shape takes {2}",
                                owner, bytes->size(), count * width));
    blob = share(*bytes, width, bytes);
  } else {
    blob = readListed(tensor, type, count);
    // Unlike clearing, this frees the list.
    TensorProto().Swap(&tensor);
  }
  if (type.isInteger(1) &&
      llvm::any_of(blob.getData(), [](uint8_t byte) { return byte > 1; }))
    refuseModel(owner + " has a boolean that is neither 0 nor 1");
  if (!isPacked)
    return b.constant(TensorType::get(shape, type), std::move(blob));

  Type byte = b.getIntegerType(8, /*isSigned=*/false);
  bool hasWholeRows =
      bits != 6 && !shape.empty() && mod(shape.back(), 8 / bits) == 0;
  Shape packed = hasWholeRows ? shape : Shape{count};
  if (hasWholeRows)
    packed.back() = floorDiv(shape.back(), 8 / bits);
  Value bytes = b.constant(TensorType::get(packed, byte), std::move(blob));
  Value codes = bits == 6 ? unpackSixes(b, bytes)
                          : unpackBits(b, bytes, std::ssize(packed) - 1, bits);
  if (!hasWholeRows)
    codes = b.reshape(b.sliceAxis(codes, 0, 0, elements), shape);
  return b.bitcast(b.convert(codes, byte), type);
}

//===----------------------------------------------------------------------===//
// External data
//===----------------------------------------------------------------------===//

mlir::AsmResourceBlob TensorReader::mapExternal(const TensorProto &tensor,
                                                size_t bytes,
                                                size_t alignment) {
  StringRef location;
  uint64_t offset = 0;
  uint64_t length = bytes;
  for (const auto &entry : tensor.external_data()) {
    StringRef value = entry.value();
    if (entry.key() == "location")
      location = value;
    if ((entry.key() == "offset" && value.getAsInteger(10, offset)) ||
        (entry.key() == "length" && value.getAsInteger(10, length)))
      refuseModel(
          llvm::formatv("tensor '{0}' has the invalid external {1} '{2}'",
                        tensor.name(), entry.key(), value));
  }
  if (length != bytes)
    refuseModel(
        llvm::formatv("tensor '{0}' has {1} bytes, but its shape takes {2}",
                      tensor.name(), length, bytes));

  std::shared_ptr<llvm::MemoryBuffer> file = open(location);
  StringRef data = file->getBuffer().substr(offset, length);
  if (data.size() != length)
    refuseModel(llvm::formatv(
        "external data file '{0}' is too short: it has {1} "
        "bytes, and tensor '{2}' takes {3} from offset {4}",
        location, file->getBufferSize(), tensor.name(), length, offset));
  // The pages of a tensor that has been packed need not wait for the others.
  auto dropPages = [file, data](void *) {
    llvm::Align page(llvm::sys::Process::getPageSizeEstimate());
    StringRef whole = data.substr(llvm::offsetToAlignedAddr(data.data(), page));
    if (file->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
      madvise(const_cast<char *>(whole.data()),
              llvm::alignDown(whole.size(), page.value()), MADV_DONTNEED);
  };
  return share(data, alignment, {nullptr, dropPages});
}

static bool isInside(const fs::path &file, const fs::path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

std::shared_ptr<llvm::MemoryBuffer> TensorReader::open(StringRef location) {
  std::shared_ptr<llvm::MemoryBuffer> &file = files[location];
  if (file)
    return file;

  // A model must not copy the user's other files into the library. Links may
  // lead where the model's own does, as they do in Hugging Face's cache.
  std::string owner = "external data file '" + location.str() + "'";
  fs::path folder = fs::canonical(fs::absolute(modelPath).parent_path());
  std::error_code error;
  fs::path path = fs::weakly_canonical(folder / location.str(), error);
  if (!error && !isInside(path, folder) &&
      !isInside(path, fs::canonical(modelPath).parent_path()))
    refuseModel(owner + " is outside the model's folder");
  if (error || !fs::is_regular_file(path, error))
    refuseModel("cannot read " + owner + ": " +
                (error ? error.message() : "not a regular file"));

  if (fs::path(location.str()).is_absolute())
    noteFixedPath();
  auto buffer = openInputFile(
      (fs::path(modelPath).parent_path() / location.str()).string());
  if (!buffer)
    refuseModel("cannot read " + owner + ": " + buffer.getError().message());
  if ((*buffer)->getBuffer().starts_with("version https://git-lfs"))
    refuseModel(owner + " is a Git LFS pointer; fetch it with 'git lfs pull'");
  return file = std::move(*buffer);
}
