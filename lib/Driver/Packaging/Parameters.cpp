// Writes the parameters in the safetensors format, but never over trained ones.

#include "Packaging.h"
#include "Safetensors.h"
#include "dlc/Driver/Library.h"
#include "dlc/Runtime/ElementTypes.h"
#include "dlc/Runtime/Manifest.h"
#include "dlc/Support/ElementTypes.h"
#include "dlc/Support/SafetensorsMetadata.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;
using namespace dlc;

static ElementTypeInfo getInfo(const Parameter &parameter) {
  return getElementTypeInfo(*getTypeNumber(parameter.tensor.elementType));
}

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

static std::string getChecksum(StringRef file) {
  uint64_t sum = 0;
  runtime::SafetensorsReader reader(file.data(), file.size());
  for (runtime::SafetensorsReader::Tensor tensor; reader.next(tensor);)
    sum += hashTensor(
        tensor.name,
        {static_cast<const char *>(tensor.contents.data), tensor.bytes});
  return reader.getFault() ? "damaged" : utohexstr(sum);
}

void packaging::writeParameters(ArrayRef<Parameter> parameters, raw_ostream &os,
                                StringRef owner) {
  // The format allows no gaps, so the widest go first to keep all aligned.
  std::vector<Parameter> sorted = parameters;
  sort(sorted, [](const Parameter &lhs, const Parameter &rhs) {
    return std::pair(getInfo(rhs).bytes, lhs.tensor.name) <
           std::pair(getInfo(lhs).bytes, rhs.tensor.name);
  });

  std::string header;
  raw_string_ostream text(header);
  json::OStream json(text);
  json.object([&] {
    json.attributeObject("__metadata__", [&] {
      json.attribute(manifest::weightsVersionKey, manifest::weightsVersion);
      if (owner.empty())
        return;
      // In hexadecimal, since a file's name need not be UTF-8.
      json.attribute(ownerKey, toHex(owner));
      json.attribute(checksumKey, getChecksum(parameters));
    });
    uint64_t offset = 0;
    for (const Parameter &parameter : sorted) {
      json::Array shape;
      for (const TensorSignature::Dimension &size : parameter.tensor.shape)
        shape.push_back(std::get<int64_t>(size));
      uint64_t start = std::exchange(offset, offset + parameter.bytes.size());
      json.attribute(parameter.tensor.name,
                     json::Object{{"dtype", getInfo(parameter).safetensorsName},
                                  {"shape", std::move(shape)},
                                  {"data_offsets", {start, offset}}});
    }
  });
  header.resize(alignTo(header.size(), sizeof(uint64_t)), ' ');

  support::endian::write<uint64_t>(os, header.size(), endianness::little);
  os << header;
  for (const Parameter &parameter : sorted)
    os << toStringRef(parameter.bytes);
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
  StringMap<std::string> metadata = readSafetensorsMetadata(contents);

  std::string owner;
  if (path != own && tryGetFromHex(metadata[ownerKey], owner) &&
      !owner.empty() && owner != sys::path::stem(outputPath))
    for (StringRef extension : {".so", ".a", ".o"})
      if (sys::fs::exists(getPathBeside(outputPath, owner + extension)))
        return DefaultWeights{own, false};

  std::string checksum = getChecksum(contents);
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
