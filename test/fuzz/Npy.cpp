// Gives arbitrary bytes to the reader of .npy files.

#include "Formats/Tensor.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  try {
    dlc::tool::Tensor tensor = dlc::tool::parseNpy({data, size}, DLC_BFLOAT16);
    if (tensor.bytes.size() != tensor.countBytes())
      abort();
  } catch (const std::runtime_error &) {
    return 0;
  }
  return 0;
}
