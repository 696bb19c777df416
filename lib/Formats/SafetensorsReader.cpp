// Reads the safetensors format, without trusting the file.

#include "dlc/Formats/SafetensorsReader.h"
#include "dlc/Runtime/ElementTypes.h"
#include "dlc/Runtime/Manifest.h"

#include <string.h>

#include <utility>

using namespace dlc;

static uint64_t readHeaderLength(const char *file, size_t size) {
  uint64_t length = 0;
  if (size > sizeof(length))
    memcpy(&length, file, sizeof(length));
  return length;
}

/// Three strings, of which none is longer than the header.
size_t SafetensorsReader::getScratchBytes(const char *file, size_t size) {
  uint64_t length = readHeaderLength(file, size);
  return length < size ? 3 * length : 0;
}

SafetensorsReader::SafetensorsReader(const char *file, size_t size,
                                     char *scratch) {
  uint64_t length = readHeaderLength(file, size);
  if (length == 0 || file[sizeof(length)] != '{') {
    refuse("it is not a safetensors file");
    return;
  }
  if (length > size - sizeof(length)) {
    refuse("it is truncated");
    return;
  }
  cursor = file + sizeof(length) + 1;
  headerEnd = file + sizeof(length) + length;
  dataBytes = size - sizeof(length) - length;
  name = scratch;
  key = name + length;
  value = key + length;
}

bool SafetensorsReader::next(Tensor &tensor) {
  while (!fault && !take('}')) {
    if ((!std::exchange(isFirst, false) && !expect(',')) || !readString(name) ||
        !expect(':'))
      return false;
    if (strcmp(name, "__metadata__") != 0)
      return readTensor(tensor);
    readMetadata();
  }
  skipSpace();
  if (cursor != headerEnd)
    return refuse();
  if (covered != uint64_t{dataBytes} * dataBytes)
    refuse("its tensors overlap, or leave gaps");
  return false;
}

bool SafetensorsReader::readTensor(Tensor &tensor) {
  tensor = {name, {.type = -1, .rank = -1}, 0};
  dlc_input &contents = tensor.contents;
  int64_t offsets[2];
  int32_t offsetCount = 0;
  bool isRead = readObject([&] {
    if (strcmp(key, "shape") == 0)
      return readNumbers(contents.shape, DLC_MAX_RANK, contents.rank);
    if (strcmp(key, "data_offsets") == 0)
      return readNumbers(offsets, 2, offsetCount);
    if (strcmp(key, "dtype") != 0 || !readString(value))
      return refuse();
    contents.type = 0;
    for (const ElementTypeInfo &info : elementTypeInfos)
      if (info.safetensorsName && !strcmp(info.safetensorsName, value))
        contents.type = info.type;
    return true;
  });
  if (!isRead || contents.type < 0 || contents.rank < 0 || offsetCount != 2 ||
      offsets[0] > offsets[1])
    return refuse();
  if (static_cast<uint64_t>(offsets[1]) > dataBytes)
    return refuse("it is truncated");
  contents.data = headerEnd + offsets[0];
  tensor.bytes = offsets[1] - offsets[0];
  covered += tensor.bytes * (offsets[0] + offsets[1]);
  return contents.type == 0 ||
         countTensorBytes(contents.type, contents.shape, contents.rank) ==
             offsets[1] - offsets[0] ||
         refuse("a tensor's shape and size disagree");
}

bool SafetensorsReader::readMetadata() {
  if (!take('n'))
    return readObject([&] {
      auto isKnown = [&](const char *versionKey, const char *version) {
        return strcmp(key, versionKey) != 0 || strcmp(value, version) == 0 ||
               refuse("a newer dlc wrote it");
      };
      if (!readString(value))
        return false;
      if (onMetadata.visit)
        onMetadata.visit(onMetadata.user, key, value);
      return isKnown(manifest::weightsVersionKey, manifest::weightsVersion) &&
             isKnown(manifest::checkpointVersionKey,
                     manifest::checkpointVersion);
    });
  return expect('u') && expect('l') && expect('l');
}

//===----------------------------------------------------------------------===//
// JSON
//===----------------------------------------------------------------------===//

bool SafetensorsReader::refuse(const char *cause) {
  if (!fault)
    fault = cause;
  return false;
}

void SafetensorsReader::skipSpace() {
  while (cursor < headerEnd && *cursor && strchr(" \t\r\n", *cursor))
    ++cursor;
}

bool SafetensorsReader::take(char token) {
  skipSpace();
  bool isNext = cursor < headerEnd && *cursor == token;
  cursor += isNext;
  return isNext;
}

/// Calls `readValue` for each member, with its name in `key`.
template <typename ReadValue>
bool SafetensorsReader::readObject(ReadValue readValue) {
  if (!expect('{'))
    return false;
  if (take('}'))
    return true;
  do {
    if (!readString(key) || !expect(':') || !readValue())
      return false;
  } while (take(','));
  return expect('}');
}

bool SafetensorsReader::readNumbers(int64_t *numbers, int capacity,
                                    int32_t &count) {
  count = 0;
  if (!expect('['))
    return false;
  while (!take(']')) {
    if (count == capacity || (count > 0 && !expect(',')))
      return refuse();
    skipSpace();
    const char *start = cursor;
    int64_t &number = numbers[count++] = 0;
    for (; cursor < headerEnd && *cursor >= '0' && *cursor <= '9'; ++cursor)
      if (__builtin_mul_overflow(number, 10, &number) ||
          __builtin_add_overflow(number, *cursor - '0', &number))
        return refuse();
    if (cursor == start)
      return refuse();
  }
  return true;
}

bool SafetensorsReader::readString(char *text) {
  if (!expect('"'))
    return false;
  char *end = text;
  while (cursor < headerEnd && *cursor != '"') {
    if (*cursor++ != '\\')
      *end++ = cursor[-1];
    else if (!readEscape(end))
      return refuse();
  }
  *end = 0;
  return expect('"');
}

/// Appends, in UTF-8, what follows a backslash.
bool SafetensorsReader::readEscape(char *&text) {
  constexpr char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  if (cursor == headerEnd || !*cursor)
    return false;
  if (const char *letter = strchr(letters, *cursor)) {
    *text++ = meanings[letter - letters];
    return ++cursor;
  }
  auto readUnit = [&](uint32_t &unit) {
    char digits[5] = {};
    if (headerEnd - cursor < 5 || *cursor != 'u')
      return false;
    memcpy(digits, cursor + 1, 4);
    cursor += 5;
    unit = 0;
    for (char digit : {digits[0], digits[1], digits[2], digits[3]})
      unit = 16 * unit + (digit <= '9' ? digit & 15 : (digit & 7) + 9);
    return strspn(digits, "0123456789abcdefABCDEF") == 4;
  };
  uint32_t code, low;
  if (!readUnit(code))
    return false;
  if (code >> 10 == 0xd800 >> 10) {
    if (cursor == headerEnd || *cursor != '\\')
      return false;
    ++cursor;
    if (!readUnit(low))
      return false;
    code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
  }
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *text++ = static_cast<char>((more ? 0xff80 >> more : 0) | code >> 6 * more);
  while (more-- > 0)
    *text++ = static_cast<char>(0x80 | (code >> 6 * more & 0x3f));
  return true;
}
