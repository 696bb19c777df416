// Reads the .pb files in which ONNX's test data is kept.

#include "Tensor.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

#include <onnx/onnx_pb.h>

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

/// Narrow elements are kept in the low bytes of a wider field.
template <typename Field>
static void appendElements(const Field &field, Tensor &tensor) {
  size_t size = getElementTypeInfo(tensor.type).bytes;
  for (auto value : field)
    append_range(tensor.bytes,
                 ArrayRef(reinterpret_cast<const char *>(&value), size));
}

Tensor dlc::tool::parseTensorProto(StringRef file) {
  onnx::TensorProto proto;
  if (file.size() > INT_MAX ||
      !proto.ParseFromArray(file.data(), static_cast<int>(file.size())) ||
      !proto.data_type())
    refuse("not an ONNX TensorProto, or a damaged one");
  if (proto.data_location() == onnx::TensorProto::EXTERNAL)
    refuse("the tensor's data is in another file");
  if (!getElementTypeInfo(proto.data_type()).bytes)
    refuse("ONNX's element type " + Twine(proto.data_type()) +
           " is not supported");

  Tensor tensor(proto.data_type(),
                ArrayRef(proto.dims().data(), proto.dims_size()));
  if (proto.has_raw_data())
    append_range(tensor.bytes, proto.raw_data());
  else if (tensor.type == DLC_FLOAT32)
    appendElements(proto.float_data(), tensor);
  else if (tensor.type == DLC_FLOAT64)
    appendElements(proto.double_data(), tensor);
  else if (tensor.type == DLC_INT64)
    appendElements(proto.int64_data(), tensor);
  else if (tensor.type == DLC_UINT32 || tensor.type == DLC_UINT64)
    appendElements(proto.uint64_data(), tensor);
  else
    appendElements(proto.int32_data(), tensor);

  // Elements of 6 bits are packed only as raw data.
  if (size_t bits = getElementTypeInfo(tensor.type).bits;
      bits && (bits != 6 || proto.has_raw_data()) &&
      tensor.bytes.size() == divideCeil(tensor.countBytes() * bits, 8)) {
    std::vector<char> packed = std::exchange(tensor.bytes, {});
    packed.push_back(0);
    for (size_t i = 0; i < tensor.countBytes(); ++i)
      tensor.bytes.push_back(static_cast<char>(
          llvm::support::endian::read16le(&packed[i * bits / 8]) >>
              (i * bits % 8) &
          ((1 << bits) - 1)));
  }
  if (tensor.bytes.size() != tensor.countBytes())
    refuse(formatv("the data has {0} bytes, but the shape needs {1}",
                   tensor.bytes.size(), tensor.countBytes()));
  return tensor;
}
