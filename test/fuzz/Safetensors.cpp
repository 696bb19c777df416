// Gives arbitrary bytes to the reader of safetensors files.

#include "dlc/Formats/SafetensorsReader.h"

#include <stdlib.h>
#include <string.h>

#include <vector>

using dlc::SafetensorsReader;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::vector<char> scratch(SafetensorsReader::getScratchBytes(data, size));
  SafetensorsReader reader(data, size, scratch.data());
  for (SafetensorsReader::Tensor tensor; reader.next(tensor);) {
    const auto *start = static_cast<const char *>(tensor.contents.data);
    if (strlen(tensor.name) > size || start < data ||
        start + tensor.bytes > data + size)
      abort();
  }
  return 0;
}
