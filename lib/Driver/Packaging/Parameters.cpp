// Writes the parameters in the safetensors format, but never over trained ones.

#include "Packaging.h"
#include "dlc/Driver/Library.h"
#include "dlc/Formats/SafetensorsWriter.h"
#include "dlc/Runtime/Manifest.h"
#include "dlc/Support/ElementTypes.h"
#include "dlc/Support/Safetensors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;
using namespace dlc;

static constexpr StringLiteral ownerKey = "dlc_library";
static constexpr StringLiteral checksumKey = "dlc_checksum";

/// A file's checksum is the sum of these, and so ignores their order.
static uint64_t hashTensor(StringRef name, StringRef bytes) {
  return (xxh3_64bits(name) | 1) * xxh3_64bits(bytes);
}

static std::string getChecksum(ArrayRef<Parameter> parameters) {
  uint64_t sum = 0;
  for (const Parameter &parameter : parameters)
    sum += hashTensor(parameter.tensor.name, toStringRef(parameter.bytes));
  return utohexstr(sum);
}

namespace {
struct ParameterWriter final : SafetensorsWriter {
  ParameterWriter(ArrayRef<Parameter> parameters, raw_ostream &os)
      : parameters(parameters), os(os) {}

  Tensor describe(size_t index) override {
    const TensorSignature &tensor = parameters[index].tensor;
    shape = map_to_vector(
        tensor.shape, [](const auto &size) { return std::get<int64_t>(size); });
    return {tensor.name, *getTypeNumber(tensor.elementType), shape};
  }
  void writeElements(size_t index) override {
    os << toStringRef(parameters[index].bytes);
  }
  void write(std::string_view bytes) override { os << bytes; }

  ArrayRef<Parameter> parameters;
  raw_ostream &os;
  SmallVector<int64_t> shape;
};
} // namespace

void packaging::writeParameters(ArrayRef<Parameter> parameters, raw_ostream &os,
                                StringRef owner) {
  SmallVector<SafetensorsWriter::Entry> metadata = {
      {manifest::weightsVersionKey, manifest::weightsVersion}};
  // In hexadecimal, since a file's name need not be UTF-8.
  std::string ownerText = toHex(owner),
              checksum = owner.empty() ? "" : getChecksum(parameters);
  if (!owner.empty())
    metadata.append({{ownerKey, ownerText}, {checksumKey, checksum}});
  ParameterWriter(parameters, os).writeFile(parameters.size(), metadata);
}

Expected<packaging::DefaultWeights>
packaging::chooseDefaultWeights(ArrayRef<Parameter> parameters, StringRef name,
                                StringRef outputPath) {
  // Libraries such as a-b.so and a_b.so have one name. The second then gets a
  // file of its own, and keeps it.
  std::string own = (outputPath + ".safetensors").str();
  std::string path = sys::fs::exists(own)
                         ? own
                         : getPathBeside(outputPath, name + ".safetensors");
  if (!sys::fs::exists(path))
    return DefaultWeights{path, false};
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false);
  if (!file)
    return createFileError(path, file.getError());
  StringRef contents = (*file)->getBuffer();
  uint64_t sum = 0;
  auto [metadata, fault] =
      readSafetensors(contents, [&](const SafetensorsReader::Tensor &tensor) {
        sum += hashTensor(
            tensor.name,
            {static_cast<const char *>(tensor.contents.data), tensor.bytes});
      });

  std::string owner;
  if (path != own && tryGetFromHex(metadata[ownerKey], owner) &&
      !owner.empty() && owner != sys::path::stem(outputPath))
    for (StringRef extension : {".so", ".a", ".o"})
      if (sys::fs::exists(getPathBeside(outputPath, owner + extension)))
        return DefaultWeights{own, false};

  std::string checksum = fault ? "damaged" : utohexstr(sum);
  if (contents.empty() || checksum == metadata[checksumKey])
    return DefaultWeights{path, false};
  if (checksum == getChecksum(parameters))
    return DefaultWeights{path, true};
  return createFileError(
      path, createStringError(
                "dlc did not write this file when compiling, or it has changed "
                "since, so it may hold trained "
                "weights; move or delete it, or choose another --name"));
}

Error dlc::writeWeightFile(ArrayRef<Parameter> weights, StringRef path) {
  return writeOutputFile(
      path, [&](raw_ostream &os) { packaging::writeParameters(weights, os); });
}
