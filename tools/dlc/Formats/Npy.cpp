// Reads and writes NumPy's .npy format: a magic string, a version, the length
// of a header, the header as a Python dict, and the data.

#include "Tensor.h"

#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"

#include <span>

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

static constexpr StringLiteral magic = "\x93NUMPY";

namespace {
struct Header {
  std::optional<StringRef> descr;
  std::optional<bool> fortranOrder;
  std::optional<SmallVector<int64_t>> shape;
};

class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  Header parse() {
    Header header;
    parseList("{", "}", [&] {
      StringRef key = parseString();
      require(accept(":"));
      if (key == "descr" && accept("["))
        refuse("structured arrays are not supported");
      if (key == "descr") {
        header.descr = parseString();
      } else if (key == "fortran_order") {
        header.fortranOrder = accept("True");
        require(*header.fortranOrder || accept("False"));
      } else {
        require(key == "shape");
        header.shape.emplace();
        parseList("(", ")", [&] { header.shape->push_back(parseSize()); });
      }
    });
    require(text.trim().empty() && header.descr && header.fortranOrder &&
            header.shape);
    return header;
  }

private:
  static void require(bool condition) {
    if (!condition)
      refuse("the header is damaged");
  }

  bool accept(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  void parseList(StringRef open, StringRef close, function_ref<void()> item) {
    require(accept(open));
    while (!accept(close)) {
      item();
      require(accept(",") || text.starts_with(close));
    }
  }

  StringRef parseString() {
    char quote = accept("\"") ? '"' : '\'';
    require(quote == '"' || accept("'"));
    auto [contents, rest] = text.split(quote);
    text = rest;
    return contents;
  }

  int64_t parseSize() {
    int64_t size = 0;
    require(!text.consumeInteger(10, size));
    accept("L"); // Python 2 wrote long integers so.
    return size;
  }

  StringRef text;
};
} // namespace

/// Without the byte order. NumPy saves ml_dtypes' types as raw bytes.
static std::string getTypeCode(const ElementTypeInfo &type) {
  return (type.numpyKind ? type.numpyKind : 'V') + std::to_string(type.bytes);
}

static dlc_type parseType(StringRef descr, dlc_type expected) {
  // Alone among those types, float8_e5m2 calls itself a float.
  StringRef code = descr.ltrim("<>|=");
  if (code == "f1")
    return DLC_FLOAT8_E5M2;
  if (code == getTypeCode(getElementTypeInfo(expected)))
    return expected;
  for (const ElementTypeInfo &type : elementTypeInfos)
    if (type.numpyKind && code == getTypeCode(type))
      return type.type;
  refuse("element type '" + descr + "' is not supported");
}

static void copyFromFortranOrder(StringRef data, Tensor &tensor) {
  size_t size = getElementTypeInfo(tensor.type).bytes;
  for (size_t from = 0; from < data.size(); from += size) {
    size_t rest = from / size, to = 0;
    for (int64_t extent : tensor.shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&tensor.bytes[to * size], &data.data()[from], size);
  }
}

Tensor dlc::tool::parseNpy(StringRef file, dlc_type expected) {
  if (!file.consume_front(magic))
    refuse("not a .npy file");
  auto take = [&](size_t bytes) {
    if (bytes > file.size())
      refuse(formatv("the file is truncated: at least {0} bytes are missing",
                     bytes - file.size()));
    return std::exchange(file, file.drop_front(bytes)).take_front(bytes);
  };
  unsigned version = take(2).bytes_begin()[0];
  if (version < 1 || version > 3)
    refuse(formatv("version {0} of the .npy format is not supported", version));
  size_t length = version == 1 ? support::endian::read16le(take(2).data())
                               : support::endian::read32le(take(4).data());
  Header header = HeaderParser(take(length)).parse();

  Tensor tensor(parseType(*header.descr, expected), *header.shape);
  StringRef data = take(tensor.countBytes());
  if (!file.empty())
    refuse(formatv("{0} bytes follow the array", file.size()));
  tensor.bytes.assign(data.begin(), data.end());
  if (*header.fortranOrder)
    copyFromFortranOrder(data, tensor);
  if (header.descr->starts_with(">"))
    for (size_t size = getElementTypeInfo(tensor.type).bytes, offset = 0;
         offset < data.size(); offset += size)
      std::ranges::reverse(std::span(&tensor.bytes[offset], size));
  return tensor;
}

void dlc::tool::writeNpy(const dlc_output &tensor, raw_ostream &os) {
  std::string header = "{'descr': '<" +
                       getTypeCode(getElementTypeInfo(tensor.type)) +
                       "', 'fortran_order': False, 'shape': (";
  for (int64_t size : ArrayRef(tensor.shape, tensor.rank))
    header += std::to_string(size) + ", ";
  header += "), }";
  // The data starts at a multiple of 64 bytes.
  size_t before = magic.size() + 4;
  header.resize(alignTo(before + header.size() + 1, 64) - before, ' ');
  header.back() = '\n';

  os << magic << '\1' << '\0';
  support::endian::write<uint16_t>(os, header.size(), endianness::little);
  os << header << StringRef(static_cast<char *>(tensor.data), tensor.bytes);
}
