// Gives arbitrary bytes to the reader of safetensors files.

#include "Safetensors.h"

#include <stdlib.h>
#include <string.h>

using dlc::runtime::SafetensorsReader;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  SafetensorsReader reader(data, size);
  for (SafetensorsReader::Tensor tensor; reader.next(tensor);) {
    const auto *start = static_cast<const char *>(tensor.contents.data);
    if (strlen(tensor.name) > size || start < data ||
        start + tensor.bytes > data + size)
      abort();
  }
  return 0;
}
