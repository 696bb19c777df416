// Opens the files that a model is made of, and remembers them.

#include "dlc/Support/InputFiles.h"

static thread_local std::set<std::string> opened;

llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
dlc::openInputFile(const Twine &path) {
  opened.insert(path.str());
  return llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                     /*RequiresNullTerminator=*/false);
}

const std::set<std::string> &dlc::getInputFiles() { return opened; }
