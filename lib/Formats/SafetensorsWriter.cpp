// Writes the safetensors format.

#include "dlc/Formats/SafetensorsWriter.h"

#include <inttypes.h>
#include <stdio.h>

using namespace dlc;

/// The format allows no gaps, so the widest go first to keep all aligned.
template <typename Visit>
void SafetensorsWriter::forEachInFileOrder(size_t count, Visit visit) {
  for (size_t width = 8; width > 0; width /= 2)
    for (size_t index = 0; index < count; ++index)
      if (getElementTypeInfo(describe(index).type).bytes == width)
        visit(index);
}

void SafetensorsWriter::writeFile(size_t tensorCount,
                                  std::span<const Entry> metadata) {
  isMeasuring = true;
  headerBytes = 0;
  putHeader(tensorCount, metadata);
  write({reinterpret_cast<const char *>(&headerBytes), sizeof(headerBytes)});
  isMeasuring = false;
  headerBytes = 0;
  putHeader(tensorCount, metadata);
  forEachInFileOrder(tensorCount, [&](size_t index) { writeElements(index); });
}

void SafetensorsWriter::putHeader(size_t tensorCount,
                                  std::span<const Entry> metadata) {
  put(R"({"__metadata__":{)");
  for (const Entry &entry : metadata) {
    put(&entry == metadata.data() ? "" : ",");
    putString(entry.key);
    put(":");
    putString(entry.value);
  }
  put("}");
  int64_t offsets[2] = {};
  forEachInFileOrder(tensorCount, [&](size_t index) {
    auto [name, type, shape] = describe(index);
    offsets[0] = offsets[1];
    offsets[1] += countTensorBytes(type, shape.data(), shape.size());
    put(",");
    putString(name);
    put(R"(:{"dtype":)");
    putString(getElementTypeInfo(type).safetensorsName);
    put(R"(,"shape":)");
    putNumbers(shape);
    put(R"(,"data_offsets":)");
    putNumbers(offsets);
    put("}");
  });
  put("}");
  while (headerBytes % sizeof(headerBytes) != 0)
    put(" ");
}

void SafetensorsWriter::put(std::string_view text) {
  headerBytes += text.size();
  if (!isMeasuring)
    write(text);
}

void SafetensorsWriter::putString(std::string_view text) {
  put("\"");
  for (unsigned char c : text) {
    char spelling[sizeof("\\u0000")];
    snprintf(spelling, sizeof(spelling),
             c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
    put(spelling);
  }
  put("\"");
}

void SafetensorsWriter::putNumbers(std::span<const int64_t> numbers) {
  put("[");
  for (const int64_t &number : numbers) {
    char digits[24];
    snprintf(digits, sizeof(digits), "%s%" PRId64,
             &number == numbers.data() ? "" : ",", number);
    put(digits);
  }
  put("]");
}
