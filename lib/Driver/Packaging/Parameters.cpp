// Writes the parameters in the safetensors format.

#include "Packaging.h"
#include "dlc/Driver/Library.h"
#include "dlc/Runtime/ElementTypes.h"
#include "dlc/Runtime/Manifest.h"
#include "dlc/Support/ElementTypes.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace dlc;

static ElementTypeInfo getInfo(const Parameter &parameter) {
  return getElementTypeInfo(*getTypeNumber(parameter.tensor.elementType));
}

void packaging::writeParameters(ArrayRef<Parameter> parameters,
                                raw_ostream &os) {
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
    json.attribute("__metadata__", json::Object{{manifest::weightsVersionKey,
                                                 manifest::weightsVersion}});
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

bool packaging::isParameterFileOfOurs(StringRef contents) {
  return contents.substr(sizeof(uint64_t))
      .starts_with(R"({"__metadata__":{")" +
                   std::string(manifest::weightsVersionKey));
}

Error dlc::writeWeightFile(ArrayRef<Parameter> weights, StringRef path) {
  return writeToOutput(path, [&](raw_ostream &os) {
    packaging::writeParameters(weights, os);
    return Error::success();
  });
}
