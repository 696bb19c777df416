// Opens the files that a model is made of, and remembers them for build systems
// and caches.

#ifndef DLC_SUPPORT_INPUTFILES_H
#define DLC_SUPPORT_INPUTFILES_H

#include "dlc/Support/LLVM.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

namespace dlc {

struct InputFile {
  /// Its device, inode, size, and times of modification and change in
  /// nanoseconds, just before it was first opened.
  std::array<int64_t, 5> stamp;
};

llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
openInputFile(const Twine &path);

/// The same, and parses it. An error names the file.
llvm::Expected<llvm::json::Value> readJSONFile(const Twine &path);

/// The files that this thread has opened so, by their paths.
const std::map<std::string, InputFile> &getInputFiles();

/// Notes that the model names a file by a path that does not depend on where
/// the model is.
void noteFixedPath();
bool hasFixedPaths();

} // namespace dlc

#endif // DLC_SUPPORT_INPUTFILES_H
