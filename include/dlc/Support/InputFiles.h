// Opens the files that a model is made of, and remembers them for build
// systems.

#ifndef DLC_SUPPORT_INPUTFILES_H
#define DLC_SUPPORT_INPUTFILES_H

#include "dlc/Support/LLVM.h"
#include "llvm/Support/MemoryBuffer.h"

#include <set>

namespace dlc {

llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
openInputFile(const Twine &path);

/// The paths that this thread has opened so.
const std::set<std::string> &getInputFiles();

} // namespace dlc

#endif // DLC_SUPPORT_INPUTFILES_H
