// Gives arbitrary bytes to the reader of a library's manifest.

#include "dlc/Loader/ManifestFile.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace dlc::loader;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static int file = memfd_create("library", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) < 0)
    abort();
  try {
    describeSignature(*ManifestFile("/proc/self/fd/" + std::to_string(file)));
  } catch (const Error &) {
    return 0;
  }
  return 0;
}
