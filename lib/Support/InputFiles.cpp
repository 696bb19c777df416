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

llvm::Expected<llvm::json::Value> dlc::readJSONFile(const Twine &path) {
  auto fail = [&](const Twine &cause) {
    return llvm::createStringError("cannot read '" + path + "': " + cause);
  };
  auto file = openInputFile(path);
  if (!file)
    return fail(file.getError().message());
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xef\xbb\xbf");
  // The parser recurses.
  constexpr int maxDepth = 1000;
  int depth = 0;
  bool isQuoted = false;
  for (size_t i = 0; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    isQuoted ^= text[i] == '"';
    if (!isQuoted)
      depth +=
          StringRef("[{").contains(text[i]) - StringRef("]}").contains(text[i]);
    if (depth > maxDepth)
      return fail("it is nested too deeply");
  }
  llvm::Expected<llvm::json::Value> value = llvm::json::parse(text);
  if (!value)
    return fail(llvm::toString(value.takeError()));
  return value;
}

const std::map<std::string, dlc::InputFile> &dlc::getInputFiles() {
  return opened;
}

void dlc::noteFixedPath() { anyFixedPath = true; }
bool dlc::hasFixedPaths() { return anyFixedPath; }
