// Opens the files that a model is made of, and remembers them.

#include "dlc/Support/InputFiles.h"

#include <sys/stat.h>

static thread_local std::map<std::string, dlc::InputFile> opened;
static thread_local bool anyFixedPath = false;

static int64_t toNanoseconds(const timespec &time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
dlc::openInputFile(const Twine &path) {
  struct stat status = {};
  stat(path.str().c_str(), &status);
  opened.try_emplace(path.str(),
                     InputFile{{static_cast<int64_t>(status.st_dev),
                                static_cast<int64_t>(status.st_ino),
                                status.st_size, toNanoseconds(status.st_mtim),
                                toNanoseconds(status.st_ctim)}});
  return llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                     /*RequiresNullTerminator=*/false);
}

const std::map<std::string, dlc::InputFile> &dlc::getInputFiles() {
  return opened;
}

void dlc::noteFixedPath() { anyFixedPath = true; }
bool dlc::hasFixedPaths() { return anyFixedPath; }
